oomlab_test(own_kernels USES oomlab_cuda_kernels CUDA::cudart)
