"""Makes a suggested command act on the profile that it was suggested for."""

import re
from contextlib import suppress

from herma.config.home import Home
from herma.config.loading import Config
from herma.model import HermaError

# A backup is of every profile, and `-p` would tie another agent's hook to this one.
_COMMAND = r"(?:^|(?<=`)|(?<=: ))herma (?!-p |backup|restore|protect)"


def for_profile(advice: str, config: Config) -> str:
    """Pasted without `-p`, a command would change the active profile instead."""
    with suppress(HermaError):
        if Home.find().choose()[0] == config.profile:
            return advice
    return re.sub(_COMMAND, f"herma -p {config.profile} ", advice)
