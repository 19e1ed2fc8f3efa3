oomlab_test(kernels SUBFOLDERS reference USES oomlab_kernels)

if(OOMLAB_HAVE_ONEDNN)
  add_subdirectory(cpu)
endif()
if(OOMLAB_HAVE_CUDA)
  add_subdirectory(cudnn)
  add_subdirectory(cuda)
endif()
