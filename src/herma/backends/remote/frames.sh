# The frames of inside/wire.py, for bash and for BusyBox's sh. A variable cannot hold NUL, so data goes through files.
LC_ALL=C
# Up to here `read` is quicker than starting wc and cat. BusyBox reads one byte at a time.
if [ -n "${BASH-}" ]; then longest_text=20000; else longest_text=1024; fi

# Sets $dir. Commands fill and empty /tmp far more often than /dev/shm.
make_dir() {
    for dir in /dev/shm /tmp; do
        dir=$(mktemp -d "$dir/.herma.XXXXXXXX" 2>/dev/null) && break
    done || { echo "it has no temp folder that can be written" >&2; exit 1; }
}

no_room() { echo "it could not write to $dir, which may be full" >&2; exit 1; }

send() { printf '%s %d\n%s' "$1" "${#2}" "$2"; }

# Leaves the file's size in $sent.
send_file() {
    if IFS= read -r -d '' -n "$longest_text" text <"$2"; then
        sent=$(($(wc -c <"$2")))
        printf '%s %d\n' "$1" "$sent"
        cat "$2"
    else
        sent=${#text}
        send "$1" "$text"
    fi
}

# Saves what is $left of this frame, and not a byte more.
take_rest() {
    if [ "$left" -gt 0 ]; then dd bs="$left" count=1 iflag=fullblock 2>/dev/null; fi >"$1" || no_room
    left=0
}
