#!/usr/bin/env bash
# Builds examples outside the checkout, as a user would, and runs them.
# Usage: package.sh installed|fetched SOURCE_DIR BUILD_DIR
set -euo pipefail
source_dir=$2
build_dir=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CUDA_COMPILER_LAUNCHER # a cache has none of these files, and only adds time

fail() {
  echo "$*" >&2
  exit 1
}
hash_of() { "$1" run "$2" --set "$2.steps=20" --force --out run.h5 | grep -o 'state hash [0-9a-f]*'; }
command_for() { grep -E "\"command\".*/$1\\.dir/" build/compile_commands.json; }
commit() { git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q "${@:2}"; }

# As C++17, with no definitions, and with a name that C++20 has taken.
without_cmake() {
  if ! command -v pkg-config >/dev/null; then return; fi
  local flags
  PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name lockstep.pc)")
  export PKG_CONFIG_PATH
  read -ra flags < <(pkg-config --cflags --libs lockstep)
  cat >old.cpp <<'END'
#include <lockstep/api/adopt.hpp>
#include <lockstep/api/embedded.hpp>
#include <lockstep/api/gtest.hpp>
#include <math.h>
float lerp(float a, float b, float t) { return a + t * (b - a); }
int main(int argc, char** argv) { return lockstep::run_main(argc, argv, lockstep::Adopted{"old"}); }
END
  "${CXX:-c++}" -std=c++17 -pedantic-errors old.cpp "${flags[@]}" -o old
  ./old list | grep -w old
  if ldd old | grep -E 'gtest|benchmark'; then fail "a test library has become a dependency"; fi
  if [[ -x $build_dir/examples/membrane ]] && command -v nvcc >/dev/null; then
    make -C project/examples/embedded NVCCFLAGS=
    if prefix/bin/lockstep list --require-gpu &>/dev/null; then project/examples/embedded/membrane 10; fi
  fi
}

# The examples, and a program that links only the harness.
installed() {
  cmake --install "$build_dir" --prefix "$work/first" >/dev/null
  mv first prefix # it holds no path of its own
  prefix/bin/lockstep run jacobi-small --out built-in.h5
  mkdir project
  cp -r "$source_dir/examples" project/examples
  cp "$source_dir/examples/heat.cu" project/own_flags.cu
  for header in prefix/include/lockstep/api/*.hpp; do echo "#include <${header#prefix/include/}>"; done |
    grep -v benchmark >project/headers.cpp
  cat >project/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
find_package(lockstep 0.1 REQUIRED)
add_subdirectory(examples EXCLUDE_FROM_ALL)
if(NOT LOCKSTEP_HAS_CUDA)
  set_source_files_properties(own_flags.cu PROPERTIES LANGUAGE CXX)
endif()
add_executable(own_flags own_flags.cu)
target_link_libraries(own_flags PRIVATE lockstep::harness)
add_library(headers OBJECT headers.cpp)
target_link_libraries(headers PRIVATE lockstep::harness)
END
  git -C project init -q
  git -C project add .
  commit project -m program
  cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  cmake --build build --target all heat duffing
  if command_for membrane | grep -F '++20'; then fail "lockstep::adopt needs C++20"; fi
  command_for heat | grep -q -- -ffp-contract=off
  # As c466309 computed them.
  [[ $(hash_of build/examples/heat heat) == *5a13234a65b7c8b2e7d96f04e2494c504b58db5a144dac35febde71c49ebf566 ]]
  [[ $(hash_of build/examples/duffing duffing) == *6a75c2fc4195fcfbb1588a9500ee5ef13c746dd2ce0b0dfd940ad1cfbe016cef ]]
  build/examples/heat run jacobi-small --out also-built-in.h5
  if prefix/bin/lockstep list --require-gpu &>/dev/null; then
    cmake --build build --target adopted capture
    build/examples/adopted verify --require-gpu
    build/examples/capture
  fi

  without_cmake
  build/own_flags verify
  # Results name the program's own commit, and the gate takes a user's program.
  build/own_flags gate build/own_flags build/own_flags --set heat.n=16 --threshold 1000 --out gate.json
  grep -q "\"commit\":\"$(git -C project rev-parse --short=12 HEAD)\"" gate.json || fail "the results name another commit"
  build/own_flags run heat --set heat.steps=20 --out own.h5
  if command_for own_flags | grep -E -- '-fmad|-ffp-contract|-mavx|-mfma'; then
    fail "lockstep::harness changes the user's flags"
  fi
  if LD_DEBUG=files build/own_flags bench --seconds 0 2>&1 | grep -iE 'file=.*libcu(blas|solver)'; then
    fail "a program that links lockstep::harness loads a library that it does not use"
  fi
  if ldd build/own_flags | grep -iE libmpi; then fail "lockstep::harness brings MPI"; fi
  [[ $(find prefix -name '*.a' | wc -l) == 2 ]] || fail "an install must have one archive for each link target"
  grep -qai teukolsky build/examples/heat || fail "this search cannot see the built-in workloads"
  if grep -aoiE -m 3 '[[:print:]]*teukolsky[[:print:]]*' build/own_flags; then
    fail "a program that links lockstep::harness holds Teukolsky code"
  fi
}

fetched() {
  mkdir origin
  cp -r "$source_dir"/{CMakeLists.txt,adopt,api,bench,capture,cases,cli,cmake,core,fusion,io,ptx,run,solver,strategies,verify} origin
  git -C origin init -q -b main
  git -C origin add .
  commit origin -m sources
  # Neither optimised nor for the GPU, since that would take several times as long.
  cmake -S "$source_dir/examples" -B build -G Ninja -DLOCKSTEP_GIT_URL="file://$work/origin" -DLOCKSTEP_CUDA=OFF \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  cmake --build build --target heat
  command_for heat | grep -q -- -ffp-contract=off
  [[ $(hash_of build/heat heat) == "$(hash_of "$build_dir/examples/heat" heat)" ]]

  # A new commit reaches --version, and recompiles one file.
  commit build/_deps/lockstep-src --allow-empty -m later
  cmake --build build --target heat | tee rebuild.log
  [[ $(grep -c Building rebuild.log) == 1 ]] || fail "a new commit recompiled more than the file that names it"
  build/heat --version | grep "$(git -C build/_deps/lockstep-src rev-parse --short=12 HEAD)"
}

case $1 in
  installed) installed ;;
  fetched) fetched ;;
  *) fail "unknown way: $1" ;;
esac
