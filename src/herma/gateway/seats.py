"""What keeps conversations apart: each has a caller, a workspace and a guard of its own."""

import hashlib
import logging
import os
from collections.abc import Callable

from msgspec import Struct

from herma.approvals.request import Approver
from herma.backends.sandbox.planning import is_too_broad
from herma.config.files import ensure_private_dir
from herma.config.home import expand_home
from herma.config.loading import Config, load_config
from herma.gateway.trust import Trust, check_is_confined
from herma.guard.api import Guard
from herma.guard.repository import find_root
from herma.model import Caller, Context, HermaError
from herma.policy.places import is_within
from herma.store.audit import Audit


class Seat(Struct, frozen=True):
    """One user in one chat, or one webhook route."""

    platform: str
    chat: str
    user: str
    is_direct: bool = True

    @property
    def key(self) -> str:
        return _digest(self.platform, self.chat, self.user, self.is_direct)

    @property
    def place(self) -> tuple[str, str]:
        return self.platform, self.chat

    def caller(self, context: Context) -> Caller:
        # History and memory are kept by caller, and what is said in private must not come up in a group.
        channel = self.platform if self.is_direct else f"{self.platform}/{_digest(self.chat)[:12]}"
        return Caller(self.user, channel, context)


def check_workspaces(config: Config) -> None:
    root, own = _folders(config)
    for name, folder in (("workspaces", root), ("owner_workspace", own)):
        if folder and is_within(folder, config.home):
            raise HermaError(f"gateway.{name} is inside Herma's home, which no session can reach. Choose another.")
    # A sandbox shows the repository around its workspace, unless that is a whole home.
    if (top := find_root(os.path.join(root, config.profile))) and not is_too_broad(top, config.user_home):
        raise HermaError(
            f"gateway.workspaces is inside the git repository {top}, through which users could read each other's "
            "files. Choose a folder outside it."
        )
    if own and not os.path.isdir(own):
        raise HermaError(f"gateway.owner_workspace, {own}, is not a folder.")
    if own and (is_within(root, own) or is_within(own, root)):
        raise HermaError("gateway.owner_workspace and gateway.workspaces must not lie inside one another.")


def workspace_of(config: Config, seat: Seat, is_owner: bool) -> str:
    root, own = _folders(config)
    if own and is_owner and seat.is_direct:
        return own
    # The model reads this path, so it holds no id.
    folder = os.path.join(root, config.profile, f"{seat.platform}-{_digest(config.profile_dir, seat.key)[:20]}")
    ensure_private_dir(folder)
    return folder


def open_guard(
    started: Config,
    audit: Audit,
    seat: Seat,
    trust: Trust | None = None,
    is_owner: bool = False,
    approver: Approver | None = None,
    on_notice: Callable[[str], object] = lambda _: None,
) -> Guard:
    """Under the settings as they are now, so that a tightened dial holds for the next session."""

    def notify(notice: str) -> None:
        logging.getLogger(__name__).info("%s: %s", seat.platform, notice)
        on_notice(notice)

    config = load_config(workspace_of(started, seat, is_owner), started.profile, started.environ)
    if trust:
        check_is_confined(config, trust)
    guard = Guard(
        config,
        guest=not is_owner,
        approver=approver,
        caller=seat.caller(Context.INTERACTIVE if approver else Context.UNATTENDED),
        on_notice=notify,
    )
    # On one connection writers queue; on hundreds they would sleep and retry.
    guard.gate.session.audit = audit
    return guard


def folder_named(config: Config, path: str) -> str:
    """A relative path starts at the home folder, wherever the gateway was started."""
    return path and os.path.realpath(os.path.join(config.user_home, expand_home(path, config.user_home)))


def _folders(config: Config) -> tuple[str, str]:
    settings = config.settings.gateway
    return folder_named(config, settings.workspaces), folder_named(config, settings.owner_workspace)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
