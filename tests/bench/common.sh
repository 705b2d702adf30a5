# shellcheck shell=bash
# What the benchmark scripts share. Each runs in a scratch folder with an empty cache.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
diffkern=$(realpath "${DIFFKERN_PROGRAM:-$root/build/diffkern}")
export root diffkern DIFFKERN_PROGRAM=$diffkern
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
export XDG_CACHE_HOME=$scratch/cache

# Prints the wall-clock seconds that a command takes. Its output goes to the file "output".
seconds() {
    local start=$EPOCHREALTIME
    "$@" >output 2>&1 || { cat output >&2 && return 1; }
    awk "BEGIN { printf \"%.3f\", $EPOCHREALTIME - $start }"
}

ratio() {
    awk "BEGIN { printf \"%.3f\", ($1) / ($2) }"
}
