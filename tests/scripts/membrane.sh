#!/usr/bin/env bash
# The example of Embedded prints the same with it as without, also once its choice is remembered.
# Usage: membrane.sh PROGRAM
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LOCKSTEP_CACHE_DIR=$work/cache

for drive in varying steady; do
  "$1" 100 loop $drive >"$work/own.txt"
  [[ $(cut -d ' ' -f 2 "$work/own.txt" | sort -u | wc -l) -gt 50 ]]
  for _ in first remembered; do "$1" 100 $drive | cmp - "$work/own.txt"; done
  LOCKSTEP_CACHE_DIR=$work/fused "$1" bench $drive | grep -E '^graph-batch +identical'
done
[[ $(find "$work/cache" -type f | wc -l) == 2 ]]
