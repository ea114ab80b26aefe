"""Decides the simplest forms of `test`, so that a script's other branches are not held against it."""

import posixpath

from herma.shell.marks import is_literal
from herma.shell.state import CWD, MISSING_FILE, Outcome, State


def truth_of(words: list[str], state: State) -> Outcome:
    if words[:-1] in (["-e"], ["-f"], ["!", "-e"], ["!", "-f"]) and isinstance(folder := state.get(CWD), str):
        missing = {**state, MISSING_FILE: posixpath.join(folder, words[-1])}
        return (missing, state) if words[0] == "!" else (state, missing)
    holds = _holds(words) if all(map(is_literal, words)) else None
    return (state, state) if holds is None else (state, None) if holds else (None, state)


def _holds(words: list[str]) -> bool | None:
    match words:
        case [left, "=" | "==" | "!=" as operator, right]:
            return (left == right) != (operator == "!=")
        case ["-z" | "-n" as operator, value]:
            return bool(value) == (operator == "-n")
        case [left, "-eq" | "-ne" | "-lt" | "-gt" as operator, right] if _is_number(left) and _is_number(right):
            difference = int(left) - int(right)
            return {"-eq": not difference, "-ne": difference != 0, "-lt": difference < 0, "-gt": difference > 0}[
                operator
            ]
    return None


def _is_number(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 10 and (word == "0" or word[0] != "0")
