"""The one backend behind every venue."""

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from herma.backends.plain import PlainBackend
from herma.backends.protocol import Access, Confinement, Egress, Exit, OnOutput, Stdin, Stream
from herma.backends.remote.mounts import asked_for, protected_versions
from herma.backends.remote.venue import Mount, Venue
from herma.backends.sandbox.layout import CA_BUNDLES, Layout
from herma.backends.state import ShellState, inert
from herma.model import HermaError
from herma.policy.places import is_within

if TYPE_CHECKING:
    from herma.backends.client import RunnerClient
    from herma.backends.remote.link import Link

_QUERY_SECONDS = 20
_MAX_ANSWER = 16 << 20
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CA_BUNDLE = "/var/tmp/.herma-ca.pem"
# apt would switch to a user of its own, which takes capabilities that a container does not have.
_SETTLE_IN = f"""
[ -w /etc/apt/apt.conf.d ] && echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/99herma
[ -z "$AUTHORITY" ] || {{
    cat /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; echo "$AUTHORITY"
}} >{_CA_BUNDLE}
[ -z "$NAME" ] || git config user.name || git config --global user.name "$NAME"
[ -z "$EMAIL" ] || git config user.email || git config --global user.email "$EMAIL"
:"""


class RemoteBackend(PlainBackend):
    """Until `start`, the directory is only what was asked for, and there are no variables."""

    def __init__(self, venue: Venue, egress: Egress | None) -> None:
        self.venue = venue
        self._egress = egress if venue.is_boundary else None
        self._link: Link | None = None
        self._first_environ: dict[str, str] = {}
        self._protected = protected_versions(venue.mounts)
        self._notice = ""
        self.home = ""
        """The far user's, once that is known."""
        self.moved: set[str] = set()
        """Where commands may have moved things of value, which stay of value under their new names."""
        cwd = venue.settings.cwd
        if "\0" in cwd:
            raise HermaError(f"terminal.cwd is {cwd!r}, which is not a path.")
        self._folder = os.path.normpath(cwd if cwd.startswith("~") else os.path.join(venue.workspace, cwd))
        self.forwarded = _forwarded(venue) if venue.is_boundary else {}
        super().__init__(ShellState(self._folder, {}), self._open_link, Confinement(venue.name, venue.is_boundary))
        venue.is_interrupted = self._session.is_interrupted

    @property
    def workspace(self) -> str:
        return self.venue.workspace if self.venue.is_boundary else self._session.state.first_cwd

    def start(self) -> None:
        with self._session:
            self._client()

    def run(self, command: str, on_output: OnOutput, timeout: float, access: Access, stdin: Stdin = None) -> Exit:
        from herma.backends.client import RunnerEnded

        try:
            outcome = super().run(command, on_output, timeout, access, stdin)
        except RunnerEnded:
            with self._session:
                if loss := self._loss():
                    raise HermaError(f"The command may have run in part, and was not tried again. {loss}") from None
            raise
        if notice := self._notice:
            self._notice = ""
            on_output("stderr", f"herma: {notice}\n".encode(errors="replace"))
        return outcome

    def _loss(self) -> str:
        """If the place has ended, makes ready for a new one and says so."""
        if not self.venue.has_ended():
            return ""
        self.venue.close()
        state = self._session.state
        state.cwd = state.first_cwd
        return f"The container has ended, and {self._what_is_gone()}. The next command starts a new one."

    def _what_is_gone(self) -> str:
        spared = ", except in mounted and persistent folders" if self.venue.mounts or self.venue.kept else ""
        return f"its files are gone{spared}"

    def _protect_again(self) -> None:
        """Mounts can only be made as a container starts."""
        now = protected_versions(self.venue.mounts)
        if not (changed := [path for path in now if now[path] != self._protected.get(path)]):
            return
        from herma.filters.visible import visible

        self._runner.close()
        is_the_same = self.venue.remount(asked_for(self.venue.config))
        self._protected = protected_versions(self.venue.mounts)
        if self._link:
            self._notice = (
                f"{visible(changed[0])} changed on the host, so the container was restarted to keep it read-only. "
                f"Background processes have ended{'' if is_the_same else f', and {self._what_is_gone()}'}."
            )

    def _open_link(self) -> "Link":
        from herma.backends.remote.link import Link

        self._link = Link(self.venue, "/" if self.home and not self.venue.is_boundary else self._folder, self._egress)
        return self._link

    def _client(self) -> "RunnerClient":
        from herma.backends.remote.programs import Failed

        self._protect_again()
        link = self._link
        if link and link.has_lost_tunnel:
            self._runner.close()
        try:
            client = self._runner.client()
        except Failed as error:
            if link and (loss := self._loss()):
                raise HermaError(f"Nothing ran. {loss}") from None
            raise HermaError(
                f"Nothing ran, since {self.venue.name} cannot be used: {self.venue.explain(error)}."
            ) from None
        if self._link and self._link is not link:
            try:
                self._settle_in(client, self._link)
            except BaseException:
                self._runner.close()  # So that the next request does it again.
                raise
        return client

    def _settle_in(self, client: "RunnerClient", link: "Link") -> None:
        from herma.backends.remote.link import PROXY_PORT

        authority = self._egress.ca_certificate() if self._egress and link.has_tunnel else None
        if not self.home:
            found = ShellState("/", {})
            found.absorb({}, link.greeting.report)
            environ = {"PATH": _PATH} | {name: value for name, value in found.exports.items() if name != "OLDPWD"}
            self._first_environ = dict(environ)
            environ |= self.forwarded
            if self._egress and link.has_tunnel:
                environ |= {**Layout("", "", PROXY_PORT).proxy_environment(), **self._egress.environment()}
                environ |= dict.fromkeys(CA_BUNDLES, _CA_BUNDLE) if authority else {}
            self._session.state = ShellState(found.cwd, environ)
            self.home = os.path.normpath(os.path.join("/", link.greeting.home or "nonexistent"))
        if self.venue.is_boundary:
            self._query(client, _SETTLE_IN, {"AUTHORITY": (authority or b"").decode(), **self._committer()})

    def _committer(self) -> dict[str, str]:
        """Who git on this machine takes the user for. A mounted repository's settings cannot be written to say so."""
        from herma.backends.remote.programs import Program

        found = {"NAME": "", "EMAIL": ""}
        folders = [each.here for each in self.venue.mounts if each.writable and os.path.exists(f"{each.here}/.git")]
        if folders and not self.mount_of(self.home):
            with contextlib.suppress(HermaError):
                asking = ("-C", folders[0], "config", "--null", "--get-regexp", r"^user\.(name|email)$")
                for setting in Program(self.venue, ["git"]).call(*asking)[0].split("\0")[:-1]:
                    key, _, value = setting.partition("\n")
                    found[key.removeprefix("user.").upper()] = value
        return found

    def query(self, script: str, **variables: str) -> bytes | None:
        """What a script of Herma's own prints there, or None if it fails. Nothing that a command exported steers it."""
        with self._session:
            return self._query(self._client(), script, variables)

    def _query(self, client: "RunnerClient", script: str, variables: Mapping[str, str]) -> bytes | None:
        answer = bytearray()

        def collect(stream: Stream, data: bytes) -> None:
            answer.extend(data if stream == "stdout" else b"")
            if len(answer) > _MAX_ANSWER:
                raise HermaError(f"{self.venue.name} said too much about its files.")

        environ = {**self._first_environ, **variables, "PWD": "/"}
        outcome = self._session.run(client, script, environ, collect, _QUERY_SECONDS, None)[0]
        self.venue.heed_interrupt()
        if outcome.timed_out:
            raise HermaError(f"Nothing ran, since {self.venue.name} did not answer a question about its files.")
        return None if outcome.code else bytes(answer)

    def mount_of(self, path: str) -> Mount | None:
        around = [mount for mount in self.venue.mounts if is_within(path, mount.there)]
        return max(around, key=lambda mount: len(mount.there), default=None)

    def host_path(self, path: str) -> str | None:
        mount = self.mount_of(path)
        return mount.here + path[len(mount.there) :] if mount else None

    def far_paths(self, path: str) -> list[str]:
        """The names under which commands see a path of this machine's, or a part of it."""
        return [
            mount.there + path[len(mount.here) :] if is_within(path, mount.here) else mount.there
            for mount in self.venue.mounts
            if is_within(path, mount.here) or is_within(mount.here, path)
        ]

    def confinement(self) -> Confinement:
        """Starts the place, since only that shows what it enforces."""
        self.start()
        gaps = self.venue.gaps()
        if self._link and self._egress and not self._link.has_tunnel:
            gaps.append("Commands have no network: the way to the egress proxy needs Python, Perl or BusyBox there.")
        if self._link and self._link.greeting.kind == "sh":
            gaps.append("There is no bash, so commands are judged as bash and run by sh.")
        if any(mount.writable for mount in self.venue.mounts):
            gaps.append(
                "In a mounted folder, commands can create a file that this machine would later run, such as .envrc or "
                "the hooks of a new repository. Only those that exist at the start are read-only, and one that this "
                "machine replaces is writable until the next command."
            )
        return Confinement(self.venue.name, self.venue.is_boundary, tuple(gaps))

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.venue.close()


def _forwarded(venue: Venue) -> dict[str, str]:
    """A bound credential enters only as its placeholder."""
    config, forwarded = venue.config, {}
    for name in map(str.strip, venue.settings.docker_forward_env):
        if not (name.isascii() and name.isidentifier()):
            shown = name.partition("=")[0] + "=…" * ("=" in name)
            raise HermaError(f"terminal.docker_forward_env lists names of variables, and {shown!r} is none.")
        if name not in config.settings.network.credentials and (value := config.variable(name)) is not None:
            forwarded[name] = value
    return inert(forwarded)
