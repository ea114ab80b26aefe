"""Reads a skill out of a git repository. Nothing is checked out, so no hook, filter, link or submodule can act."""

import os
import posixpath
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING

from herma.guard.programs import host_environment
from herma.guard.skills.bundle import Bundle, File, check_size, choose_folder, is_litter, is_manifest
from herma.guard.web import tell_narrow_fix
from herma.model import Action, ActionKind, HermaError
from herma.policy.rules import deception

if TYPE_CHECKING:
    from herma.guard.api import Guard

_SECONDS = 180
# Git reads only its own names for the certificates that the user trusts.
_CERTIFICATES = {"GIT_SSL_CAINFO": "SSL_CERT_FILE", "GIT_SSL_CAPATH": "SSL_CERT_DIR"}


def fetch_skill(guard: "Guard", url: str, folder: str = "", ref: str = "") -> tuple[Bundle, str]:
    """The skill, and the folder of the repository that it was found in."""
    settings = {"core.hooksPath": os.devnull, "transfer.fsckObjects": "true", "http.proxyAuthMethod": "basic"}
    findings = []
    if not (is_local := url.startswith("file://")):
        vetted = guard.gate.session.urls.check_url(url)
        findings = [*vetted.decision.findings, *deception.in_address(url)]
        tell_narrow_fix(guard.gate, vetted)
    with guard.gate.effect(Action(ActionKind.FETCH, url), findings), tempfile.TemporaryDirectory() as scratch:
        if not is_local:
            listener, password = socket.create_server(("127.0.0.1", 0)), os.urandom(16).hex()
            settings["http.proxy"] = f"http://herma:{password}@127.0.0.1:{listener.getsockname()[1]}"
            guard.serve_proxy(listener, password, asks=False)
        environ = {
            "PATH": host_environment(guard.config)["PATH"],
            "HOME": scratch,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "file" if is_local else "http:https",
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for own_name, usual_name in _CERTIFICATES.items():
            if path := guard.config.variable(own_name) or guard.config.variable(usual_name):
                environ[own_name] = path
        for index, (key, value) in enumerate(settings.items()):
            environ |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        git = _Git(scratch, environ)
        # Unlike a clone, a fetch can name a commit.
        git.run("init", "--quiet", "--bare", "--template=")
        try:
            git.run("fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD")
        except HermaError as error:
            # A server of plain files cannot leave history out.
            if "dumb http" not in str(error):
                raise
            git.run("fetch", "--quiet", "--", url, ref or "HEAD")
        return _read(git, folder)


class _Git:
    def __init__(self, folder: str, environ: dict[str, str]) -> None:
        self._folder, self._environ = folder, environ

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                ["git", *args], -1, None, pipe, pipe, pipe, cwd=self._folder, env=self._environ, start_new_session=True
            )
        except FileNotFoundError:
            raise HermaError("Installing from a URL needs git, which is not on PATH.") from None
        with process:
            try:
                output, errors = process.communicate(stdin, _SECONDS)
            except BaseException as error:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise HermaError(f"git did not finish within {_SECONDS} s.") from None
                raise
        if process.returncode:
            raise HermaError(f"git {args[0]} failed: {' '.join(errors.decode(errors='replace').split())[-400:]}")
        return output


def _read(git: _Git, wanted_folder: str) -> tuple[Bundle, str]:
    rows = [os.fsdecode(row).partition("\t") for row in git.run("ls-tree", "-rlz", "FETCH_HEAD").split(b"\0") if row]
    blobs = {path: fields.split() for fields, _, path in rows if fields.split()[1] == "blob" and not is_litter(path)}
    skills = [posixpath.dirname(path) for path in blobs if is_manifest(posixpath.basename(path))]
    folder = choose_folder(skills, wanted_folder, "The repository")
    prefix = posixpath.join(folder, "")
    wanted = {path.removeprefix(prefix): fields for path, fields in blobs.items() if path.startswith(prefix)}
    check_size(len(wanted), sum(int(fields[3]) for fields in wanted.values()))
    output = git.run("cat-file", "--batch", stdin="".join(f"{fields[2]}\n" for fields in wanted.values()).encode())
    files, end = [], -1
    for path, (mode, _, _, size) in wanted.items():
        start = output.index(b"\n", end + 1) + 1
        files.append((path, File(output[start : (end := start + int(size))], mode == "100755", mode == "120000")))
    return Bundle.of(files), folder
