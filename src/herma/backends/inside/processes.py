"""Starts processes, and finds and signals them through /proc. Where there is none, nothing is found."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Iterable
else:
    import _signal as signal

SIGKILL = 9


class Process:
    __slots__ = ("parent", "pid", "session", "threads")

    def __init__(self, pid: int, fields: list[bytes]) -> None:
        self.pid = pid
        self.parent, self.session, self.threads = int(fields[1]), int(fields[3]), int(fields[17])


def read_proc(path: str) -> bytes:
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def descendants(root: int) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        if name.isdigit() and (line := read_proc(f"{name}/stat")):
            process = Process(int(name), line.rpartition(b")")[2].split())
            children.setdefault(process.parent, []).append(process)
    found = children.pop(root, [])
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return found


def is_childless(pid: int) -> bool:
    """False when it cannot be told."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
            return not file.read(1)
    except OSError:
        return False


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def signal_session(leader: int, number: int) -> None:
    """Reaches the leader's group, and the groups that programs such as `timeout` split off from it."""
    send(-leader, number)
    for process in descendants(os.getpid()):
        try:
            if process.session == leader and os.getpgid(process.pid) != leader:
                os.kill(process.pid, number)
        except OSError:
            continue


def reap() -> dict[int, int]:
    """The exit codes, as a shell gives them, of the children that have ended."""
    ended = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(child[1])
            ended[child[0]] = code if code >= 0 else 128 - code
    except ChildProcessError:
        pass
    return ended


def start_session(
    program: str, argv: list[str], environ: dict[bytes, bytes], places: dict[int, int], signals: "Iterable[int]" = ()
) -> int:
    """Starts a program in a session of its own, with descriptors in their `places` and `signals` at their defaults."""
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, place) for place, descriptor in places.items()]
    try:
        return os.posix_spawn(
            program, argv, environ, file_actions=actions, setsid=True, setsigmask=(), setsigdef=signals
        )
    except NotImplementedError:
        pass  # Builds for old C libraries, such as conda's, can only do it the slow way.
    os.stat(program)
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for place, descriptor in places.items():
            os.dup2(descriptor, place)
            os.set_inheritable(place, True)
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.execve(program, argv, environ)
    finally:
        os._exit(127)
