#!/usr/bin/env bash
# Runs the commands of the README and of the guides as a new user would: in order, in a fresh copy of the
# sources, and with an empty home folder. A ```sh block is run. A block after <!-- file: NAME --> is saved as NAME.
# Usage: docs.sh SOURCE_DIR with-cuda|without-cuda
set -euo pipefail
source_dir=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/lockstep" "$work/home"
tar -C "$source_dir" -c --anchored --exclude='./build*' --exclude='./.*' . | tar -C "$work/lockstep" -x

script_of() {
  awk -v page="$1" '
    !fence && /^<!-- file: .* -->$/ { name = $3; next }
    /^```/ && fence { if (fence == "file") print "END_OF_FILE"; fence = ""; next }
    /^```/ { fence = name ? "file" : $0 == "```sh" ? "run" : "other"
             if (name) print "cat >" name " <<\\END_OF_FILE"
             name = ""; next }
    fence == "run" && /^scripts\/test( |$)/ { next }  # it is what runs this test
    fence == "run" { ++commands }
    fence == "run" || fence == "file" { print }
    !fence && /^    [^ ]/ && previous == "" { print page ": put this in a fenced block: " $0 >"/dev/stderr"; exit 1 }
    { previous = $0 }
    END { if (commands < 3) { print page " has too few commands" >"/dev/stderr"; exit 1 } }
  ' "$source_dir/$1"
}

unset LOCKSTEP_BUILD_DIR
if [[ ${CMAKE_CXX_COMPILER_LAUNCHER:-} == ccache ]]; then
  CCACHE_DIR=$(ccache --get-config cache_dir) # before HOME changes
  export CCACHE_DIR CCACHE_BASEDIR=$work/lockstep
fi
pages=(README.md docs/library.md)
[[ $2 == without-cuda ]] || pages+=(docs/adopt.md)
for page in "${pages[@]}"; do
  script_of "$page" >"$work/commands.sh"
  # A failure on the left of && would not stop the shell.
  if grep -nE '^(scripts|cmake|build|mkdir|cd).*&&' "$work/commands.sh"; then
    echo "$page: give each command its own line" >&2
    exit 1
  fi
  (cd "$work/lockstep" && HOME=$work/home bash -euxo pipefail "$work/commands.sh")
done
