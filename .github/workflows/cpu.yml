name: CPU checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The runner has no GPU. With nvcc the CUDA code is still compiled and linted.
      - name: Install the CUDA compiler
        run: |
          curl -fsSLO https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64/cuda-keyring_1.1-1_all.deb
          sudo dpkg -i cuda-keyring_1.1-1_all.deb
          sudo apt-get update -qq
          sudo apt-get install -y -qq cuda-{nvcc,cudart-dev,nvtx}-13-0 lib{cublas,cusolver}-dev-13-0 libnccl-dev
          rm cuda-keyring_1.1-1_all.deb
      - run: .ci/run
