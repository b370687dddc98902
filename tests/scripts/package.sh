#!/usr/bin/env bash
# Builds the examples outside the checkout, as a user would, and runs one.
# Usage: package.sh installed|fetched SOURCE_DIR BUILD_DIR
set -euo pipefail
source_dir=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source_dir/examples" project

if [[ $1 == installed ]]; then
  cmake --install "$3" --prefix "$work/first" >/dev/null
  mv first prefix # it holds no path of its own
  prefix/bin/lockstep run jacobi-small --out built-in.h5
  for header in prefix/include/lockstep/api/*.hpp; do echo "#include <${header#prefix/include/}>"; done >project/headers.cpp
  printf '%s\n' 'add_library(headers OBJECT headers.cpp)' 'target_link_libraries(headers lockstep::lockstep)' >>project/CMakeLists.txt
  cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  cmake --build build --target heat headers
else
  mkdir origin
  cp -r "$source_dir"/{CMakeLists.txt,api,bench,cases,cli,cmake,core,io,solver,strategies,verify} origin
  git -C origin init -q -b main
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm sources
  # Neither optimised nor for the GPU, since that would take several times as long.
  cmake -S project -B build -G Ninja -DLOCKSTEP_GIT_URL="file://$work/origin" -DLOCKSTEP_CUDA=OFF -DCMAKE_EXPORT_COMPILE_COMMANDS=ON 
  cmake --build build --target heat
fi

grep -E '"command".*heat\.cu' build/compile_commands.json | grep -q -- '-ffp-contract=off'
# The same bits as the example that was built in the tree.
hash_of() { "$1" run heat --set heat.steps=20 --force --out heat.h5 | grep -o 'state hash [0-9a-f]*'; }
ours=$(hash_of build/heat)
[[ $ours == "$(hash_of "$3/examples/heat")" ]]
