"""The user's settings, moved to a scratch folder that takes every trace with it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from herma.backends.removal import remove_tree
from herma.backends.sandbox.layout import Layout
from herma.config.keys import with_setting
from herma.config.loading import Config

# These name files by their place in the real workspace or profile, and nothing on a stage depends on them.
_LEFT_BEHIND = {"terminal.cwd": ".", "security.website_blocklist": ()}


def changed(config: Config, values: dict[str, object]) -> Config:
    settings = config.settings
    for key, value in values.items():
        settings = with_setting(settings, key, value)
    return replace(config, settings=settings)


@contextmanager
def staged(config: Config) -> Iterator[Config]:
    """The workspace is an empty folder, and audit rows, grants and checkpoints go beside it.

    It lies in the home folder where it can, so that a setting which opens the home folder opens its surroundings too.
    """
    try:
        root = tempfile.mkdtemp(prefix="herma-scratch-", dir=config.user_home)
    except OSError:
        root = os.path.realpath(tempfile.mkdtemp(prefix="herma-scratch-"))
    own = f"{root}/herma"
    stage = replace(changed(config, dict(_LEFT_BEHIND)), workspace=f"{root}/project", home=own, profile_dir=own)
    caches = os.path.dirname(cache := Layout.choose(stage).cache)
    new_folders = [folder for folder in (caches, os.path.dirname(caches)) if not os.path.lexists(folder)]
    try:
        os.mkdir(stage.workspace)
        yield stage
    finally:
        remove_tree(root)
        remove_tree(cache)
        for folder in new_folders:
            with suppress(OSError):
                os.rmdir(folder)
