#!/usr/bin/env bash
# Runs pytest on the Python package of the build folder.
# Usage: python.sh interface | gpu FILE
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

run_pytest() { PYTHONPATH=$build/python-package "$1" -B -m pytest -q -p no:cacheprovider "$2"; }
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

# Tests run side by side, and only one at a time may write to the environment.
in_turn() { (flock 9 && "$@") 9>"$build/python.lock"; }

interface() {
  local python=python3
  if ! python3 -c 'import numpy, pytest' 2>/dev/null; then
    in_turn install_python_tools
    python=$build/python/bin/python
  fi
  run_pytest "$python" "$root/tests/python/test_interface.py"
}

# The frameworks take gigabytes, so an environment that has them is used as it is.
gpu() {
  local python=python3 cuda
  if ! python3 -c 'import cupy, h5py, pytest, torch, triton' 2>/dev/null; then
    in_turn install_python_tools
    python=$build/python/bin/python
    cuda=$("$(cached CMAKE_CUDA_COMPILER)" --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
    in_turn "$python" -m pip install -q "cupy-cuda${cuda}x" h5py torch
  fi
  LOCKSTEP_REQUIRE_GPU=1 run_pytest "$python" "$1"
}

case ${1:-} in
  interface | gpu) "$@" ;;
  *) say "Usage: python.sh interface | gpu FILE" && exit 2 ;;
esac
