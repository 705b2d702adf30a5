#!/bin/bash
# 48 GPU cells of lattice_plaq from a cold cache, against 48 nvcc executables that are built and run
# 16 at a time. Needs a GPU, nvcc and NVRTC. The argument is the version of nvcc's own ptxas.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
ptxas=${1:-$(nvcc --version | sed -n 's/.*release \([0-9.]*\),.*/\1/p')}

for opt in "-Xcicc -O0" "-O3"; do
    for bounds in -DDK_BOUNDS -UDK_BOUNDS; do
        for fp in --fmad=true --fmad=false --use_fast_math; do
            for level in 0 1 2 3; do
                echo "$opt $bounds $fp -Xptxas -O$level"
            done
        done
    done
done >flags
build_and_run() {
    nvcc -arch=native -DL=8 -DVOLUME=4096 -I"$root/kernels/include" -I"$root/kernels/lattice_plaq" \
        "$@" "$root/tests/bench/plaquette_main.cu" -o "plaq-$$" && "./plaq-$$"
}
export -f build_and_run
baseline=$(seconds xargs -a flags -P 16 -L 1 bash -c 'build_and_run "$@"' _)
echo "nvcc: $baseline s"

for _ in 1 2 3; do
    rm -rf cache diffkern.db*
    ours=$(seconds "$diffkern" run lattice_plaq --frontend nvrtc --fp default,strict,fast \
        --ptxas "$ptxas" --ptxas-opt 0,1,2,3 --on gpu --json)
    echo "diffkern: $ours s for $(grep -c '"verdict": "pass"' output) passing cells," \
        "ratio $(ratio "$ours" "$baseline")"
done
