oomlab_folder(core USES fmt::fmt)
