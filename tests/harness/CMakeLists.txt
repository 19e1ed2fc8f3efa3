oomlab_test(harness USES oomlab_harness)
