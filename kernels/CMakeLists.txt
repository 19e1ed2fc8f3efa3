oomlab_folder(kernels SUBFOLDERS reference USES oomlab_io ${CMAKE_DL_LIBS})

if(OOMLAB_HAVE_ONEDNN)
  add_subdirectory(cpu)
endif()
if(OOMLAB_HAVE_CUDA)
  add_subdirectory(cudnn)
  add_subdirectory(cuda)
endif()
