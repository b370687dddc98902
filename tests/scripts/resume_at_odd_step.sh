#!/usr/bin/env bash
# Kills examples/stencil.cu until its last checkpoint is at an odd step, where its pointers are swapped. Resumed from
# there, it must end with the bits of an unbroken run of the program's own step.
# Usage: resume_at_odd_step.sh STENCIL STRATEGY
set -euo pipefail
fail() {
  echo "$*" >&2
  exit 1
}
(($# == 2)) || fail "Usage: resume_at_odd_step.sh STENCIL STRATEGY"
run=("$(realpath "$1")" run stencil --require-gpu)
resume=("${run[@]}" --strategy "$2" --out broken.h5 --resume)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

stamp() { stat -c '%i %y' broken.h5 2>/dev/null || true; }

RANDOM=1
steps_done=0
for ((kills = 0; steps_done % 2 == 0; ++kills)); do
  ((kills < 40)) || fail "none of $kills kills left a checkpoint at an odd step"
  before=$(stamp)
  "${resume[@]}" --set stencil.steps=1e9 --set output.checkpoint_every=37 2>>log &
  while [[ $(stamp) == "$before" ]]; do
    kill -0 $! || fail "$(<log)"
    sleep 0.002
  done
  sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
  kill -KILL $!
  wait $! 2>/dev/null || [[ $? == 137 ]]

  # Asked for fewer steps than it has done, it says how many that is.
  answer=$("${resume[@]}" --set stencil.steps=1 2>&1 || true)
  steps_done=$(grep -oP 'at least the \K[0-9]+' <<<"$answer") || fail "it does not say how many steps it has done: $answer"
done
echo "kill $kills left a checkpoint at step $steps_done"

hash_after() { "${@:2}" --set "stencil.steps=$((steps_done + $1))" | grep -o 'state hash [0-9a-f]*'; }
resumed=$(hash_after 10 "${resume[@]}")
unbroken=$(hash_after 10 "${run[@]}" --strategy stream --out whole.h5)
earlier=$(hash_after 9 "${run[@]}" --strategy stream --out other.h5)
[[ $resumed == "$unbroken" ]] || fail "the resumed run has $resumed, and the unbroken run has $unbroken"
[[ $resumed != "$earlier" ]] || fail "a step does not change the state, so the comparison shows nothing"
