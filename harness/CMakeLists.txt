oomlab_folder(harness SUBFOLDERS cases memory frameworks timing
              USES oomlab_kernels benchmark::benchmark Threads::Threads)
