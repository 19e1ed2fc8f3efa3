oomlab_folder(repro SUBFOLDERS logs rebuild USES oomlab_harness PkgConfig::RE2)
