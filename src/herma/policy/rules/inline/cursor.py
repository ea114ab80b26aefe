"""Reading through tokens."""

from collections.abc import Iterator

from herma.policy.rules.inline.tokens import Token
from herma.policy.rules.inline.values import Value
from herma.shell.marks import UNKNOWN

_END = Token("end")


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.at + ahead] if self.at + ahead < len(self.tokens) else _END

    def take(self) -> Token:
        self.at += 1
        return self.peek(-1)

    def sees(self, *texts: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.text in texts and token.kind in ("operator", "word")

    def until(self, *texts: str) -> list[Token]:
        """Takes the tokens up to one of these, or to the end of the statement."""
        start = self.at
        while self.peek().kind != "end" and not self.sees(*texts):
            self.at += 1
        return self.tokens[start : self.at]


def words_in(tokens: list[Token]) -> Iterator[str]:
    for token in tokens:
        if token.kind == "word":
            yield token.text
        yield from words_in(token.inner)


def continues(cursor: Cursor) -> bool:
    """Whether a statement goes on past the end of its line."""
    if cursor.peek().text[:1] != "\n":
        return False
    before = cursor.peek(-1)
    return (before.kind == "operator" and before.text in ("+", ",", "=", ".", "=>", "..")) or cursor.sees(".", ahead=1)


def split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if (token.kind, token.text) in (("operator", ","), ("end", ";")):  # Julia's keywords follow a semicolon
            parts.append([])
        elif token.kind != "end":
            parts[-1].append(token)
    return [part for part in parts if part]


def block_parameters(cursor: Cursor) -> list[Token]:
    """Ruby's `|a, b|`."""
    if not cursor.sees("|"):
        return []
    cursor.take()
    parameters = cursor.until("|")
    cursor.take()
    return parameters


def number_in(text: str) -> Value:
    try:
        return int(text[:30], 8 if text.isdigit() and text[0] == "0" else 0)
    except ValueError:
        return UNKNOWN
