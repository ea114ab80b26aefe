"""Makes text safe to show: nothing in it can drive a terminal or hide from the reader."""

import re

from herma.filters.unicode import CONTROLS, INVISIBLES, Use, code_point, is_emoji, is_plain, unseen_runs

# Each part is bounded, so that a sequence which never ends cannot swallow the output or fill memory.
_SEQUENCE = (
    r"(?:\x1b\[|\x9b)(?P<parameters>[0-?]{0,128}[ -/]{0,8})(?P<command>[@-~])?"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,4096}"
    r"|\x1b[ -/]{0,8}(?P<final>[0-~])?"
    r"|\r{1,64}(?P<newline>\n)?"
    rf"|(?P<control>[{CONTROLS}\x0c])"
)
_CONCEAL = "8"


def visible(text: str) -> str:
    """Spells out control and invisible characters, except newlines, tabs, and those that spell an emoji or a word."""
    if is_plain(text):
        return text
    spelled = {ord(char): f"<{code_point(char)}>" for char in set(text) if not _shows(char)}
    if not spelled:
        return text
    pieces: list[str] = []
    done = 0
    for run in unseen_runs(text):
        if run.use is Use.SPELLING:
            pieces += text[done : run.start].translate(spelled), text[run.start : run.end]
            done = run.end
    return "".join(pieces) + text[done:].translate(spelled)


def one_line(text: str, width: int | None = None) -> str:
    """`visible` for an item of a listing, where a line break could forge the next item. It is cut at `width`."""
    cut = f"… ({len(text) - width:,} more)" if width and len(text) > width else ""
    return visible(text[:width]).replace("\n", "⏎").replace("\t", "⇥") + cut


def _shows(char: str) -> bool:
    if char.isascii():
        return char.isprintable() or char in "\n\t"
    return (char.isprintable() or is_emoji(char)) and not re.match(f"[{INVISIBLES}]", char)


class ControlStripper:
    """Removes terminal control from a stream of output, and keeps plain colours.

    The result is the same however the stream is split. A lone carriage return becomes a newline, so that no line
    overwrites another.
    """

    def __init__(self, keep_colours: bool = True) -> None:
        self._keep_colours = keep_colours
        self._held = ""

    def feed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        return text if is_plain(text) else re.sub(_SEQUENCE, self._replace, text)

    def flush(self) -> str:
        """Ends the stream. An unfinished sequence is dropped."""
        held, self._held = self._held, ""
        return "\n" if held.startswith("\r") else ""

    def _replace(self, found: re.Match[str]) -> str:
        if found.end() == len(found.string) and found.lastgroup in (None, "parameters"):
            self._held = found[0]
            return ""
        if found[0][0] == "\r":
            return "\r\n" if found["newline"] else "\n"
        if self._keep_colours and found["command"] == "m" and _is_plain_colour(found["parameters"]):
            return f"\x1b[{found['parameters']}m"
        return ""


def strip_controls(text: str, keep_colours: bool = True) -> str:
    """`ControlStripper` for a whole text."""
    stripper = ControlStripper(keep_colours)
    return stripper.feed(text) + stripper.flush()


def _is_plain_colour(parameters: str) -> bool:
    if parameters.strip("0123456789;:"):
        return False
    codes = iter(code.partition(":")[0].lstrip("0") + ":" * (":" in code) for code in parameters.split(";"))
    for code in codes:
        if code.rstrip(":") == _CONCEAL:
            return False
        if code in ("38", "48", "58"):
            # The numbers of a palette or RGB colour follow, and an 8 among them is no command.
            for _ in range({"5": 1, "2": 3}.get(next(codes, ""), 0)):
                next(codes, "")
    return True
