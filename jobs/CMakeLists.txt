oomlab_folder(jobs USES oomlab_report)
