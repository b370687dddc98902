#!/usr/bin/env bash
# needs_gpu.sh, with stand-ins for lockstep on machines with a GPU, with none, and with a broken one.
set -euo pipefail
wrapper=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/needs_gpu.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset LOCKSTEP_REQUIRE_GPU

stand_in() { printf '#!/bin/sh\necho "%s" >&2\nexit %s\n' "$3" "$2" >"$1" && chmod +x "$1"; }
stand_in gpu 0 ""
stand_in none 3 "lockstep: --require-gpu needs a GPU, but no NVIDIA driver is installed"
stand_in broken 3 "lockstep: an illegal memory access was encountered"
stand_in crashed 139 ""

# expect STATUS ran|idle LOCKSTEP STATUS_OF_THE_TEST
expect() {
  local status=0
  echo idle >"the trace"
  # shellcheck disable=SC2016
  "$wrapper" "./$3" sh -c 'echo ran >"$0"; exit "$1"' "the trace" "$4" >output 2>&1 || status=$?
  [[ $status == "$1" && $(<"the trace") == "$2" ]] && return
  echo "line ${BASH_LINENO[0]}: expected $1 and $2, got $status and $(<"the trace"): $(<output)"
  exit 1
}

expect 0 ran gpu 0
expect 1 ran gpu 1
expect 3 ran gpu 3
expect 1 ran gpu 77
expect 77 idle none 0
grep -qx "Skipped: no NVIDIA driver is installed" output
for lockstep in broken crashed absent; do expect 1 idle $lockstep 0; done

export LOCKSTEP_REQUIRE_GPU=1
expect 0 ran gpu 0
expect 3 ran gpu 3
expect 1 idle none 0
grep -qx "LOCKSTEP_REQUIRE_GPU is set, but no NVIDIA driver is installed" output
