oomlab_test(repro USES oomlab_repro)
