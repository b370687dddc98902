#!/usr/bin/env bash
# scripts/tidy beside a newer GCC, whose headers clang cannot parse.
# Usage: tidy.sh SOURCE_DIR
set -euo pipefail
if ! command -v clang-tidy-14 >/dev/null || [[ ! -d /usr/include/c++/12 ]]; then
  echo "Skipped: it needs clang-tidy-14 and libstdc++-12-dev, which scripts/lint installs"
  exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
gcc=newer/lib/gcc/$(uname -m)-linux-gnu/99
mkdir -p "$gcc" newer/include/c++/99
touch "$gcc/crtbegin.o"
echo '#error too new' >newer/include/c++/99/vector
printf '#include <vector>\nbool none(const std::vector<int>& all) { return all.empty(); }\n' >clean.cpp
sed 's/empty()/size() == 0/' clean.cpp >flawed.cpp
flags=(-- -std=c++20 "--gcc-toolchain=$work/newer")

[[ $(clang-tidy-14 clean.cpp "${flags[@]}" 2>&1) == *"too new"* ]]
"$1/scripts/tidy" clean.cpp "${flags[@]}"
if "$1/scripts/tidy" flawed.cpp "${flags[@]}" >findings 2>&1; then exit 1; fi
grep -q readability-container-size-empty findings
