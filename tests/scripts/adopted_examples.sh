#!/usr/bin/env bash
# Verifies an adopted example on the GPU. Exit status 0 is not enough, since a strategy that is skipped fails no check.
# Usage: adopted_examples.sh cg|fft|histogram|stencil PROGRAM
set -euo pipefail
fail() {
  echo "$*" >&2
  exit 1
}
(($# == 2)) || fail "Usage: adopted_examples.sh cg|fft|histogram|stencil PROGRAM"
name=$1

status=0
table=$("$2" verify --require-gpu) || status=$?
echo "$table"
((status == 0)) || fail "verify exited $status"

# Usage: cell CHECK COLUMN. The columns are Case, Check, Result and Detail.
cell() { awk -F '  +' -v name="$name" -v check="$1" -v column="$2" '$1 == name && $2 == check { print $column }' <<<"$table"; }

# Usage: expect RESULT CHECK...
expect() {
  local check found
  for check in "${@:2}"; do
    found=$(cell "$check" 3)
    [[ $found == "$1" ]] || fail "$check should be '$1', but is '${found:-missing}'"
  done
}

follow_arguments=(graph-rebuild graph-update graph-node-update)
freeze_arguments=(stream-replay multi-stream graph graph-step graph-batch graph-while)

expect reference stream
[[ $(cell "whole run" 4) == *" all "* ]] || fail "the whole run was not compared"
case $name in
  cg)
    expect identical "${follow_arguments[@]}" "${freeze_arguments[@]}"
    detail=$(cell graph-while 4)
    [[ $detail =~ ^[1-9][0-9]{2}\ steps ]] || fail "it should stop by itself after some hundreds of steps, but took '$detail'"
    ;;
  fft)
    expect identical "${follow_arguments[@]}" "${freeze_arguments[@]}"
    ;;
  histogram)
    expect "within tolerance" "${follow_arguments[@]}" "${freeze_arguments[@]}"
    if grep -E "^$name  .*  identical" <<<"$table"; then fail "a case with a tolerance is called identical"; fi
    ;;
  stencil)
    expect identical "${follow_arguments[@]}" graph graph-step graph-batch
    for strategy in stream-replay multi-stream graph-while; do
      grep -qE "^Skipped ([a-z-]+, )*${strategy}[,:].*would freeze" <<<"$table" || fail "$strategy should be skipped"
    done
    ;;
  *) fail "unknown example: $name" ;;
esac
