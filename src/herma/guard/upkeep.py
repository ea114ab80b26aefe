"""Has the retention settings applied once a day, by a process of its own, so that no command waits for it."""

import os
import sys
import time
from contextlib import suppress

from herma.config.files import ensure_private_dir
from herma.config.loading import Config
from herma.model import HermaError

_DAY = 24 * 3600


def prune_when_due(config: Config) -> None:
    kept = config.settings.retention
    has_limits = kept.sessions_days or kept.audit_days
    folders = ((kept.logs_days, f"{config.profile_dir}/logs"), (kept.caches_days, f"{config.user_home}/.cache/herma"))
    if config.lock or not (has_limits or any(days and os.path.isdir(folder) for days, folder in folders)):
        return
    stamp = f"{config.profile_dir}/cache/pruned"
    with suppress(OSError, HermaError):
        is_first = not os.path.exists(stamp)
        if is_first or abs(time.time() - os.stat(stamp).st_mtime) > _DAY:
            ensure_private_dir(os.path.dirname(stamp))
            os.close(os.open(stamp, os.O_WRONLY | os.O_CREAT, 0o600))
            os.utime(stamp)
            if has_limits or not is_first:
                _start(config)


def _start(config: Config) -> None:
    import subprocess

    argv = [sys.executable, "-P", "-c", "from herma.cli import main; main()", "-p", config.profile, "prune"]
    quiet = subprocess.DEVNULL
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "herma-prune", *argv],
        env={"HOME": config.user_home, "HERMA_HOME": config.home},
        cwd="/",
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )
