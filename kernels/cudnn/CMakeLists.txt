# What the planned and the live device share, and the planned device itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(oomlab_cudnn STATIC ${sources})
target_link_libraries(oomlab_cudnn PUBLIC oomlab_kernels cuDNN::cudnn Threads::Threads)
oomlab_warnings(oomlab_cudnn)
set_source_files_properties(libraries.cpp PROPERTIES
  COMPILE_DEFINITIONS OOMLAB_DRIVER_STUB="${CUDA_DRIVER_STUB}")
