#!/bin/bash
# `fuzz --target ptxas`, against its own ptxas commands under xargs -P. Arguments go to fuzz, and
# default to --time 20. The commands include those that narrow, reduce and confirm failures.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
(($#)) || set -- --time 20
fuzz() {
    "$diffkern" fuzz --target ptxas --json "$@" >result.json || (($? == 1))
}
field() {
    python3 -c 'import json; run = json.load(open("result.json")); print(run["'"$1"'"])'
}

"$diffkern" toolchain list >/dev/null # so that the tools are probed before the clock starts
fuzzing=$(DIFFKERN_TRACE=$scratch/trace seconds fuzz "$@")
cat output
grep '^[^ ]*ptxas ' trace | sed 's|$| >/dev/null 2>\&1 \|\| true|' >commands
alone=$(seconds xargs -a commands -d '\n' -P "$(nproc)" -n 1 sh -c)
echo "fuzz: $fuzzing s on $(nproc) cores; $(ratio "$(field programs)" "$fuzzing") programs and" \
    "$(ratio "$(field instructions)" "$fuzzing") instructions a second"
echo "its $(wc -l <commands) ptxas commands alone: $alone s"
echo "fuzz against ptxas alone: $(ratio "$fuzzing" "$alone")"
