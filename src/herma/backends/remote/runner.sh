# The runner of inside/wire.py for a place without Python. It follows frames.sh; Herma sets $shell.
# Descriptors: 3 never has anything to read, and marks this session's processes; 4 brings the command's exit code;
# 6 and 7 are its output, and 5 the spool of a flood on 6; 8 is its input, and 9 tells when a piece of that has been taken.
make_dir
setsid=$(command -v setsid)

# BusyBox cannot run the script that Herma sends, which is written for bash.
plain_script='trap '\''{ pwd -P; printf "\0"; export -p; printf "\0"; } >&199'\'' EXIT; eval "$(cat <&198)"'

field() {
    value=
    [ "$left" -eq 0 ] || IFS= read -r -d '' -n "$left" value || exit
    left=$((left - ${#value} - (${#value} < left)))
}

# Sends a signal to every process in these sessions, and so to the groups that `timeout` and the like split off.
signal_sessions() {
    for leader in $2; do kill -"$1" "-$leader"; done
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        set -- "$1" "$2" "${line%% *}" ${line##*) }
        case " $2 " in *" $7 "*) [ "$6" = "$7" ] || kill -"$1" "$3" ;; esac
    done
} 2>/dev/null

become_command() {
    own=${BASHPID-}
    [ -n "$own" ] || read -r own _ </proc/self/stat
    echo "$own"
    [ -z "$has_input" ] || exec < <(exec cat "$dir/in" 2>/dev/null)
    exec >"$dir/out" 2>"$dir/err" 197<&3 198<"$dir/command" 199>>"$dir/state" 3<&-
    # From here on any variable may be the command's. Values never stand on a command line, where `ps` shows them.
    set -- "$@" -- ${setsid:+"$setsid"} "$shell"
    if [ -n "${BASH-}" ]; then set -- "$@" --norc --noprofile -c "$script" bash; else set -- "$@" -c "$plain_script" sh; fi
    unset PATH OLDPWD
    while [ "$1" != -- ]; do
        { command export "$1"; } 2>/dev/null
        shift
    done
    shift
    exec "$@"
}

start() {
    field; cwd=$value
    field; has_input=$value
    field; script=$value
    [ -p "$dir/out" ] && [ -p "$dir/err" ] || { mkdir -p -m 700 "$dir" && mkfifo "$dir/out" "$dir/err"; } || exit
    field; printf %s "$value" >"$dir/command" || no_room
    set --
    while [ "$left" -gt 0 ]; do field; set -- "$@" "$value"; done
    if ! cd -P -- "$cwd" 2>/dev/null || [ "$PWD" != "$cwd" ]; then
        send missing "It has been moved or removed"
        return
    fi
    : >"$dir/state"
    [ -z "$has_input" ] || { rm -f "$dir/in" && mkfifo "$dir/in"; } || exit
    # Not with `&`, which would make the command ignore SIGINT.
    exec 4< <(exec </dev/null 2>/dev/null; [ -n "$setsid" ] || set -m; (become_command "$@"); echo ".$?")
    cd /
    read -r pid <&4 || exit
    exec 6<"$dir/out" 7<"$dir/err"
    [ -z "$has_input" ] || { exec 8>"$dir/in"; send more; }
    follow
    finish
}

take_byte() { IFS= read -r -d '' -n 1 byte; }
put_byte() { if [ -n "$byte" ]; then printf %s "$byte"; else printf '\0'; fi; }

# Sends what the pipe holds now. Fails at its end.
pump() {
    sent=0
    read -t 0 || return 0
    take_byte || return
    [ -d "$dir" ] || mkdir -m 700 "$dir"
    { put_byte && if read -t 0; then dd bs=131072 count=1; fi; } 2>/dev/null >"$dir/chunk" || no_room
    send_file "$1" "$dir/chunk"
    idle=0
}

# A piece costs three processes, and a pipe holds only 64 KB. So in a flood one dd moves the next 4 MB to a file, which
# is sent in the pipe's place. That dd is never killed, since it may be holding what it has read.
start_spool() {
    [ -e /proc/self/stat ] && command -v stat >/dev/null && : >"$dir/spool" || return 0
    exec 5<"$dir/spool"
    dd bs=16384 count=256 <&6 >>"$dir/spool" 2>/dev/null 4<&- 7<&- 8>&- 9<&- &
    spooler=$! spooled=0
}

pump_spool() {
    state=
    { read -r _ _ state _ <"/proc/$spooler/stat"; } 2>/dev/null
    while take_byte <&5; do
        size=$(($(stat -Lc %s /proc/self/fd/5) - spooled))
        size=$((size < 1048576 ? size : 1048576)) idle=0
        spooled=$((spooled + size))
        printf 'stdout %d\n' "$size"
        put_byte
        [ "$size" -eq 1 ] || dd bs=$((size - 1)) count=1 <&5 2>/dev/null
    done
    case $state in
    '' | Z | X) wait "$spooler" || no_room; spooler= idle=0 ;;
    R | D) rounds=$((rounds + 1)) ;; # Only while it sleeps is all that was printed in the file, so `finish` waits.
    esac
}

pump_both() {
    if [ -n "$spooler" ]; then
        pump_spool
    elif [ -n "$out" ]; then
        pump stdout <&6 || out=
        [ "$sent" -lt 4096 ] || read -t 0 <&4 || start_spool
    fi
    [ -z "$err" ] || pump stderr <&7 || err=
}

# A shell can wait for one descriptor only, so it waits for the exit and looks at the others in between.
follow() {
    out=open err=open spooler= feeding= signalled= idle=0 rounds=0
    until read -t 0 <&4; do
        idle=$((idle + 1))
        pump_both
        if read -t 0; then answer; fi
        if [ -n "$feeding" ] && read -t 0 <&9; then
            feeding= idle=0
            if read -r _ <&9; then send more; fi
        fi
        if [ $idle -gt 25 ]; then read -r -n 1 -t 0.02 _ <&4; elif [ $idle -gt 0 ]; then read -r -n 1 -t 0.002 _ <&4; fi
    done
    read -r code <&4 || { echo "it was killed" >&2; exit 1; }
    code=${code#.}
}

finish() {
    # Output may trail its shell, and a command that was signalled may be tidying up.
    rounds=${signalled:-8}
    while pump_both; pump_both; [ -n "$out$err" ] && [ $((rounds -= 1)) -gt 0 ]; do read -r -t 0.004 _ <&3; done
    [ -z "$signalled" ] || signal_sessions 9 "$pid"
    exec 4<&- 8>&- 9<&-
    if [ -n "$out$err" ]; then
        # What a background process prints from now on is read and dropped, so that it lives on.
        cat <&6 >/dev/null 2>&1 7<&- &
        cat <&7 >/dev/null 2>&1 6<&- &
        rm -f "$dir/out" "$dir/err" "$dir/spool"
    fi
    exec 5<&- 6<&- 7<&-
    pid= has_input=
    if { IFS= read -r -d '' -n 8192 cwd && IFS= read -r -d '' -n 1000000 exports; } 2>/dev/null <"$dir/state"; then
        printf 'exit %d\n%s\0%s\0%s\0' $((${#code} + ${#cwd} + ${#exports} + 3)) "$code" "$cwd" "$exports"
    else
        send exit "$code"
    fi
}

refuse() { send "${2:-error}" "$1"; exit; }

# Enters the folder of $path one step at a time, so that no link is followed, and leaves the last part in $name.
approach() {
    case $path/ in [!/]* | *//* | */./* | */../*) refuse "not the resolved path of a file" ;; esac
    rest=${path#/} reached=
    cd /
    while name=./${rest%%/*}; [ "$name" != "./$rest" ]; do
        rest=${rest#*/} reached=$reached${name#.}
        [ ! -L "$name" ] || refuse "a link has appeared in the path"
        [ -e "$name" ] || [ -n "$1" ] || refuse "" missing
        { [ -e "$name" ] || mkdir "$name"; } && cd -P "$name" || refuse "$reached is no folder that can be entered"
        [ "$PWD" = "$reached" ] || refuse "a link has appeared in the path"
    done
    [ ! -L "$name" ] || refuse "a link has appeared in the path"
    [ ! -d "$name" ] || refuse "it is a folder"
    [ -f "$name" ] || [ ! -e "$name" ] || refuse "it is not a regular file"
}

read_file() {
    approach
    [ -e "$name" ] || refuse "" missing
    head -c $(($1 + 1)) "$name" >"$dir/data" || refuse "it cannot be read"
    [ $(($(wc -c <"$dir/data"))) -le "$1" ] || refuse "it is larger than $1 bytes"
    send_file done "$dir/data"
}

write_file() {
    approach make
    draft=./.herma-${dir##*.}
    if [ -e "$name" ]; then
        [ -w "$name" ] || refuse "it is read-only"
        cp -p "$name" "$draft"
    fi && cat "$dir/data" >"$draft" && mv -f "$draft" "$name" && send done && return
    rm -f "$draft"
    refuse "it cannot be written there"
}

answer() {
    read -r kind left || exit
    [ -d "$dir" ] || mkdir -m 700 "$dir"
    case $kind in
    run) start ;;
    signal)
        field
        [ -z "$pid" ] || { signalled=125; signal_sessions "$value" "$pid"; }
        ;;
    input)
        size=$left
        take_rest "$dir/piece"
        if [ -z "$has_input" ] || [ "$size" -eq 0 ]; then
            exec 8>&-
        else
            exec 9< <(exec 2>/dev/null </dev/null; cat "$dir/piece" >&8 && echo)
            feeding=1
        fi
        ;;
    read) field; path=$value; field; (read_file "$value") 2>/dev/null; : >"$dir/data" ;;
    write) field; path=$value; take_rest "$dir/data"; (write_file) 2>/dev/null; : >"$dir/data" ;;
    *) exit 1 ;;
    esac
}

end_all() {
    sessions=
    for process in /proc/[0-9]*; do
        [ "$process/fd/197" -ef "/proc/$$/fd/3" ] && read -r line <"$process/stat" || continue
        set -- ${line##*) }
        kill -9 "${process#/proc/}"
        [ -z "$setsid" ] || sessions="$sessions $4"
    done 2>/dev/null
    [ -z "$sessions" ] || signal_sessions 9 "$sessions"
}

mkfifo "$dir/never" && exec 3<>"$dir/never" || exit
trap : HUP TERM PIPE
(
    pid= has_input=
    trap '[ -z "$pid" ] || signal_sessions 9 "$pid"' EXIT
    send ready
    while :; do answer; done
)
end_all
rm -rf "$dir"
