"""Another machine, through the user's own ssh client and its configuration. It is no boundary."""

import os
from collections.abc import Mapping

from herma.backends.channel import Channel
from herma.backends.remote.programs import Program, ProgramChannel
from herma.backends.remote.venue import Venue
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.model import HermaError

# These win over the user's configuration: the far side is known, and is lent nothing of this machine's.
_OPTIONS = """
    BatchMode=yes StrictHostKeyChecking=yes NoHostAuthenticationForLocalhost=no ForwardAgent=no ForwardX11=no
    ClearAllForwardings=yes Tunnel=no PermitLocalCommand=no RemoteCommand=none ControlMaster=no ControlPath=none
    ConnectTimeout=20 ServerAliveInterval=15 ServerAliveCountMax=3
"""


class Ssh(Venue):
    is_boundary = False
    workspace = "~"

    def __init__(self, config: Config, environ: Mapping[str, str], owner: str) -> None:
        super().__init__(config, environ, owner)
        host, user, port = self.settings.ssh_host.strip(), self.settings.ssh_user.strip(), self.settings.ssh_port
        if not host:
            raise HermaError("The ssh backend needs a host: herma config set terminal.ssh_host NAME")
        for key, value in (("ssh_host", host), ("ssh_user", user)):
            if value.startswith("-") or not all(char.isalnum() or char in "._-:@%" for char in value):
                raise HermaError(f"terminal.{key} is {value!r}, which is not a name.")
        self._destination = f"{user}@{host}" if user else host
        self.name = f"ssh {self._destination}" + (f":{port}" if port else "")

    def open_shells(self, count: int) -> list[Channel]:
        ssh = Program(self, ["ssh"], ("SSH_AUTH_SOCK",))
        arguments = ["-T", "-k", *(f"-o{option}" for option in _OPTIONS.split())]
        arguments += ["-p", str(self.settings.ssh_port)] if self.settings.ssh_port else []
        for option, key in (("-i", "ssh_key"), ("-F", "ssh_config")):
            if named := getattr(self.settings, key).strip():
                path = os.path.join(self.config.user_home, expand_home(named, self.config.user_home))
                if not os.path.isfile(path):
                    raise HermaError(f"terminal.{key} is {named!r}, but {path!r} is not a file.")
                arguments += [option, path]
        return [ProgramChannel(ssh, [*arguments, "--", self._destination, "exec sh"]) for _ in range(count)]

    def explain(self, failure: Exception) -> str:
        advice = {
            "Host key verification failed": "Connect once with ssh yourself, and check the key that it shows",
            "Permission denied": "Nothing prompts, so the key must be in your agent or have no passphrase",
        }
        return ". ".join([str(failure), *(text for cause, text in advice.items() if cause in str(failure))])

    def gaps(self) -> list[str]:
        return [
            "Commands have all of the remote user's rights, and nothing that they change can be undone.",
            "Their connections do not pass the egress policy, and can reach that machine's cloud metadata address.",
        ]
