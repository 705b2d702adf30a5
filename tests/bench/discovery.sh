#!/bin/bash
# `toolchain list` and `run --dry-run` against `clang --version`, with this machine's toolchains.
# Needs hyperfine and strace.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

echo "$(($("$diffkern" toolchain list | wc -l) - 1)) toolchains"
for arguments in 'toolchain list' 'run lattice_plaq --dry-run'; do
    read -ra words <<<"$arguments"
    "$diffkern" "${words[@]}" >/dev/null
    strace -f -qq -e trace=execve -o started "$diffkern" "${words[@]}" >/dev/null
    echo "other programs started by $arguments: $(grep execve started | grep -cvF "\"$diffkern\"" || true)"
done
hyperfine --shell=none --warmup 3 --runs 40 "${CLANG:-clang} --version" "'$diffkern' toolchain list" \
    "'$diffkern' run lattice_plaq --dry-run"
