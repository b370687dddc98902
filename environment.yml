# What a build needs, for a machine without root. For the GPU strategies, add nvcc and CUDA's libraries:
#
#   conda install -c conda-forge cuda-version=12.8 cuda-nvcc cuda-nvdisasm cuda-cudart-dev cuda-nvtx-dev cuda-nvrtc-dev \
#     cuda-cupti-dev libcublas-dev libcusolver-dev libcusparse-dev nccl
#
# Name a version no newer than the one that nvidia-smi prints; fused-jit needs 12.8 or later.
# conda then picks a GCC that this nvcc accepts.
# An nvcc from elsewhere may refuse the newest GCC: name an older one in CUDAHOSTCXX.
name: lockstep
channels:
  - conda-forge
  - nodefaults
dependencies:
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
  - python
  - tbb-devel
  - tomlplusplus
