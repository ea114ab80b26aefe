"""Where Herma was installed from, and by what. The name is not ours on any index, so it never stands alone."""

import os
import site
import sys
from importlib.metadata import Distribution
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from herma.model import HermaError

NAME = "herma"


class _Vcs(Struct):
    vcs: str
    requested_revision: str = ""


class _Folder(Struct):
    editable: bool = False


class Origin(Struct):
    """`direct_url.json`, which installers write for whatever does not come from an index."""

    url: str
    subdirectory: str = ""
    vcs_info: _Vcs | None = None
    dir_info: _Folder | None = None

    @property
    def path(self) -> str:
        """Empty unless it is on this machine."""
        parts = urlsplit(self.url)
        return unquote(parts.path) if parts.scheme == "file" else ""

    @property
    def source(self) -> str:
        """As a requirement spells it."""
        source = self.url
        if vcs := self.vcs_info:
            # Older pips reject a repository's URL that has no host.
            source = f"file://localhost{urlsplit(source).path}" if self.path else source
            source = f"{vcs.vcs}+{source}" + f"@{vcs.requested_revision}" * bool(vcs.requested_revision)
        return source + f"#subdirectory={self.subdirectory}" * bool(self.subdirectory)


def origin_of(installed: Distribution) -> Origin | None:
    if (recorded := installed.read_text("direct_url.json")) is None:
        return None
    try:
        origin = msgspec.json.decode(recorded, type=Origin)
        scheme = urlsplit(origin.url).scheme
    except (msgspec.DecodeError, ValueError) as error:
        raise HermaError(f"Herma's direct_url.json is damaged ({error}). Reinstall it from its source.") from None
    if not scheme or origin.url.split() != [origin.url]:
        raise HermaError("Herma's direct_url.json holds no URL. Reinstall it from its source.")
    return origin


def installer_of(installed: Distribution) -> str:
    if os.path.isfile(os.path.join(sys.prefix, "pipx_metadata.json")):
        return "pipx"
    return (installed.read_text("INSTALLER") or "").strip().lower()


def folder_of(installed: Distribution) -> str:
    return os.path.normpath(str(installed.locate_file("")))


def install_command(installed: Distribution, extras: list[str], *options: str) -> list[str]:
    """Runs the same installer on the same source. `URL` stands for a source that was not recorded."""
    origin, with_extras = origin_of(installed), f"[{','.join(extras)}]" if extras else ""
    if origin and origin.dir_info and origin.dir_info.editable:
        target = ["--editable", os.path.normpath(os.path.join("/", origin.path, origin.subdirectory)) + with_extras]
    else:
        target = [f"{NAME}{with_extras} @ {origin.source if origin else 'URL'}"]
    installer = installer_of(installed)
    if installer == "uv":
        return ["uv", "pip", "install", "--python", sys.executable, *options, *target]
    if installer == "pipx":
        return ["pipx", "runpip", os.path.basename(sys.prefix), "install", *options, *target]
    user = ["--user"] if folder_of(installed) == site.getusersitepackages() else []
    return [sys.executable, "-P", "-m", "pip", "install", *user, *options, *target]
