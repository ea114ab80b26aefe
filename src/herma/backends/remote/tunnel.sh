# The far end of tunnel.py for a place without Python. It follows frames.sh. A shell cannot listen, so Perl, which
# every Debian and Ubuntu has, or BusyBox's nc starts $connection on each one that arrives.
# Herma sets $shell, $port, $may_listen_widely and $frames, the text of frames.sh.
make_dir
in_perl='
my $door = IO::Socket::INET->new(LocalAddr => "127.0.0.1:" . shift, Listen => 512, ReuseAddr => 1) or die;
$SIG{CHLD} = "IGNORE";
while (1) {
    my $guest = $door->accept or next;
    next if fork // 1;
    $SIG{CHLD} = "DEFAULT";
    open(STDIN, "<&", $guest) && open(STDOUT, ">&", $guest) && exec @ARGV;
    exit;
}'
set --
if perl -MIO::Socket::INET -e 1 2>/dev/null; then
    set -- perl -MIO::Socket::INET -e "$in_perl" "$port"
else
    case $(nc --help 2>&1) in
    *BusyBox*-lk*) set -- nc -lk -s 127.0.0.1 -p "$port" -e ;;
    *BusyBox*-ll*) [ -z "$may_listen_widely" ] || set -- nc -ll -p "$port" -e ;;
    esac
fi
trap 'kill $listener 2>/dev/null; rm -rf "$dir"' EXIT
[ $# -gt 0 ] && command -v setsid >/dev/null || { send none; exit; }

# Whoever has taken the line out of descriptor 5 may write a frame to 6.
mkfifo "$dir/turn" && exec 5<>"$dir/turn" 6>&1 && echo >&5 || exit
connection='
emit() { read -r _ <&5; "$@" >&6; echo >&5; }
own=$dir/$$
mkfifo "$own.sizes" "$own.acks" && exec 7<>"$own.sizes" 8<>"$own.acks" 9<&0 || exit
emit send o$$
while dd bs=65536 count=1 <&9 >"$own.up"; emit send_file d$$ "$own.up"; [ -s "$own.up" ]; do read -r _ <&8; done &
while read -r size <&7 && [ "$size" -gt 0 ] && cat "$own.down"; do emit send a$$; done
# Until it is dead, the sender could still take the turn, and would never give it back.
read -r _ <&5; kill -9 $!; wait $!; send x$$ >&6; echo >&5
rm -f "$own".*
kill -9 0
'
printf '%s\n' "exec 2>/dev/null; dir=$dir" "$frames" "$connection" >"$dir/connection"
"$@" setsid "$shell" "$dir/connection" </dev/null >/dev/null 2>&1 &
listener=$!
until grep -qsi ":$(printf %04x "$port") [0:]* 0A" /proc/net/tcp /proc/net/tcp6; do
    kill -0 $listener 2>/dev/null || { send none; exit; }
    sleep 0.01
done
send ready

while read -r kind left; do
    own=$dir/${kind#?} size=$left
    if [ ! -p "$own.sizes" ]; then
        take_rest /dev/null
    elif [ "$kind" != "${kind#a}" ]; then
        echo 1<>"$own.acks"
    else
        [ "$size" -eq 0 ] || take_rest "$own.down"
        echo "$size" 1<>"$own.sizes"
    fi
done
for own in "$dir"/*.sizes; do echo 0 1<>"$own"; done
