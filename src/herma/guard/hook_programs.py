"""A shell hook's command, frozen with the scripts that it names, so that what was hashed is what runs."""

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from msgspec import Struct

from herma.config.files import ensure_private_dir, read_bytes
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.guard.programs import agent_can_write, host_environment
from herma.model import HermaError

_INTERPRETER = r"(?:(?:ba|da|z|k|fi)?sh|python|pypy|node|deno|bun|ruby|perl|php|lua|pwsh)[\d.]*"
_SCRIPT_ENDINGS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua", ".awk")
_LARGEST_SCRIPT = 64 << 20
_LONGEST_OUTPUT = 64_000


class Outcome(Struct, frozen=True):
    code: int
    stdout: str
    stderr: str


class HookProgram(Struct, frozen=True):
    argv: tuple[str, ...]
    scripts: dict[int, bytes]
    """By position in `argv`."""

    @classmethod
    def read(cls, config: Config, command: str) -> Self:
        try:
            argv = [expand_home(word, config.user_home) for word in shlex.split(command)]
        except ValueError as error:
            raise HermaError(f"its command cannot be read ({error})") from None
        if not argv or "\0" in command:
            raise HermaError("its command is empty or is not text")
        if "/" not in argv[0]:
            if not (found := shutil.which(argv[0], path=host_environment(config)["PATH"])):
                raise HermaError(f"{argv[0]} is not on PATH")
            argv[0] = found
        scripts, awaits_script = {}, False
        for index, word in enumerate(argv):
            path = os.path.join(config.workspace, word)
            is_interpreter = bool(re.fullmatch(_INTERPRETER, os.path.basename(word)))
            if index == 0:
                argv[0] = path
                # An installed binary may need the files around it, and runs where it is.
                is_script = _has_shebang(path) or (agent_can_write(config, path) and not is_interpreter)
            else:
                is_named_so = word.endswith(_SCRIPT_ENDINGS) and (os.path.exists(path) or " " not in word)
                is_script = is_named_so or _has_shebang(path) or (awaits_script and os.path.isfile(path))
            if is_script:
                if (data := read_bytes(path, _LARGEST_SCRIPT)) is None:
                    raise HermaError(f"{path} does not exist")
                argv[index], scripts[index] = path, data
            elif index == 0 and agent_can_write(config, path):
                raise HermaError(f"the agent could change the interpreter {path}; use one outside the workspace")
            awaits_script = is_interpreter or (awaits_script and not is_script)
        return cls(tuple(argv), scripts)

    @property
    def sha256(self) -> str:
        """With one script, what `sha256sum` prints for it."""
        return hashlib.sha256(b"\0".join(self.scripts.values())).hexdigest()

    def run(self, config: Config, payload: bytes, wait: "Callable[[subprocess.Popen[bytes]], int]") -> Outcome:
        """Runs copies of the scripts, kept where the sandbox cannot see. Nothing that they start outlives the call."""
        ensure_private_dir(config.profile_dir)
        with (
            tempfile.TemporaryDirectory(prefix="hook-", dir=config.profile_dir) as folder,
            open(f"{folder}/in", "w+b") as stdin,
            open(f"{folder}/out", "w+", errors="replace") as stdout,
            open(f"{folder}/err", "w+", errors="replace") as stderr,
        ):
            argv = list(self.argv)
            for index, data in self.scripts.items():
                os.mkdir(f"{folder}/{index}")
                argv[index] = f"{folder}/{index}/{os.path.basename(argv[index])}"
                with open(os.open(argv[index], os.O_WRONLY | os.O_CREAT, 0o700), "wb") as copy:
                    copy.write(data)
            stdin.write(payload)
            stdin.seek(0)
            # In the workspace, an interpreter would load modules that the agent wrote.
            process = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=config.user_home,
                env=host_environment(config),
                start_new_session=True,
            )
            try:
                code = wait(process)
            finally:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            return Outcome(code, stdout.read(_LONGEST_OUTPUT), stderr.read(_LONGEST_OUTPUT))


def _has_shebang(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return file.read(2) == b"#!"
    return False
