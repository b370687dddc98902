name: Portability

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # conda-forge moves on even when the code does not
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        part: [conda, cuda12, aarch64]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The runner comes with conda, in $CONDA.
      - env:
          PART: ${{ matrix.part }}
        run: PATH="$PATH:$CONDA/condabin" scripts/portability "$PART"
