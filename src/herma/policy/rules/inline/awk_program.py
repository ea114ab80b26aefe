"""Follows the statements of an awk program that reach outside it."""

from herma.policy.rules.inline.run import Run
from herma.policy.rules.inline.syntaxes import SYNTAXES
from herma.policy.rules.inline.text import formatted
from herma.policy.rules.inline.tokens import Token, tokenize
from herma.policy.rules.inline.values import bounded, text_of
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import DOWNLOADED, NAME, UNKNOWN, derived_from


class Program:
    def __init__(self, scene: Scene, command: Command, code: str, settings: list[str], record: str) -> None:
        """`settings` are NAME=value words, and `record` is what is known of a line of input."""
        self._run = Run(scene, command, code, [command.name])
        self._code = code
        self._record = record
        self._names = {name: value for name, _, value in (each.partition("=") for each in settings)}
        self._names |= dict.fromkeys(("NR", "FNR", "NF"), NAME)

    def judge(self) -> str:
        if "/inet/" in self._code or "/inet4/" in self._code:
            self._record += self._run.socket().text
        self._block(tokenize(self._code, SYNTAXES["awk"]))
        return self._run.finish()

    def _block(self, tokens: list[Token]) -> None:
        statement: list[Token] = []
        for token in [*tokens, Token("end")]:
            if token.kind in ("end", "{"):
                self._statement(statement)
                if token.inner:
                    self._block(token.inner)
                statement = []
            else:
                statement.append(token)

    def _statement(self, tokens: list[Token]) -> str:
        self._run.step(len(tokens))
        marks = [token.text if token.kind in ("word", "operator") else "" for token in tokens]
        if "getline" in marks:
            return self._getline(tokens, marks)
        for at, mark in enumerate(marks):
            if mark in ("print", "printf"):
                self._value(tokens[:at])
                return self._print(tokens[at:], marks[at:])
            if mark == "=" and at:
                self._value(tokens[: at - 1])
                self._names[marks[at - 1]] = self._value(tokens[at + 1 :])
                return self._names[marks[at - 1]]
        return self._value(tokens)

    def _getline(self, tokens: list[Token], marks: list[str]) -> str:
        at, line = marks.index("getline"), self._record
        if "|" in marks[:at]:
            source = self._value(tokens[: marks.index("|")])
            line = DOWNLOADED if source.startswith("/inet") else self._run.shell(source)
        elif "<" in marks[at:]:
            line = self._run.read(self._value(tokens[marks.index("<", at) + 1 :][:1])).text
            self._run.show(line)
        if marks[at + 1 : at + 2] and marks[at + 1].isidentifier():
            self._names[marks[at + 1]] = derived_from(line)
        return UNKNOWN

    def _print(self, tokens: list[Token], marks: list[str]) -> str:
        at = next((at for at, mark in enumerate(marks) if mark in (">", ">>", "|")), len(marks))
        text = self._format(tokens[1:at]) if marks[0] == "printf" else self._value(tokens[1:at]) or self._record
        target = self._value([token for token in tokens[at + 1 :] if token.text != "&" or token.kind != "operator"])
        if target.startswith("/inet"):
            self._run.connect([*target.split("/"), "", "", ""][4] or UNKNOWN, text)
        elif target and marks[at] == "|":
            self._run.shell(target, stdin=text + "\n")
        elif target:
            self._run.write(target, text + "\n", append=marks[at] == ">>")
        return UNKNOWN

    def _format(self, tokens: list[Token]) -> str:
        inner = tokens[0].inner if len(tokens) == 1 and tokens[0].kind == "(" else tokens
        template, *values = self._value(inner, "\0").split("\0")
        return text_of(formatted(template, list(values)))

    def _value(self, tokens: list[Token], comma: str = " ") -> str:
        """Values side by side are joined."""
        parts: list[str] = []
        previous = ""
        for token in tokens:
            if token.kind == "string":
                parts.append(token.inner[0].text)
            elif token.kind == "(" and previous == "sprintf":
                parts[-1] = self._format(token.inner)
            elif token.kind == "(" and previous == "system":
                self._run.shell(self._statement(token.inner))
            elif token.kind == "[" and previous == "ENVIRON":
                parts[-1] = self._run.command.variable(self._value(token.inner)) or UNKNOWN
            elif token.kind in ("(", "["):
                parts.append(self._statement(token.inner))
            elif token.kind == "word":
                parts.append(self._names.get(token.text, self._record))
            else:
                parts.append(comma if token.text == "," else token.text if token.kind == "number" else UNKNOWN)
            previous = token.text if token.kind == "word" else ""
        return bounded("".join(parts))
