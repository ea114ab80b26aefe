"""Reads git's settings files as git does, and knows which settings cannot make it run a program."""

import os
import re
from collections.abc import Callable

from msgspec import Struct

_PIECE = (
    rb"[ \t\r\n]+|[#;][^\n]*"
    rb'|\[(?P<section>[A-Za-z0-9.-]+)(?:[ \t]+"(?P<subsection>(?:[^"\\\n\0]|\\[^\n\0]|(?!))*+)")?\]'
    rb"|(?P<name>[A-Za-z][A-Za-z0-9-]*+)[ \t]*+"
    rb'(?:=(?P<value>(?:[^"\\\n#;\0]|\\\r?\n|\\[ntb"\\]|"(?:[^"\\\n\0]|\\\r?\n|\\[ntb"\\]|(?!))*+"|(?!))*+)(?=[#;\n]|\Z)'
    rb"|(?=\r?\n|\Z))"
)
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"b": b"\b", b'"': b'"', b"\\": b"\\"}
_BOM = b"\xef\xbb\xbf"

# A list of what is harmless, since git and its add-ons keep gaining settings that name programs.
_INERT_SECTIONS = """
    advice author blame checkout color column commit committer extensions feature fetch grep gui index log pack pull
    push rebase rerere status tag user worktree
"""
_INERT_KEYS = """
    core.abbrev core.autocrlf core.bare core.commentchar core.commitgraph core.compression core.eol core.filemode
    core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode core.preloadindex core.quotepath
    core.repositoryformatversion core.safecrlf core.sparsecheckout core.sparsecheckoutcone core.symlinks
    core.untrackedcache core.whitespace branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.description
    branch.*.merge branch.*.rebase branch.*.vscode-merge-base branch.*.gh-merge-base diff.algorithm diff.renames
    diff.colormoved gc.auto gc.autodetach http.postbuffer init.defaultbranch lfs.repositoryformatversion
    maintenance.auto merge.conflictstyle merge.ff merge.renames receive.denycurrentbranch receive.denynonfastforwards
    remote.*.fetch remote.*.gh-resolved remote.*.mirror remote.*.partialclonefilter remote.*.promisor remote.*.prune
    remote.*.push remote.*.tagopt submodule.active submodule.recurse submodule.*.active submodule.*.branch
    submodule.*.ignore submodule.*.shallow submodule.fetchjobs am.threeway apply.whitespace checkout.defaultremote
    core.bigfilethreshold core.fsync core.sharedrepository core.splitindex core.trustctime diff.colormovedws
    diff.context diff.ignoresubmodules diff.indentheuristic diff.mnemonicprefix diff.noprefix diff.renamelimit
    diff.submodule format.pretty format.signoff format.subjectprefix gc.writecommitgraph http.version
    i18n.commitencoding i18n.logoutputencoding merge.autostash merge.log merge.renamelimit merge.renormalize
    merge.stat safe.directory remote.*.prunetags remote.*.skipfetchall stash.showpatch versionsort.suffix
    branch.*.github-pr-base-branch branch.*.github-pr-owner-number branch.*.gk-last-accessed branch.*.gk-last-modified
    branch.*.gk-merge-base branch.*.gk-merge-target remote.*.github-pr-remote remote.*.glab-resolved lfs.*.access
    lfs.*.locksverify maintenance.strategy
"""
_INERT_VALUES = {"submodule.*.update": "checkout merge rebase none", "core.fsmonitor": "false", "core.pager": "cat"}
# The first can add `exec` lines to a rebase. The others would put a file of the host's where commands can read it.
_EXCEPTIONS = ("rebase.instructionformat", "commit.template", "blame.ignorerevsfile")
_PLAIN_ALIAS = (
    r"(?:status|checkout|switch|branch|commit|log|diff|show)(?: (?:-sb?|--(?:short|oneline|graph|all|stat)))*"
)
REMOTE_KEYS = (
    *("remote.*.url", "remote.*.pushurl", "submodule.*.url"),
    *("branch.*.remote", "branch.*.pushremote", "remote.pushdefault"),
)


