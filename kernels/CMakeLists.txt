oomlab_folder(kernels SUBFOLDERS reference USES oomlab_io ${CMAKE_DL_LIBS})

# A module that an earlier configuration left would still be opened.
if(OOMLAB_HAVE_ONEDNN)
  add_subdirectory(cpu)
else()
  file(REMOVE ${PROJECT_BINARY_DIR}/liboomlab_cpu.so)
endif()
if(OOMLAB_HAVE_CUDA)
  add_subdirectory(cudnn)
  add_subdirectory(cuda)
else()
  file(REMOVE ${PROJECT_BINARY_DIR}/liboomlab_cuda.so)
endif()
