"""What `Guard` needs of a place where commands run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from herma.model import HermaError

if TYPE_CHECKING:
    from socket import socket

    from herma.backends.sandbox.shims import ShimCall

Stream = Literal["stdout", "stderr"]
OnOutput = Callable[[Stream, bytes], None]
Stdin = bytes | int | None
"""A command's standard input: these bytes, whatever this descriptor yields, or nothing."""

TIMED_OUT_CODE = 124
INTERRUPTED_CODE = 130


class GivenUp(HermaError):
    """`Backend.interrupt` came while the backend was starting, or was being asked about its files."""


class Egress(Protocol):
    """The way out of a sandbox. It takes over each connection and closes it. Each call has a thread and may block."""

    def handle(self, connection: "socket") -> None:
        """Serves one connection to the proxy port, in HTTP or SOCKS5."""

    def forward(self, connection: "socket", host: str, port: int) -> None:
        """Joins one connection to an opened port of the host's loopback."""

    def environment(self) -> Mapping[str, str]:
        """Placeholders for the bound credentials. `Backend.environ` calls this, so it must be cheap."""

    def ca_certificate(self) -> bytes | None:
        """In PEM, the authority that signs for hosts with bound credentials."""


class HostTools(Protocol):
    """Programs that one confined command may have run on the host."""

    @property
    def names(self) -> Collection[str]: ...

    def run(self, call: "ShimCall") -> int | Sequence[str]:
        """The exit code, or the command line for the sandbox to run instead, such as the call's own."""


class Access(Struct, frozen=True):
    """How one command's confinement differs from the session's. Backends that confine nothing ignore it."""

    network: bool = True
    """False takes away the egress proxy, and with it the bound credentials."""
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    """One that is missing is made: a folder if it ends in `/`, else a file. To remove or rename, open the parent."""
    host: bool = False
    """Run outside the sandbox altogether."""
    host_tools: HostTools | None = None
    only_reads: bool = False
    """Spares it the search of the whole workspace for repositories."""
    time_left: Callable[[], float] | None = None
    """Asked when the time-out has passed. The command gets that many more seconds, and then it is asked again."""


SESSION_ACCESS = Access()


class Exit(Struct, frozen=True):
    code: int
    timed_out: bool = False
    interrupted: bool = False


class Confinement(Struct, frozen=True):
    mechanism: str
    confined: bool
    gaps: tuple[str, ...] = ()
    """What the plan asks for and this mechanism cannot enforce."""


class Bounds(Protocol):
    """Which resolved paths a command can use without `Access` opening them."""

    def can_read(self, path: str) -> bool: ...

    def can_write(self, path: str) -> bool: ...


class Backend(Protocol):
    """One session's shell. It starts on first use; its working directory and exports carry over."""

    @property
    def cwd(self) -> str: ...

    @property
    def environ(self) -> Mapping[str, str]:
        """Exactly what the next command will start with."""

    def environ_for(self, access: Access) -> Mapping[str, str]:
        """The same for a command with this access. One that runs on the host gets no confined command's exports."""

    @property
    def plan(self) -> Bounds | None:
        """None where no path is out of bounds. Starts nothing."""

    def host_path(self, path: str) -> str | None:
        """Where the host sees the file that commands know as `path`, or None if it cannot. Starts nothing."""

    def confinement(self) -> Confinement: ...

    def run(self, command: str, on_output: OnOutput, timeout: float, access: Access, stdin: Stdin = None) -> Exit:
        """Raises HermaError, saying whether the command may have started, when it cannot be seen through."""

    def read_file(self, path: str, max_bytes: int, access: Access = SESSION_ACCESS) -> bytes:
        """A whole regular file, by a path without links. FileNotFoundError if missing, HermaError if too large."""

    def write_file(self, path: str, data: bytes, access: Access = SESSION_ACCESS) -> None:
        """Replaces a file atomically, by a path without links. Keeps its mode and makes missing folders."""

    def open_port(self, port: int) -> None:
        """Lets commands reach this port of the host's loopback, for the rest of the session."""

    def interrupt(self) -> None:
        """Ends the running command as Ctrl-C would. Safe from any thread."""

    def close(self) -> None: ...
