oomlab_folder(harness SUBFOLDERS cases memory snapshot frameworks timing
              USES oomlab_kernels benchmark::benchmark Threads::Threads)
