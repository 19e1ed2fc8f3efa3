file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(oomlab_cpu_objects OBJECT ${sources})
target_include_directories(oomlab_cpu_objects SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(oomlab_cpu_objects PUBLIC oomlab_kernels ${ONEDNN_LIBRARY} OpenMP::OpenMP_CXX)
oomlab_warnings(oomlab_cpu_objects)

# GCC vectorises these loops only at -O3.
set_source_files_properties(batch_norm_planes.cpp batch_norm_strips.cpp elementwise.cpp moves.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
# Nor does it vectorise a choice between floats that might trap, or a root that might set errno.
set_source_files_properties(classes.cpp host_tensor.cpp layer_norm.cpp strided.cpp windows.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;-fno-math-errno")

add_library(oomlab_cpu MODULE)
target_link_libraries(oomlab_cpu PRIVATE oomlab_cpu_objects)
add_dependencies(modules oomlab_cpu)
