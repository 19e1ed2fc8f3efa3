oomlab_folder(harness SUBFOLDERS cases onnx memory snapshot frameworks step timing engines search
              USES oomlab_kernels benchmark::benchmark Threads::Threads onnx_schema)
