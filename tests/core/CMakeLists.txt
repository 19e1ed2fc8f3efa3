oomlab_test(core USES oomlab_core)
