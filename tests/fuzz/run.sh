#!/bin/bash
# run.sh [SECONDS [TARGET...]]: fuzzes the targets in turn under ASan and UBSan, by default all for
# ten minutes each. The corpus and any input that fails stay in build-fuzz/TARGET. Needs clang.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build-fuzz
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(ls "$root/tests/fuzz/seeds")

[[ -f $build/build.ninja ]] || CC=${CC:-clang-22} meson setup "$build" "$root" -Doptimization=1 \
    -Db_sanitize=address,undefined -Db_lundef=false -Dtests=enabled \
    -Dc_args='-gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
ninja -C "$build" tests/fuzzer diffkern

# A stated size may be far larger than the data, and the code copes when it cannot have that much.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=2000
export G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1

# Mutation seldom invents an opcode, so each row of the instruction table starts with a module.
seed_with_probes() {
    "$build/diffkern" conform --print --every 100 | awk '
        /^\/\/ probe/ { close(file); file = "corpus/probe" ++count; printf "%s", head >file }
        count { print >file; next }
        { head = head $0 "\n" }'
}

for target in "${targets[@]}"; do
    mkdir -p "$build/$target/corpus"
    cd "$build/$target"
    [[ $target != ptx ]] || seed_with_probes
    XDG_CACHE_HOME=$PWD/cache DIFFKERN_FUZZ_TARGET=$target "$build/tests/fuzzer" \
        -max_total_time="$seconds" -timeout=60 -max_len=8192 -rss_limit_mb=4000 \
        corpus "$root/tests/fuzz/seeds/$target"
done
