#!/usr/bin/env bash
# Resumes the run of a user's solver that each release wrote. Usage: released_runs.sh HEAT_PROGRAM
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for file in "$(dirname "${BASH_SOURCE[0]}")"/../release/*/files/heat.h5; do
  cp "$file" "$work/heat.h5"
  # Both releases reached this hash in an unbroken run.
  "$1" run heat --set heat.n=8 --set heat.steps=25 --out "$work/heat.h5" --resume |
    grep b53c4ec7d1c7bcb9d931ab3d547266733bf9196ffcc45da8f3a87c8be86eda25
done
