#!/bin/bash
# Times every command on a small input and on one ten times larger, beside a baseline.
#
#     tests/bench/all.sh [GROUP...]
#
# The groups are builds, kernels, length, reduce, data, fuzz, conform, tools and history. A time is the CPU
# time of a command and its children, and the best of $REPEATS (3) unless it is over two seconds; memory
# is the peak of the largest process. The table goes to standard output, and each result to standard
# error as it comes. The exit status is 1 if a time or a peak grows more than 12 times.
#
# It needs no GPU. It needs GNU time, sqlite3, ptxas, nvdisasm, a clang ($FRONTEND, the newest), an
# LLVM before 19 ($WRONG, llvm@14), and `ninja -C build tests/bench-history`.
#
# Commands are in single quotes, because `measure` expands them.
# shellcheck disable=SC2016
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
export LC_ALL=C CUDA_VISIBLE_DEVICES=
readonly growth_limit=12
# Any failure becomes status 1, because xargs stops at ptxas's 255.
readonly replay='xargs -r -a compilers -d "\n" -P "$(nproc)" -n 1 sh -c "eval \"\$0\" || exit 1"'

# Prints "SECONDS KILOBYTES" for a command. $3 runs before each try, and $2 lists the statuses it may give.
measure() {
    local command=$1 expected=$2 reset=$3 status TIMEFORMAT='%3U %3S'
    : >tries
    for _ in $(seq "${REPEATS:-3}"); do
        eval "$reset"
        status=0
        { eval "time command time -q -o peak -f %M $command >output 2>errors"; } 2>cpu || status=$?
        if [[ ,$expected, != *,$status,* ]]; then
            echo "$command: expected status $expected, found $status" >&2
            tail output errors >&2
            return 1
        fi
        echo "$(<cpu) $(<peak)" >>tries
        awk '{ exit $1 + $2 > 2 }' cpu || break
    done
    awk '{ print $1 + $2, $3 }' tries | sort -g | head -n 1
}

# row TITLE STATUS ARGUMENTS BASELINE_TITLE BASELINE [RESET]
# A baseline that is the same as the last row's is not timed again.
row() {
    local own
    own=$(measure "\"\$diffkern\" $3" "$2" "${6:-}")
    add_row "$1" "$own" "$4" "$5"
}

# add_row TITLE COST BASELINE_TITLE BASELINE [BASELINE_STATUS]
add_row() {
    [ "$4" = "$baseline" ] || baseline_cost=$(measure "$4" "${5:-0}" '')
    baseline=$4
    echo "$1|$size|$3|${2// /|}|${baseline_cost% *}" | tee -a "$scratch/rows" >&2
}

# A row against the compiler commands that it starts on an empty cache.
row_against_compilers() {
    local own reset=": >trace; rm -rf \"\$XDG_CACHE_HOME\"/diffkern/builds; ${4:-}"
    own=$(DIFFKERN_TRACE=$PWD/trace measure "\"\$diffkern\" $3" "$2" "$reset")
    sed '/^#/d' trace | sort -u >compilers
    baseline=
    add_row "$1" "$own" 'its compiler commands' "$replay" 0,123 # a reducer's and a fuzzer's may fail
}

row_against_dump() {
    row "$1" "$2" "$3" 'sqlite3 .dump' "sqlite3 ${database:-diffkern.db} .dump" "${4:-}"
}

# For a command that writes a database.
row_against_copy() {
    row "$1" "$2" "$3" 'sqlite3 .dump, and loading that' \
        "sh -c 'rm -f copy.db; sqlite3 diffkern.db .dump | sqlite3 copy.db'" "$4"
}

quietly() {
    "$diffkern" "$@" >output 2>&1 || [ $? = 1 ] || { tail output >&2 && return 1; }
}

newest() {
    "$diffkern" toolchain list | awk -v family="$1@" \
        'index($1, family) == 1 && !/no clang/ { name = $1 } END { print name }'
}

# Each stores a byte, and every tenth stores the wrong one.
write_kernels() {
    seq -f 'k/%g' "$1" | xargs mkdir -p
    for i in $(seq "$1"); do
        printf A >"k/$i/expected.bin"
        cat >"k/$i/kernel.ptx" <<PTX
.version 7.0
.target sm_80
.address_size 64
.visible .entry k$i(.param .u64 in, .param .u64 out) {
    .reg .u64 %rd1;
    ld.param.u64 %rd1, [out];
    st.u8 [%rd1], $((i % 10 ? 65 : 66));
    ret;
}
PTX
        cat >"k/$i/kernel.yaml" <<YAML
name: k$i
source: kernel.ptx
entry: k$i
launch: {grid: 1, block: 1}
args:
  - {name: in, type: u8, count: 16}
  - {name: out, type: u8, count: 1, role: out, expect: expected.bin}
YAML
    done
}

