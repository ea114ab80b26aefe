"""Where Herma's home is, and which profile in it is meant. This works however broken the settings are."""

import os
from collections.abc import Mapping
from typing import Self

from msgspec import Struct

from herma.config.files import decode_text, read_bytes
from herma.model import HermaError

DEFAULT_PROFILE = "default"
CONFIG_FILE = "config.yaml"
ENV_FILE = ".env"
RESTORING = "backups/restoring"


class Home(Struct, frozen=True):
    path: str
    user_home: str
    requested: str = ""
    """The value of HERMA_PROFILE."""

    @classmethod
    def find(cls, environ: Mapping[str, str] | None = None) -> Self:
        environ = os.environ if environ is None else environ
        user_home = os.path.realpath(environ.get("HOME") or os.path.expanduser("~"))
        path = os.path.abspath(expand_home(environ.get("HERMA_HOME", "").strip() or "~/.herma", user_home))
        if os.path.islink(path) and not os.path.exists(path):
            raise HermaError(f"Herma's home, {path}, is a link to nothing. Repair or remove it.")
        return cls(os.path.realpath(path), user_home, environ.get("HERMA_PROFILE", "").strip())

    @property
    def active_file(self) -> str:
        return os.path.join(self.path, "active_profile")

    def saved_choice(self) -> str:
        data = read_bytes(self.active_file)
        if data is None:
            return DEFAULT_PROFILE
        try:
            return profile_name(decode_text(self.active_file, data))
        except HermaError:
            raise HermaError(f"{self.active_file} does not name a profile. Run `herma profile use NAME`.") from None

    def folder(self, name: str) -> str:
        name = profile_name(name)
        return self.path if name == DEFAULT_PROFILE else os.path.join(self.path, "profiles", name)

    def choose(self, profile: str | None = None) -> tuple[str, str]:
        """The name and folder of the profile given, else of HERMA_PROFILE, else of the saved choice."""
        if os.path.lexists(f"{self.path}/{RESTORING}"):  # half a home could pass for one with looser settings
            raise HermaError(f"A restore of {self.path} has not finished. `herma restore` finishes it.")
        name = profile_name(profile if profile is not None else self.requested or self.saved_choice())
        folder = self.folder(name)
        if name != DEFAULT_PROFILE and not os.path.isdir(folder):
            raise HermaError(
                f"There is no profile {name!r} in {self.path}. "
                f"See `herma profile list`, or run `herma profile create {name}`."
            )
        return name, os.path.realpath(folder)


def profile_name(text: str) -> str:
    name = text.strip().lower()
    letters = name.replace("-", "").replace("_", "")
    if not (text.isascii() and letters.isalnum() and name[0].isalnum() and len(name) <= 64):
        raise HermaError(
            f"{text[:80]!r} cannot name a profile. Use up to 64 letters, digits, '-' and '_', "
            "starting with a letter or digit."
        )
    return name


def local_user() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def expand_home(path: str, user_home: str) -> str:
    return user_home + path[1:] if path == "~" or path.startswith("~/") else path
