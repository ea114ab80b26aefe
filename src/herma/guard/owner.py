"""Where one user's memory and skills are kept, apart from everyone else's."""

import hashlib
import os

from herma.config.home import local_user
from herma.guard.session import Session

# On any other channel a user's name is whatever a platform says, and could equal this machine's log-in.
_LOCAL_CHANNELS = frozenset({"library", "cli"})


def own_folder(session: Session) -> str:
    """The profile's folder for the person at this machine, and one under `users/` for anyone else."""
    caller, profile_dir = session.caller, session.config.profile_dir
    if caller.channel in _LOCAL_CHANNELS and caller.user == local_user():
        return profile_dir
    return os.path.join(
        profile_dir, "users", hashlib.sha256(ascii((caller.channel, caller.user)).encode()).hexdigest()[:32]
    )
