#!/usr/bin/env bash
# archive.sh BUILD_FOLDER TO_FOLDER: packs all that `meson install` installs into an archive that works
# wherever it is unpacked, and prints its path. `./bootstrap archive` calls it.
set -euo pipefail

build=$(realpath "$1")
name=$("$build/diffkern" --version | tr ' ' -)-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

"${MESON:-meson}" install -C "$build" --no-rebuild --quiet --destdir "$stage/root" >&2
program=$(find "$stage/root" -type f -path '*/bin/diffkern')
mv "${program%/bin/diffkern}" "$stage/$name"
strip "$stage/$name/bin/diffkern"
tar -C "$stage" --sort=name --owner=0 --group=0 --mode=u+w,go=rX -czf "$2/$name.tar.gz" "$name"
echo "$2/$name.tar.gz"
