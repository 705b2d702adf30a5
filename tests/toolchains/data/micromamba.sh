#!/bin/sh
# A stand-in micromamba whose channel has five releases of ptxas, and no network. 13.9.1 is listed
# but absent. $STAND_IN_FAULT names what goes wrong.
data=$(dirname "$0")
hash=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef

fail() {
    printf '{"log_history": [{"message": "%s"}], "success": false}\n' "$1"
    exit 1
}

record() {
    printf '{"name": "cuda-nvcc-tools", "version": "%s", "build": "h1_0", "sha256": "%s", ' "$1" $hash
    printf '"url": "file:///channel/linux-64/cuda-nvcc-tools-%s-h1_0.conda"}' "$1"
}

if [ "$STAND_IN_FAULT" = offline ]; then
    fail "Download error (6) Could not resolve hostname"
fi
if [ "$1" = search ]; then
    printf '{"result": {"pkgs": [%s' "$(record 13.9.1)"
    for version in 13.1.0rc1 12.6.85 12.4.131 12.4.99 12.0.76; do
        printf ', %s' "$(record $version)"
    done
    echo ']}}'
    exit
fi

while [ $# -gt 0 ]; do
    case $1 in
    --prefix) prefix=$2 ;;
    --file) list=$2 ;;
    esac
    shift
done
version=$(sed -n 's/.*tools-\(.*\)-h1_0.*/\1/p' "$list")
[ "$version" != 13.9.1 ] || fail "Transfer finalized, status: 404"
grep -q "#$hash" "$list" || fail "File not valid: SHA256 doesn't match expectation"
mkdir -p "$prefix/bin" "$prefix/conda-meta"
record "$version" >"$prefix/conda-meta/tools.json"
printf '#!/bin/sh\nversion=%s max_ptx=8.4\n. "%s/ptxas.sh"\n' "$version" "$data" >"$prefix/bin/ptxas"
chmod +x "$prefix/bin/ptxas"
case $STAND_IN_FAULT in
full) fail "cannot write: No space left on device" ;;
killed) kill -KILL $PPID ;;
broken) printf '#!/bin/sh\nexit 1\n' >"$prefix/bin/ptxas" ;;
slow) sleep 0.3 ;;
esac
