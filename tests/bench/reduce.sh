#!/usr/bin/env bash
# Reduces ptxas_max_negated, buried in over 800 instructions, with diffkern's reducer and then with
# C-Vise. Both put their candidates to the same test. Needs a GPU whose ptxas has the bug.
# Usage: reduce.sh [SECONDS [RUN OPTIONS...]]; C-Vise is stopped after SECONDS (300).
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
limit=${1:-300}
shift || true

"$root/tests/harness/data/bury.sh" ptxas_max_negated buried
"$diffkern" run ./buried --opt 3 --bounds off --on gpu "$@" || [[ $? == 1 ]]

measure() {
    local name=$1 start=$EPOCHREALTIME
    shift
    "$diffkern" reduce 1 -o "$name" "$@" || [[ $? == 3 ]]
    awk "BEGIN { printf \"== $name: %.2f s\n\", $EPOCHREALTIME - $start }"
}
measure diffkern
measure C-Vise --reducer external --time-limit "$limit"
measure diffkern-again
