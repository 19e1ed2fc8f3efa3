# Everything that oomlab needs, for a machine without root:
#   conda env create -f environment.yml && conda activate oomlab && scripts/build
name: oomlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=13
  - cmake>=3.22
  - ninja
  - pkg-config
  - benchmark
  - cli11
  - fmt
  - re2
  - libarchive
  - tomlplusplus
  - nlohmann_json
  - libprotobuf
  - onnx
  - onednn
  - cuda-version=13
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-driver-dev
  - cuda-nvml-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - cudnn>=9.8
  # Only for scripts/test.
  - gtest
  - gmock
  - rapidcheck