class Setting(Struct, frozen=True):
    section: str
    subsection: str | None
    name: str
    value: str | None

    @property
    def key(self) -> str:
        """In lower case, with `*` for the subsection."""
        return f"{self.section}{'' if self.subsection is None else '.*'}.{self.name}"

    def render(self) -> bytes:
        header = self.section if self.subsection is None else f"{self.section} {_quote(self.subsection)}"
        value = "" if self.value is None else f" = {_quote(self.value)}"
        return os.fsencode(f"[{header}]\n\t{self.name}{value}\n")


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def parse(text: bytes) -> list[tuple[Setting, slice]] | None:
    """Each setting and where it stands. None if any of the text is not understood."""
    pattern = re.compile(_PIECE)
    settings, section, subsection = [], "", None
    position = len(_BOM) if text.startswith(_BOM) else 0
    while position < len(text):
        if not (piece := pattern.match(text, position)):
            return None
        position = piece.end()
        if piece["section"]:
            section, dot, rest = piece["section"].decode().lower().partition(".")
            quoted = piece["subsection"]
            parts = [rest] * bool(dot) + ([] if quoted is None else [os.fsdecode(_unescape_subsection(quoted))])
            subsection = ".".join(parts) if parts else None
        elif piece["name"]:
            value = None if piece["value"] is None else os.fsdecode(_unquote(piece["value"].strip(b" \t\r")))
            settings.append((Setting(section, subsection, piece["name"].decode().lower(), value), slice(*piece.span())))
    return settings


def _unescape_subsection(text: bytes) -> bytes:
    return re.sub(rb"\\(.)", rb"\1", text) if b"\\" in text else text


def _unquote(value: bytes) -> bytes:
    if b"\\" not in value:
        return value.replace(b'"', b"")
    return re.sub(rb'(?s)"|\\(\r\n|.)', lambda found: _ESCAPES.get(found[1], b""), value)


def settings_in(text: bytes) -> list[Setting]:
    return [setting for setting, _ in parse(text) or ()]


def cleaned(text: bytes, before: bytes, is_harmless: Callable[[Setting], bool]) -> tuple[bytes, list[str]] | None:
    """`text` without the settings that are neither harmless nor in `before`, and their keys. None as for `parse`."""
    if (parsed := parse(text)) is None:
        return None
    known = dict.fromkeys(settings_in(before))
    refused = [(new, span) for new, span in parsed if new not in known and not is_harmless(new)]
    rest = bytearray(text)
    for _, span in reversed(refused):
        del rest[span]
    keys = sorted({setting.key for setting, _ in refused})
    # What the user had set under the same keys was overwritten, and comes back.
    now = {setting for setting, _ in parsed}
    rest += b"\n" + b"".join(setting.render() for setting in known if setting.key in keys and setting not in now)
    return bytes(rest).rstrip() + b"\n", keys


def names_a_path(setting: Setting) -> bool:
    """Of more settings, of hooks, or of a repository on this machine."""
    value = (setting.value or "").removeprefix("file://")
    if setting.key in REMOTE_KEYS:
        return bool(value) and ":" not in value.partition("/")[0]
    return bool(value) and setting.key in ("include.path", "includeif.*.path", "core.hookspath")


def is_inert(setting: Setting) -> bool:
    key, value = setting.key, setting.value or ""
    if key in REMOTE_KEYS:
        # `NAME::address` and an unknown scheme both start a helper program.
        scheme, has_scheme, _ = value.partition("://")
        helper = "::" in scheme.partition("[")[0] or (
            has_scheme and scheme not in ("https", "http", "ssh", "git", "file")
        )
        return not helper and not value.startswith("-")
    if key in _INERT_VALUES:
        return value in _INERT_VALUES[key].split()
    if setting.section == "alias" and setting.subsection is None:
        return re.fullmatch(_PLAIN_ALIAS, value) is not None
    return key not in _EXCEPTIONS and (key in _INERT_KEYS.split() or setting.section in _INERT_SECTIONS.split())
