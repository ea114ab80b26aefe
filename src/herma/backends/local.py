"""Commands run on this machine, with all of the user's rights."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from herma.backends.plain import PlainBackend
from herma.backends.protocol import Confinement
from herma.backends.state import first_state
from herma.config.loading import Config

if TYPE_CHECKING:
    from herma.backends.channel import Channel


def open_local_channel(environ: Mapping[str, str]) -> "Channel":
    from herma.backends.channel import ProcessChannel, find_shell

    return ProcessChannel(["unconfined"], {"shell": find_shell(os.get_exec_path(environ))})


class LocalBackend(PlainBackend):
    def __init__(self, config: Config, environ: Mapping[str, str]) -> None:
        super().__init__(
            first_state(config, environ), lambda: open_local_channel(environ), Confinement("local", confined=False)
        )

    def host_path(self, path: str) -> str | None:
        return path
