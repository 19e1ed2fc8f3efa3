add_subdirectory(own)

file(GLOB fake_sources CONFIGURE_DEPENDS fake/*.cpp)
add_library(oomlab_fake_cuda SHARED EXCLUDE_FROM_ALL ${fake_sources})
target_link_libraries(oomlab_fake_cuda PRIVATE oomlab_cudnn)
# It stands in for what it defines, and not for the program's own code that it also contains.
target_link_options(oomlab_fake_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_compile_options(oomlab_fake_cuda PRIVATE -O1)
oomlab_export_headers(oomlab_fake_cuda PRIVATE tests)
oomlab_warnings(oomlab_fake_cuda)
add_dependencies(tests oomlab_fake_cuda)

# The real module, loaded as the program loads it, on top of the double.
oomlab_test(cuda USES oomlab_fake_cuda oomlab_kernels)
add_dependencies(test_cuda oomlab_cuda)
target_compile_definitions(test_cuda PRIVATE OOMLAB_DRIVER_STUB="${CUDA_DRIVER_STUB}")
