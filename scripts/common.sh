# shellcheck shell=bash
# What scripts/run, scripts/test and scripts/lint share: finding or installing what is needed, and building.
# All messages go to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${LOCKSTEP_BUILD_DIR:-$root/build}

# Each need is "apt package | conda-forge package | a command, or a header".
build_needs=(
  "g++|cxx-compiler|${CXX:-c++}"
  "gcc|c-compiler|${CC:-cc}"
  "cmake|cmake|cmake"
  "ninja-build|ninja|ninja"
  "libboost-dev|libboost-devel|boost/numeric/odeint.hpp"
  "libcli11-dev|cli11|CLI/CLI.hpp"
  "libeigen3-dev|eigen|eigen3/Eigen/src/Core/Matrix.h"
  "libfmt-dev|fmt|fmt/format.h"
  "libgmock-dev|gmock|gmock/gmock.h"
  "libgtest-dev|gtest|gtest/gtest.h"
  "libhdf5-dev|hdf5|hdf5.h"
  "libssl-dev|openssl|openssl/evp.h"
  "libtbb-dev|tbb-devel|oneapi/tbb/parallel_for.h"
  "libtomlplusplus-dev|tomlplusplus|toml++/toml.h"
  "nlohmann-json3-dev|nlohmann_json|nlohmann/json.hpp"
)

say() { printf '%s\n' "$*" >&2; }

is_header() { [[ $1 == *.h || $1 == *.hpp ]]; }

have() {
  if ! is_header "$1"; then
    command -v "${1%% *}" >/dev/null
    return
  fi
  local prefix prefixes
  IFS=':;' read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:${CONDA_PREFIX:-}:/usr/local:/usr"
  for prefix in "${prefixes[@]}"; do
    [[ -n $prefix && (-f $prefix/include/$1 || -f $prefix/include/hdf5/serial/$1) ]] && return 0
  done
  return 1
}

apt_install() {
  local as_root=()
  command -v apt-get >/dev/null || return 1
  if ((EUID != 0)); then
    command -v sudo >/dev/null || return 1
    # Ask for a password only where it can be typed, and where the user may expect to have one.
    sudo -n true 2>/dev/null || { [[ -t 0 && " $(id -nG) " =~ \ (sudo|admin|wheel)\  ]] && sudo -v; } || return 1
    as_root=(sudo)
  fi
  say "Installing $*"
  "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the lists that are here"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Installs the needs that are missing. Where it cannot, it lists them all and exits 3.
require() {
  local need apt conda probe packages=() lines=() lacks_command=false
  for need in "$@"; do
    IFS='|' read -r apt conda probe <<<"$need"
    have "$probe" && continue
    packages+=("$apt")
    lines+=("$(printf '  %-28s apt: %-22s conda-forge: %s' "$probe" "$apt" "$conda")")
    is_header "$probe" || lacks_command=true
  done
  ((${#packages[@]} == 0)) && return
  apt_install "${packages[@]}" && return
  # CMake looks in more places than `have` does, and names every library that it cannot find.
  $lacks_command || return 0
  say "These are missing, and cannot be installed without root and apt:"
  printf '%s\n' "${lines[@]}" >&2
  say "Load them and name their folders in CMAKE_PREFIX_PATH, or run:"
  say "  conda env create -f environment.yml && conda activate lockstep"
  exit 3
}

make_python_environment() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$1"
}

# Puts the linters and what the tests of the Python package need into $build/python.
install_python_tools() {
  [[ -x $build/python/bin/pytest ]] && return
  make_python_environment "$build/python"
  "$build/python/bin/pip" install -q --no-compile ruff==0.8.4 mypy==1.14.0 pytest==8.3.4 numpy
}

# A toolkit may come without it. This puts NVIDIA's own package into $build, and on PATH.
install_nvdisasm() {
  local folder=$build/nvdisasm
  if [[ ! -d $folder/nvidia ]]; then
    make_python_environment "$folder/python" &&
      "$folder/python/bin/pip" install -q --no-deps --target "$folder" nvidia-cuda-nvdisasm==13.2.86 || return
  fi
  PATH=$PATH:$folder/nvidia/cu13/bin
}

# Builds the given targets. LOCKSTEP_CMAKE_ARGS adds to CMake's arguments.
build_targets() {
  local extra=()
  read -ra extra <<<"${LOCKSTEP_CMAKE_ARGS:-}"
  require "${build_needs[@]}"
  if ! printf '3.25\n%s\n' "$(cmake --version | awk 'NR == 1 {print $3}')" | sort -CV; then
    say "CMake 3.25 or later is needed, and $(command -v cmake) is older. environment.yml has a new one."
    exit 3
  fi
  cmake -S "$root" -B "$build" --preset default --log-level=NOTICE "${extra[@]}" >/dev/null || exit 3
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2 || exit 3
}
