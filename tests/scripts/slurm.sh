#!/usr/bin/env bash
# scripts/slurm, with an sbatch that runs each task at once, and a program that does without its GPU.
# Usage: slurm.sh SOURCE_DIR LOCKSTEP
set -euo pipefail
slurm=$1/scripts/slurm
export LOCKSTEP=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$work:$PATH
cat >sbatch <<'END'
#!/usr/bin/env bash
echo "$*" >>submitted
[[ $* != *gpu:absent* ]] || exit 1
script=$(cat) status=0 tasks=1
[[ ! $* =~ --array\ 1-([0-9]+) ]] || tasks=${BASH_REMATCH[1]}
for ((task = 1; task <= tasks; ++task)); do
  [[ $* == *gpu:broken* ]] || SLURM_ARRAY_TASK_ID=$task bash -c "$script" >>tasks.log 2>&1 || status=$?
done
echo "$(wc -l <submitted);cluster"
[[ $* != *--wait* ]] || exit $status
END
printf '#!/bin/sh\necho "$@" >cancelled\n' >scancel
cat >program <<'END'
#!/usr/bin/env bash
words=()
for word; do [[ $word == --require-gpu ]] || words+=("$word"); done
exec "$LOCKSTEP" "${words[@]}"
END
chmod +x sbatch scancel program

exits() {
  local status=0
  : >submitted
  "$slurm" "$2" --program program --wait "${@:3}" >said 2>&1 || status=$?
  ((status == $1)) || { echo "exit status $status, not $1, from: ${*:2}" && cat said tasks.log && exit 1; }
}

out="it's \$HOME 100%"
small=(price-tail --strategy cpu-fused)
exits 0 sweep --out "$out" --gpus any --analyze 'tail --mode 0,0 --from 400 --to 500' -- "${small[@]}" --axis initial.0.width=2,3,4
grep -q -- '--array 1-3 --gres gpu:1' submitted
grep -q -- '100%%/logs/.*--dependency afterany:1 ' submitted
grep -q '3 of 3 points' said
[[ $(grep -c '^[234],-3\.' "$out/report.csv") == 3 ]]

exits 1 sweep --out failing --jobs 2 -- jacobi-small --axis jacobi.omega=0.9,1,1.5
grep -q '2 of 3 points' failing/report.txt
exits 2 sweep --out bad -- "${small[@]}" --axis equation.a=0,7
[[ ! -s submitted ]]
exits 2 sweep --out misspelt --analyze 'tial --mode 0,0 --from 400 --to 500' -- "${small[@]}" --axis initial.0.width=2
[[ ! -s submitted ]]

quick=(jacobi-small --strategies cpu --seconds 0)
exits 1 bench --out cards --gpus one,two@big,broken -- "${quick[@]}"
grep -q -- '--gres gpu:two:1 --partition big' submitted
grep -q -- '--dependency afterany:1:2:3 ' submitted
[[ $(head -n 3 said | grep -c runs) == 3 && $(grep -c ': passed' said) == 2 ]]
grep -q 'broken: FAILED' said
grep -q 'two@big.json' cards/report.html
exits 2 bench --out cards --gpus one -- "${quick[@]}"
exits 3 bench --out refused --gpus one,absent -- "${quick[@]}"
[[ $(cat cancelled) == 1 ]]
