#!/usr/bin/env bash
# Runs a test that needs a GPU. It exits 77, for ctest's SKIP_RETURN_CODE, only if there is no GPU to use.
# The test's own status cannot tell: a program exits 3 both without a GPU and after an illegal address.
# Usage: needs_gpu.sh LOCKSTEP_PROGRAM COMMAND...
set -uo pipefail
readonly skipped=77
if (($# < 2)); then
  echo "Usage: needs_gpu.sh LOCKSTEP_PROGRAM COMMAND..." >&2
  exit 2
fi

reason=$("$1" list --require-gpu 2>&1 >/dev/null)
status=$?
if ((status == 0)); then
  "${@:2}"
  status=$?
  exit $((status == skipped ? 1 : status))
elif ((status != 3)) || [[ $reason != *"needs a GPU"* ]]; then
  echo "Cannot tell whether there is a GPU: '$1 list --require-gpu' exited $status. $reason" >&2
  exit 1
elif [[ -v LOCKSTEP_REQUIRE_GPU ]]; then
  echo "LOCKSTEP_REQUIRE_GPU is set, but ${reason#*, but }" >&2
  exit 1
fi
echo "Skipped: ${reason#*, but }"
exit $skipped