group_builds() {
    local count=$((20 * scale)) matrix
    size="$count kernels"
    write_kernels "$count"
    matrix="k/* --on emu --seeds 8 --ptxas $(newest ptxas) --ptxas-opt 3"
    row_against_compilers 'run, cold' 1 "run $matrix" 'rm -f diffkern.db*'
    row 'run, warm' 1 "run $matrix" 'its compiler commands' "$replay" 'rm -f diffkern.db*'
    row_against_compilers pack 0 "pack $matrix -o k.dkb"
    row 'run BUNDLE' 1 'run k.dkb --db bundle.db' "pack's compiler commands" "$replay" 'rm -f bundle.db*'
}

group_kernels() {
    local count=$((100 * scale)) matrix='k/* --on emu --seeds 8 --ptxas none'
    size="$count kernels"
    write_kernels "$count"
    eval "quietly run $matrix" # the evidence of findings needs ptxas, once
    row_against_copy 'run, no builds' 1 "run $matrix" 'rm -f diffkern.db*'
    row 'run --dry-run' 0 "run $matrix --dry-run" 'cat of the manifests' 'cat k/*/*'
    for shard in 1 2 3 4; do
        eval "quietly run $matrix --shard $shard/4 --db shard-$shard.db"
    done
    row_against_copy merge 1 'merge shard-?.db --db merged.db' 'rm -f merged.db*'
    mkdir bin
    printf '#!/bin/sh\necho 1\n' >bin/sbatch
    chmod +x bin/sbatch
    PATH=$PWD/bin:$PATH row 'submit, to a stand-in sbatch' 0 "submit $matrix" 'cat of the manifests' 'cat k/*/*'
    row_against_dump 'list --cells' 0 'list --cells'
    row_against_dump 'list --cells --json' 0 'list --cells --json'
    row_against_dump 'report -o' 0 'report -o site'
    row_against_dump 'report --junit --markdown' 0 'report --junit run.xml --markdown run.md'
    row_against_dump compare 0 'compare diffkern.db merged.db'
    row_against_dump 'triage, every finding' 0 "triage $(seq -s ' ' $((count / 10)))" 'rm -f diffkern-triage.ini'
}

# The rotate that LLVM gets wrong before release 19, among other statements. They neither add nor
# multiply, because LLVM 22's strength reduction takes more than linear time in those.
write_long_kernel() {
    local body='unsigned n = in[32 + t], y = n;' parameters='const unsigned long long *in, unsigned long long *out'
    for i in $(seq "$1"); do
        body+=$'\n'"y ^= y >> $((i % 13 + 3)) ^ (t | $((2 * i + 1))u);"
    done
    body+=$'\nout[32 + t] = y;\nout[t] = in[t] << (n & 63) | in[t] >> (-n & 63);\n'
    echo "extern \"C\" __global__ void k($parameters) { unsigned t = threadIdx.x; $body }" >long.cu
    echo "void reference($parameters) { for (unsigned t = 0; t < 32; t++) { $body } }" >long.c
    cat >long.yaml <<YAML
source: long.cu
reference: long.c
entry: k
launch: {grid: 1, block: 32}
args:
  - {name: in, type: u64, count: 64}
  - {name: out, type: u64, count: 64, role: out}
YAML
}

group_length() {
    local count=$((100 * scale)) wrong=${WRONG:-llvm@14} right=${FRONTEND:-$(newest llvm)}
    size="$count lines"
    write_long_kernel "$count"
    row new 0 'new long.cu -o new/ --force' 'cat of the source' 'cat long.cu'
    row_against_compilers run 1 "run long.yaml --frontend $wrong,$right --bounds off --on emu --ptxas none" \
        'rm -f diffkern.db*'
    "$diffkern" show 1 --ptx >failing.ptx
    "$diffkern" show --ptx --cell "$("$diffkern" list --cells | awk '$NF == "pass" { id = $1 } END { print id }')" >passing.ptx
    row diff 0 'diff 1' 'diff of the PTX' "sh -c '! diff passing.ptx failing.ptx'"
    row_against_dump 'diff --sass' 0 'diff 1 --sass'
    row_against_dump show 0 'show 1'
    row_against_dump 'report -o' 0 'report -o site'
    row_against_compilers bisect 0 'bisect 1'
    row_against_compilers repro 0 'repro 1 -o bug' 'rm -rf bug'
}

group_reduce() {
    size="$((10 * scale)) lines"
    write_long_kernel $((10 * scale))
    quietly run long.yaml --frontend "${WRONG:-llvm@14},${FRONTEND:-$(newest llvm)}" --bounds off --on emu --ptxas none
    cp diffkern.db unreduced.db
    row_against_compilers reduce 0 'reduce 1 -o reduced' 'cp unreduced.db diffkern.db; rm -rf reduced'
}

