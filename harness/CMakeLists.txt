oomlab_folder(harness SUBFOLDERS cases memory snapshot frameworks step timing
              USES oomlab_kernels benchmark::benchmark Threads::Threads)
