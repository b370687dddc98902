#!/usr/bin/env bash
# What cmake/cuda.cmake chooses and says, with stand-ins for nvidia-smi, nvcc and the host compilers.
# Usage: cuda_choice.sh SOURCE_DIR CMAKE
set -euo pipefail
source_dir=$1 cmake=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir bin project
export PATH=$work/bin:$PATH
unset CUDAARCHS CUDACXX CUDAHOSTCXX CUDAFLAGS CMAKE_PREFIX_PATH

cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(choice NONE)
set(LOCKSTEP_CUDA AUTO CACHE STRING "")
function(enable_language)
endfunction()
function(find_package)
endfunction()
include("$source_dir/cmake/cuda.cmake")
message(STATUS "Result: \${LOCKSTEP_HAS_CUDA} [\${CMAKE_CUDA_ARCHITECTURES}]")
END
cat >bin/nvidia-smi <<'END'
#!/bin/sh
[ -n "$GPUS" ] && printf '%s\n' $GPUS
END
cat >bin/nvcc <<'END'
#!/usr/bin/env bash
[[ $1 != --list-gpu-arch ]] || exec printf 'compute_%s\n' 75 80 86 90 100 89
host=g++
[[ ! $* =~ -ccbin=([^ ]+) ]] || host=${BASH_REMATCH[1]}
[[ $* == *-allow-unsupported-compiler* || $("$host") -le 13 ]] && exit
echo "host_config.h:143:2: error: #error -- unsupported GNU version! gcc versions later than 13 are not supported! The nvcc flag" >&2
exit 1
END
compiler() { printf '#!/bin/sh\necho %s\n' "$2" >"bin/$1"; }
compiler g++ 13
compiler g++-13 13
chmod +x bin/*

# configure GPUS [CMAKE ARGUMENTS], in a new folder; reconfigure keeps it. CMake wraps its messages.
reconfigure() { output=$(GPUS=$1 "$cmake" -S project -B build -G Ninja "${@:2}" 2>&1 | tr -s ' \n' ' ') || true; }
configure() { rm -rf build && reconfigure "$@"; }
fail() { echo "line ${BASH_LINENO[1]}: $1: $output" && exit 1; }
says() { for part; do [[ $output == *"$part"* ]] || fail "'$part' is missing"; done; }
omits() { [[ $output != *"$1"* ]] || fail "'$1' is there"; }

configure ""
says "Result: ON [80-real;90]" && omits Warning
configure "8.0 9.0 8.0"
says "Result: ON [80;90]" && omits Warning
configure "6.1 8.0"
says "Result: ON [80]" Warning "sm_61" "left out" "older CUDA"
configure "8.0 12.0"
says "Result: ON [80;100-virtual]" Warning "sm_120" PTX
configure "6.1"
says "Result: OFF" Warning "CPU only" CUDAARCHS
reconfigure "9.0"
says "Result: ON [90]" && omits Warning
reconfigure "6.1 8.6"
says "Result: ON [86]"
configure "6.1" -DLOCKSTEP_CUDA=ON
says "Result: ON [80-real;90]" Warning "none of this machine's GPUs"
CUDAARCHS=90-real configure "6.1"
says "Result: ON [90-real]" && omits Warning
configure "6.1" -DCMAKE_CUDA_ARCHITECTURES=89
says "Result: ON [89]" && omits Warning
CUDACXX="$work/bin/nvcc -w" configure "6.1 8.0"
says "Result: ON [80]"

compiler g++ 15
configure "8.0"
says Error "later than 13" CUDAHOSTCXX -DLOCKSTEP_CUDA=OFF && omits Result
CUDAHOSTCXX=g++-13 reconfigure "8.0"
says "Result: ON [80]"
reconfigure "8.0" # CMake remembers the host compiler
says "Result: ON [80]"
CUDAHOSTCXX=g++ configure "8.0"
says Error "host compiler, g++:" CUDAHOSTCXX
configure "8.0" -DCMAKE_CUDA_HOST_COMPILER=g++-13
says "Result: ON [80]"
CUDAFLAGS=-allow-unsupported-compiler configure "8.0"
says "Result: ON [80]"
configure "8.0" -DLOCKSTEP_CUDA=OFF
says "Result: OFF" && omits Error
