oomlab_test(report USES oomlab_report)
