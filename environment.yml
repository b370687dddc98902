# What a build needs, for a machine without root. For the GPU strategies, nvcc must be on PATH or in
# CUDA_HOME; `conda install cuda-nvcc cuda-cudart-dev cuda-nvtx-dev libcublas-dev nccl` is one way to get it.
name: lockstep
channels:
  - conda-forge
  - nodefaults
dependencies:
  - benchmark
  - c-compiler
  - cli11
  - cmake>=3.25
  - cxx-compiler
  - eigen
  - fmt
  - gmock
  - gtest
  - hdf5
  - libboost-devel
  - ninja
  - nlohmann_json
  - openmpi
  - openssl
  - tomlplusplus
