#!/bin/bash
# What `fuzz --target ptxas` yields: it runs the repro folder of every finding, and counts the
# different causes. Arguments go to fuzz, and default to --time 300. $KEEP names a folder that gets
# the JSON, the database and the repro folders.
keep=${KEEP:+$(realpath "$KEEP")}
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
(($#)) || set -- --time 300
[[ -z $keep ]] || { mkdir -p "$keep" && cd "$keep"; }

"$diffkern" fuzz --target ptxas --json "$@" >result.json || (($? == 1))
# Only ptxas gets a time limit, so that a slow start of the GPU is never taken for its hang.
printf '#!/bin/sh\nexec timeout 6 %q "$@"\n' "${PTXAS:-${CUDA_HOME:-/usr/local/cuda}/bin/ptxas}" >ptxas
chmod +x ptxas
export PTXAS=$PWD/ptxas
# shellcheck disable=SC2016 # the inner shell expands these
python3 -c 'import json; [print(f["id"]) for f in json.load(open("result.json"))["findings"]]' |
    xargs -r -P "$(nproc)" -n 1 sh -c \
        '"$diffkern" repro "$0" -o "bug$0" >/dev/null && "bug$0/run.sh" >"bug$0.txt" 2>&1
         echo "status $?" >>"bug$0.txt"'
python3 "$root/tests/bench/fuzz_causes.py"
