oomlab_test(cudnn USES oomlab_cudnn)
