#!/usr/bin/env bash
# Kills examples/heat.cu at random moments and resumes it. It must end with the bits of an unbroken run.
# Usage: kill_and_resume.sh HEAT [ARGUMENTS OF RUN...]
set -euo pipefail
heat=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Diffusion is slow enough here that no two steps have the same state.
run=("$heat" run heat --set heat.n=48 --set heat.rate=1e-4 "$@")
stamp() { stat -c '%i %y' broken.h5 2>/dev/null || true; }

RANDOM=1
for kill in {1..20}; do
  before=$(stamp)
  "${run[@]}" --out broken.h5 --resume --set heat.steps=1e9 --set output.checkpoint_every=37 2>>log &
  # Every fifth is killed while it starts. The others, some time after they have made a checkpoint.
  while ((kill % 5 != 0)) && [[ $(stamp) == "$before" ]]; do
    kill -0 $! || { cat log && exit 1; }
    sleep 0.002
  done
  sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
  kill -KILL $!
  wait $! 2>/dev/null || [[ $? == 137 ]]
done

# Asked for fewer steps than it has done, it says how many that is.
done_so_far=$("${run[@]}" --out broken.h5 --resume --set heat.steps=1 2>&1 | grep -oP 'at least the \K[0-9]+' || true)
echo "killed 20 times on the way to step $done_so_far"
((done_so_far >= 16 * 37 && done_so_far % 37 == 0))
hash_of() { "${run[@]}" --set "heat.steps=$((done_so_far + 10))" "$@" | grep -o 'state hash [0-9a-f]*'; }
resumed=$(hash_of --out broken.h5 --resume)
[[ $resumed == "$(hash_of --out whole.h5)" ]]
[[ $resumed != "$(hash_of --out other.h5 --set "heat.steps=$((done_so_far + 9))")" ]]
