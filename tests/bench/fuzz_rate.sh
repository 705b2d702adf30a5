#!/bin/bash
# `fuzz --target ptxas`, against its own ptxas commands under xargs -P. Arguments go to fuzz, and
# default to --time 20. The commands include those that narrow, reduce and confirm failures,
# but none that ran twice, crashes or hangs: their time counts against fuzz alone.
# With SAMPLE=N, every Nth command in order of size stands for N, to shorten a long run. A shared
# machine's speed drifts, so leave a replay of a minute or more.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
(($#)) || set -- --time 20
fuzz() {
    "$diffkern" fuzz --target ptxas --json "$@" >result.json || (($? == 1))
}
# The seconds for which the commands that succeed keep all cores busy.
replay() {
    # shellcheck disable=SC2016 # the inner shell expands these
    xargs -a commands -d '\n' -P "$(nproc)" -n 1 bash -c \
        'start=$EPOCHREALTIME; ! timeout 10 sh -c "$0" &>/dev/null || echo "$start $EPOCHREALTIME"' |
        awk -v cores="$(nproc)" '{ sum += $2 - $1 } END { print sum / cores }'
}
field() {
    python3 -c 'import json; run = json.load(open("result.json")); print(run["'"$1"'"])'
}

"$diffkern" toolchain list >/dev/null # so that the tools are probed before the clock starts
fuzzing=$(DIFFKERN_TRACE=$scratch/trace seconds fuzz "$@")
cat output
# Largest first, so that the cores finish together.
find "$scratch/trace.inputs" -type f -printf '%p %s\n' >sizes
grep '^[^ ]*ptxas ' trace | sort | uniq -u |
    awk 'NR == FNR { size[$1] = $2; next } { print size[$NF], $0 }' sizes - | sort -rn |
    cut -d ' ' -f 2- >all
awk -v n="${SAMPLE:-1}" 'NR % n == int(n / 2)' all >commands
alone=$(ratio "$(replay) * $(wc -l <all)" "$(wc -l <commands)")
echo "fuzz: $fuzzing s on $(nproc) cores; $(ratio "$(field programs)" "$fuzzing") programs and" \
    "$(ratio "$(field instructions)" "$fuzzing") instructions a second"
echo "its $(wc -l <all) ptxas commands alone: $alone s"
echo "fuzz against ptxas alone: $(ratio "$fuzzing" "$alone")"
