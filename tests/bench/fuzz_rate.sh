#!/bin/bash
# `fuzz --target ptxas`, against its own ptxas commands under xargs -P. Arguments go to fuzz, and
# default to --time 20. The commands include those that narrow, reduce and confirm failures, once
# each, but none that crashes or hangs: their time counts against fuzz alone.
# A shared machine's speed drifts, so give it two minutes or more.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
(($#)) || set -- --time 20
fuzz() {
    "$diffkern" fuzz --target ptxas --json "$@" >result.json || (($? == 1))
}
# Prints the start and end of each command that succeeds within its limit in seconds.
replay() {
    # shellcheck disable=SC2016 # the inner shell expands these
    xargs -a commands -d '\n' -P "$(nproc)" -n 1 bash -c \
        'start=$EPOCHREALTIME
         ! timeout "${0%% *}" sh -c "exec ${0#* }" &>/dev/null || echo "$start $EPOCHREALTIME"'
}
field() {
    python3 -c 'import json; run = json.load(open("result.json")); print(run["'"$1"'"])'
}

"$diffkern" toolchain list >/dev/null # so that the tools are probed before the clock starts
fuzzing=$(DIFFKERN_TRACE=$scratch/trace seconds fuzz "$@")
cat output
# Largest first, so that the cores finish together. The limit is about ten times the need.
find "$scratch/trace.inputs" -type f -printf '%p %s\n' >sizes
grep '^[^ ]*ptxas ' trace | sort -u |
    awk 'NR == FNR { size[$1] = $2; next } { print 0.5 + size[$NF] / 40000, $0 }' sizes - |
    sort -rn >commands
replay >replayed
# The seconds for which they keep all cores busy.
alone=$(awk -v cores="$(nproc)" '{ sum += $2 - $1 } END { print sum / cores }' replayed)
echo "fuzz: $fuzzing s on $(nproc) cores; $(ratio "$(field programs)" "$fuzzing") programs and" \
    "$(ratio "$(field instructions)" "$fuzzing") instructions a second"
echo "the $(wc -l <replayed) of its $(wc -l <commands) ptxas commands that succeed, alone: $alone s"
echo "fuzz against ptxas alone: $(ratio "$fuzzing" "$alone")"
