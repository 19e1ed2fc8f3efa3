oomlab_test(io USES oomlab_io)