group_data() {
    local matrix
    matrix="--frontend ${FRONTEND:-$(newest llvm)} --opt 3 --bounds off --on emu --ptxas none"
    size="$((40 * scale * 400)) elements"
    row_against_compilers 'run stencil' 0 "run stencil -D width=400 -D height=$((40 * scale)) $matrix"
    row_against_compilers 'pack stencil' 0 "pack stencil -D width=400 -D height=$((40 * scale)) $matrix -o s.dkb"
    size="$((4 * scale)) seeds"
    row_against_compilers 'run lattice_plaq' 0 "run lattice_plaq -D L=4 --seeds $((4 * scale)) $matrix"
}

group_fuzz() {
    size="$((4 * scale)) programs"
    row_against_compilers 'fuzz --target frontend' 0,1 \
        "fuzz --target frontend --frontend ${FRONTEND:-$(newest llvm)} --count $((4 * scale))"
}

group_conform() {
    size="1 in $((20 / scale)) opcodes"
    row 'conform --recorded' 0,1 "conform --recorded --every $((20 / scale))" \
        'printing its probes' "\"\$diffkern\" conform --print --every $((20 / scale))"
}

group_tools() {
    local count=$((5 * scale))
    size="$count assemblers"
    for i in $(seq "$count"); do
        mkdir -p "tools/$i/bin"
        printf '#!/bin/sh\nversion=12.4.%d max_ptx=8.4\n. %q\n' "$i" \
            "$root/tests/toolchains/data/ptxas.sh" >"tools/$i/bin/ptxas"
        chmod +x "tools/$i/bin/ptxas"
    done
    local -x DIFFKERN_TOOLCHAINS STAND_IN_STARTS=/dev/null
    DIFFKERN_TOOLCHAINS=$(printf '%s:' "$PWD"/tools/*)
    local versions="sh -c 'for tool in tools/*/bin/ptxas; do \$tool --version; done'"
    row 'toolchain list, cold' 0 'toolchain list' '--version of each' "$versions" 'rm -rf "$XDG_CACHE_HOME"'
    row 'toolchain list, warm' 0 'toolchain list' '--version of each' "$versions"
    row doctor 2 doctor '--version of each' "$versions"
}

group_history() {
    local database=../nights/tenth.db
    ((scale == 1)) || database=../nights/year.db
    [ -d ../nights ] || "${BENCH_HISTORY:-$root/build/tests/bench-history}" ../nights
    size="$(sqlite3 "$database" 'SELECT count(*) FROM runs') nights"
    for command in list 'list --all' 'list --runs' 'show 90' 'diff 90' 'compare 30 latest' 'triage 90' 'report -o site'; do
        row_against_dump "$command" 0 "$command --db $database"
    done
    row_against_dump gc 0 'gc --db trimmed.db' "cp $database trimmed.db"
}

# The rows of each group come small first, and then large in the same order.
print_rows() {
    awk -F '|' -v limit="$growth_limit" '
        { rows[NR] = $0 }
        END {
            for (i = 1; i <= NR / 2; i++) {
                split(rows[i], small)
                split(rows[i + NR / 2], large)
                time = large[4] / small[4]
                memory = large[5] / small[5]
                is_over = time > limit || memory > limit
                missed += is_over
                printf "| `%s` | %s, %s | %.3f, %.3f | %.1f× | %.0f, %.0f | %.1f× | %s | %.3f, %.3f | %.2f× |%s\n",
                    small[1], small[2] + 0 == 1 ? small[2] : small[2] + 0, large[2], small[4], large[4], time,
                    small[5] / 1000, large[5] / 1000, memory, small[3], small[6], large[6],
                    large[4] / large[6], is_over ? " MISSED" : ""
            }
            exit missed > 0
        }' "$scratch/rows"
}

(($#)) || set -- builds kernels length reduce data fuzz conform tools history
for group; do
    declare -F "group_$group" >/dev/null || { echo "all.sh: there is no group '$group'" >&2 && exit 2; }
done
quietly toolchain list # so that no row pays for the first probes
echo '| Command | Sizes | CPU, s | Growth | Peak, MB | Growth | Baseline | CPU, s | Large against baseline |'
echo '|---|---|---|---|---|---|---|---|---|'
status=0
for group; do
    : >"$scratch/rows"
    for scale in 1 10; do
        mkdir "$scratch/$group-$scale"
        cd "$scratch/$group-$scale"
        baseline=
        "group_$group"
    done
    print_rows || status=1
done
((status == 0))
