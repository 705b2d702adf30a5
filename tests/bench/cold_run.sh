#!/bin/bash
# A cold `run lattice_plaq` with no GPU, against its own compiler commands under xargs -P. Only LLVM
# front ends take part, because NVRTC has no command to replay. Needs GNU time.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
export CUDA_VISIBLE_DEVICES=
run=("$diffkern" run lattice_plaq --frontend llvm --on emu)

DIFFKERN_TRACE=$scratch/trace "${run[@]}" >/dev/null 2>&1
# The trace lacks the one command that builds the reference.
echo "${CC:-cc} -O2 -fPIC -shared -ffp-contract=off -frounding-math -fwrapv -DL=8 -o reference.so" \
    "-I${root@Q}/kernels/include ${root@Q}/reference/scalar/lattice_plaq.c -lm" >commands
grep -v '^#' trace | sort -u >>commands
compilers=$(seconds xargs -a commands -d '\n' -P "$(nproc)" -n 1 sh -c)
echo "$(wc -l <commands) compiler commands: $compilers s"

rm -rf cache diffkern.db*
cold=$(seconds "${run[@]}")
warm=$(DIFFKERN_TRACE=$scratch/warm-trace seconds "${run[@]}")
# A warm run is the emulator plus the fixed costs, which a run of the smallest lattice bounds.
"${run[@]}" -D L=4 >/dev/null 2>&1
fixed=$(seconds "${run[@]}" -D L=4)
echo "cold: $cold s; warm: $warm s; fixed costs at most $fixed s"
echo "outside the emulator, against the compilers: $(ratio "$cold - $warm + $fixed" "$compilers")"
echo "compilers started by the warm run: $(grep -cs . warm-trace || echo 0)"

"$diffkern" run lattice_plaq --on emu >/dev/null 2>&1
/usr/bin/time -o peak -f %M "$diffkern" run lattice_plaq --on emu >/dev/null 2>&1
echo "peak memory of a warm run under every front end: $(($(cat peak) / 1024)) MB"
