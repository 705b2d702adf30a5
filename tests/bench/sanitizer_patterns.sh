#!/bin/bash
# What compute-sanitizer's racecheck says of the synchronisation patterns, which the `races` tests
# give to the emulator. Needs a GPU and nvcc. The argument, if any, is where to keep its log.
log=$(realpath "${1:-/dev/null}")
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# A wait has a limit, because a racy kernel may never see its flag.
echo '#define WAIT_UNTIL(c) for (int tries = 0; !(c) && tries < 20000; tries++)' >limit.h
nvcc -arch=native -cubin --keep -include limit.h "$root/tests/reference/data/synchronisation.cu"
nvcc -arch=native "$root/tests/bench/patterns_main.cu" -o patterns
mapfile -t names < <(sed -n 's/.*\.entry \(\w*\).*/\1/p' synchronisation.ptx | sort)
compute-sanitizer --tool racecheck --print-limit 0 ./patterns synchronisation*.cubin "${names[@]}" |
    tee "$log" >output
grep -q '^all ran' output

declare -A reported=([racy]=0 [correct]=0) total=([racy]=0 [correct]=0)
for name in "${names[@]}"; do
    kind=${name%%_*}
    ((++total[$kind]))
    if grep -qE "^=========.* at $name\b" output; then
        ((++reported[$kind]))
        [[ $kind == racy ]] || echo "accused: $name"
    else
        [[ $kind == correct ]] || echo "missed: $name"
    fi
done
for kind in racy correct; do
    echo "racecheck reports ${reported[$kind]} of ${total[$kind]} $kind patterns"
done
