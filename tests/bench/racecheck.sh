#!/bin/bash
# The plaquette with every check: how it grows with the lattice and, where there is a GPU, its time
# against compute-sanitizer's racecheck. Needs `ninja tests/bench-checks`.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
checks=$(dirname "$diffkern")/tests/bench-checks

for jobs in 1 "$(nproc)"; do
    read -r small _ < <("$checks" -j "$jobs" lattice_plaq)
    read -r large buffers peak < <("$checks" -j "$jobs" -D L=16 lattice_plaq)
    echo "-j $jobs: $small s; at 16 times the volume $large s, $(ratio "$large" "$small") times" \
        "(at most 20), and $((peak >> 20)) MB (at most $((8 * buffers + 100000000 >> 20)))"
done

if ! command -v compute-sanitizer >/dev/null; then
    echo "skipped the comparison: there is no compute-sanitizer"
    exit
fi
nvcc -arch=native -O3 -DL=8 -DVOLUME=4096 -I"$root/kernels/include" \
    -I"$root/kernels/lattice_plaq" "$root/tests/bench/plaquette_main.cu" -o plaq
best_of_three() {
    for _ in 1 2 3; do
        seconds "$@" && echo
    done | sort -n | sed -n 1p
}
baseline=$(best_of_three compute-sanitizer --tool racecheck ./plaq)
echo "racecheck: $baseline s; the program alone: $(best_of_three ./plaq) s"
echo "the emulation: $small s, ratio $(ratio "$small" "$baseline") (at most 0.1)"
# Like racecheck's, this command finds the kernel compiled. It also runs the reference and
# derives error bounds. With --arch it leaves the GPU alone.
whole=$(best_of_three "$diffkern" run lattice_plaq --frontend nvrtc --opt 3 --bounds off \
    --on emu --arch sm_90 --ptxas none)
echo "the whole command: $whole s, ratio $(ratio "$whole" "$baseline")"
