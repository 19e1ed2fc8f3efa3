oomlab_test(jobs USES oomlab_jobs)
