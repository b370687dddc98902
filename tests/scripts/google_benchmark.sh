#!/usr/bin/env bash
# Usage: google_benchmark.sh PROGRAM cpu|gpu
set -euo pipefail
table=$("$1" --benchmark_min_time=0.001 2>&1 | tee /dev/stderr)
rows=(copies/cpu)
[[ $2 == cpu ]] || rows+=(copies/graph-step adopted/stream adopted/graph-batch)
for row in "${rows[@]}"; do grep -qE "^$row/manual_time +[0-9.]*[1-9][0-9]* us" <<<"$table"; done
grep -qE '^faulty/manual_time +ERROR OCCURRED: .*NOT FINITE' <<<"$table"
[[ $table != *faulty/cpu* ]]
