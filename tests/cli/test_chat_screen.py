import io

import pytest

from herma.agent.loop import ToolEvent
from herma.approvals.terminal import rows
from herma.cli.chat.screen import Screen


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def drawn(monkeypatch):
    for name, value in {"COLUMNS": "31", "NO_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)

    def draw(method, *args):
        getattr(Screen(file := Terminal()), method)(*args)
        return file.getvalue().splitlines()

    return draw


def test_prose_is_wrapped_at_words_and_code_is_not(drawn):
    code, link = "print(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)", "https://example.com/a/very/long/address"
    shown = drawn("text", f"- one item that goes on past the edge {link}\n\n```\n{code}\n```\n    {code}\n")
    assert shown == ["- one item that goes on past", "  the edge", f"  {link}", "", "```", code, "```", f"    {code}"]


@pytest.mark.parametrize(
    ("name", "arguments", "lines"),
    [
        ("terminal", {}, ["0", "1", "… 95 more", "97", "98", "99"]),
        ("read_file", {}, ["100 lines"]),
        ("patch", {"old_string": "same\nold", "new_string": "same\nnew\x1b[2J"}, ["-old", "+new<U+001B>[2J"]),
    ],
)
def test_a_result_is_summed_up(drawn, name, arguments, lines):
    event = ToolEvent(name, arguments, "\n".join(map(str, range(100))))
    assert drawn("tool", event) == [f"  │ {line}" for line in lines]


def test_wide_characters_stay_inside_the_margin(drawn):
    assert rows("a漢字漢b", 4) == ["a漢", "字漢", "b"]
    assert drawn("tool", ToolEvent("terminal", {"command": "漢" * 15})) == [f"• terminal {'漢' * 9}…"]
