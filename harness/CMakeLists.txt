oomlab_folder(harness SUBFOLDERS cases onnx memory snapshot frameworks step timing
              USES oomlab_kernels benchmark::benchmark Threads::Threads onnx_schema)
