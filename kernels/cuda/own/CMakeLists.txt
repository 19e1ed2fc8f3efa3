# The runtime's symbols are left to whoever links this, so that a process holds one copy of it.
add_library(oomlab_cuda_kernels STATIC
  launch.cu network_launch.cu timing.cu gather.cpp transpose_variants.cpp)
target_include_directories(oomlab_cuda_kernels SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(oomlab_cuda_kernels PUBLIC oomlab_kernels)
set_target_properties(oomlab_cuda_kernels PROPERTIES UNITY_BUILD OFF)
# In the network ops' kernels, ptxas may choose to spill a register so as to fit another block.
set_source_files_properties(launch.cu timing.cu PROPERTIES
  COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage")
oomlab_warnings(oomlab_cuda_kernels)
# fmt 9 turns constexpr off under nvcc, and then does not compile as C++20.
target_compile_definitions(oomlab_cuda_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)
