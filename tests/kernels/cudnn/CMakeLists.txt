oomlab_test(cudnn USES oomlab_cudnn)
target_compile_definitions(test_cudnn PRIVATE OOMLAB_DRIVER_STUB="${CUDA_DRIVER_STUB}")
