#!/bin/sh
# Copies the licences and notices of every crate in the binary into a folder, for those who pass the binary on:
#   packaging/licences.sh FOLDER
set -eu
out=${1:?name the folder to fill}
cd "$(dirname "$0")/.."
mkdir -p "$out"
cp LICENSE-* "$out/"
crates=$(cargo tree --locked --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l} {r}')
echo "$crates" | sed 1d | sort -u >"$out/THIRD-PARTY"
while read -r name version _; do
    set -- "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version#v}"
    mkdir -p "$out/$name-${version#v}"
    (cd "$1" && find . -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'copyright*' -o -iname 'notice*' \
        -o -iname 'patents*' -o -ipath './licen[cs]es/*' \) ! -name '*.rs' -print0 | tar --null -cf - -T -) |
        tar -xf - -C "$out/$name-${version#v}"
    # Some crates ship no text, and name their licence and authors only here.
    [ -n "$(ls "$out/$name-${version#v}")" ] || cp "$1/Cargo.toml" "$out/$name-${version#v}/"
done <"$out/THIRD-PARTY"
