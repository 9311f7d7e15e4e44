# Sourced: serves the binary named by LOOKALIKE_BIN with these options until the script ends, and sets $url.
# Its log is $scratch/log.
serve() {
    scratch=$(mktemp -d)
    "${LOOKALIKE_BIN:?name the binary to check}" serve tests/pictures/fixtures --label-from-folder \
        --data "$scratch/data" --listen 127.0.0.1:0 "$@" 2>"$scratch/log" &
    server=$!
    trap 'kill $server; wait $server; rm -r "$scratch"' EXIT
    until grep -q ' imported ' "$scratch/log"; do
        kill -0 $server || { cat "$scratch/log"; exit 1; }
        sleep 0.1
    done
    url=$(grep -om1 'http://[0-9.:]*' "$scratch/log")
}
