#!/usr/bin/env bash
# The decisions of scripts/gpu-ci, on a project whose "build" wraps the heat example. Stand-ins take the place
# of the GPU and its tools. At first the program reports the time that the commit names.
# Usage: gpu_ci.sh SOURCE_DIR HEAT
set -euo pipefail
gpu_ci=$1/scripts/gpu-ci
export HEAT=$2 SCRIPTED_WORKER=$1/tests/scripts/scripted_worker.py
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin" "$work/project" "$work/project/profiles"
cd "$work/project"
export PATH=$work/bin:$PATH
printf '#!/bin/sh\nexit 9\n' >../bin/nvidia-smi
printf '#!/bin/sh\n! test -e leaks\n' >../bin/compute-sanitizer
cat >program <<'EOF'
#!/usr/bin/env bash
set -e
read -r rate time <"$(dirname "$0")/settings"
[[ $1 != gate-worker || -e $(dirname "$0")/real_times ]] || exec python3 "$SCRIPTED_WORKER" "$HEAT" "$rate" "$time"
words=()
for word; do
  [[ $word == --require-gpu ]] || words+=("${word/#gpu/cpu}")
done
# The rate stands for the arithmetic, so it must not show in the case.
[[ $1 != verify && $1 != gate ]] || words+=(--set heat.n=8)
"$HEAT" "${words[@]}"
EOF
chmod +x program ../bin/*
git init -q
commit() {
  echo "$1" >settings
  git add -A
  git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q --allow-empty -m "$1"
}
expect() {
  local status=0
  "$gpu_ci" base --build "${build:-true}" --program program --out ../out "${@:3}" -- --seconds 0 >../log 2>&1 || status=$?
  if ((status != $1)) || ! grep -q "$2" ../out/summary.md; then
    echo "expected status $1 and '$2', got $status:"
    cat ../log ../out/summary.md
    exit 1
  fi
}

commit "1 100"
git tag base
expect 3 "No GPU was found"
printf '#!/bin/sh\necho "GPU 0: stand-in"\n' >../bin/nvidia-smi
expect 0 "gate passed"
[[ -s ../out/report.html && -s ../out/junit.xml ]]
commit "1 120"
expect 1 "20.0% slower"
commit "1 105"
expect 3 "stayed inconclusive"
commit "2 100"
expect 1 "state hash changed"
./program verify --record >/dev/null 2>&1
expect 1 "state hash changed" # it is not committed
commit "2 100"
expect 0 "allowed: the state hash changed"
touch leaks
commit "2 100"
expect 1 "compute-sanitizer found"

# Two builds with their real times, and that need a submodule.
git init -q ../library
touch ../library/needed
git -C ../library add .
git -C ../library -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm library
git -c protocol.file.allow=always submodule --quiet add "$work/library" "third party"
rm leaks
touch real_times
commit "2 100"
git tag -f base
build='test -f "third party/needed"'
expect 0 "took turns in" --threshold 100000

# The step of the GitHub Action. A pull request's own base may lag behind the first parent of its merge commit.
grep -qF "'pull_request' && format('{0}^1', github.sha) ||" "$(dirname "$gpu_ci")/../action.yml"
GITHUB_STEP_SUMMARY=$work/posted.md GATE_BASE=base GATE_BUILD=$build GATE_PROGRAM=program GATE_THRESHOLD=100000 \
  GATE_ARGUMENTS=$'--axis\nheat.rate=0.1,0.2\n--seconds=0\n' "$gpu_ci-action"
grep -q "2 same" "$work/posted.md"

# A recorded program with two ranks. The stand-in records what the command prints, and compares that.
cat >../bin/recorder <<'EOF'
#!/usr/bin/env bash
set -e
case $1-$2 in
  gate---help) echo BASE_PROGRAM ;;
  record-*) [[ $4$5 == --kernelflux ]] && for rank in 0 1; do rank=$rank "${@:7}" >"${3%.rec}.$rank.rec"; done ;;
  gate-*) [[ $* =~ --out\ ([^ ]*) ]] && touch "${BASH_REMATCH[1]}" && cmp "$2" "$3" ;;
esac
EOF
chmod +x ../bin/recorder
expect_of_record() {
  local status=0
  GITHUB_STEP_SUMMARY=$work/posted.md GATE_BASE=base GATE_BUILD=true GATE_RECORD=$3 GATE_STEP='--kernel flux' GATE_LOCKSTEP=recorder \
    "$gpu_ci-action" >../log 2>&1 || status=$?
  ((status == $1)) && grep -q "$2" build-gpu-ci/summary.md && return
  cat ../log
  exit 1
}
rm -rf build-gpu-ci
commit "3 100"
expect_of_record 0 "gate passed" "echo 'two words'"
[[ -f build-gpu-ci/results/gate.1.json && -z $(find build-gpu-ci/results -name '*.rec') ]]
expect_of_record 1 "gate failed" '((rank == 1)) || cat settings'
expect_of_record 1 "program of head failed" "grep 2 settings"
expect_of_record 3 "program of base failed" "grep 3 settings"
