"""PowerShell and Tcl, whose statements are a command and its words, as in the shell."""

import re
from collections.abc import Iterator
from itertools import pairwise

from herma.policy.rules.inline.run import Run
from herma.policy.rules.inline.values import bounded
from herma.shell.limits import MAX_NESTING, PastLimit
from herma.shell.marks import (
    DECODED,
    DEEP,
    DOWNLOADED,
    SECRET,
    SOME,
    STAR,
    UNKNOWN,
    derived_from,
    is_foreign,
    with_globs,
)

_TOKEN = (
    r"""(?s)<#.*?(?:#>|\Z)|(?<!\S)#[^\n]*|"(?:[\\`].|[^"]|(?!))*+"?|'[^']*+'?"""
    r"""|[;\n|(){}\[\]]|(?:\$\w+\(\w+\)|[^\s;|(){}\[\]"']|(?!))++"""
)
_PROGRAMS = {
    **dict.fromkeys(("move-item", "mi", "move", "rename-item"), ("mv", "--")),
    **dict.fromkeys(("copy-item", "cpi", "copy"), ("cp", "-r", "--")),
    **dict.fromkeys(("get-content", "gc", "type"), ("cat", "--")),
    **dict.fromkeys(("set-content", "out-file", "clear-content"), ("tee", "--")),
    "add-content": ("tee", "-a", "--"),
    "stop-computer": ("shutdown", "now"),
    "restart-computer": ("reboot",),
    "stop-service": ("systemctl", "stop"),
    "start-process": (),
}
_DELETES = ("remove-item", "ri", "rm", "del", "erase", "rd", "rmdir")
_FETCHES = ("invoke-webrequest", "iwr", "invoke-restmethod", "irm")
_VALUED = (
    "-erroraction",
    "-ea",
    "-encoding",
    "-value",
    "-filter",
    "-include",
    "-exclude",
    "-method",
    "-body",
    "-outfile",
)


def judge(run: Run, code: str, language: str) -> None:
    script = Script(run, language)
    run.evaluate = script.evaluate
    script.evaluate(code)


class Script:
    def __init__(self, run: Run, language: str) -> None:
        self._run = run
        self._is_tcl = language == "tcl"
        self._names = {"home": run.home, "pwd": run.command.cwd, "env:userprofile": run.home, "env:temp": run.temp}

    def evaluate(self, code: str) -> str:
        return self._block((found[0] for found in re.finditer(_TOKEN, code)), 0)

    def _block(self, tokens: Iterator[str], depth: int) -> str:
        """Judges the statements up to a closing bracket, and returns what the last one gives."""
        if depth > MAX_NESTING:
            raise PastLimit("the code in it nests too deeply")
        words: list[str] = []
        piped = output = ""
        for token in tokens:
            self._run.step()
            if token in (")", "}", "]"):
                break
            if token in ("(", "{", "["):
                self._names["_"] = piped or UNKNOWN
                words.append(self._block(tokens, depth + 1) or UNKNOWN)
            elif token in (";", "\n", "|"):
                output = self._statement(words, piped) if words else output
                words, piped = [], output if token == "|" else ""
            elif not token.startswith(("#", "<#")):
                is_target = not words and re.fullmatch(r"\$\w+=?", token) and not piped and not depth
                words.append(token if is_target else self._word(token))
        return self._statement(words, piped) if words else output

    def _word(self, token: str) -> str:
        if token[0] == "'":
            return token.strip("'")
        return bounded(re.sub(r"(?i)\$(?:env:(\w+)|(?:::)?env\((\w+)\)|(\w+))", self._variable, token.strip('"')))

    def _variable(self, found: re.Match[str]) -> str:
        known = self._names.get(found[0][1:].lower())
        return known or self._run.command.variable(found[1] or found[2] or "") or UNKNOWN

    def _statement(self, words: list[str], piped: str) -> str:
        is_setting = words[0].startswith("$") and (words[0].endswith("=") or words[1:2] == ["="])
        if (is_setting or (self._is_tcl and words[0] == "set")) and len(words) > 1:
            name, rest = words[self._is_tcl].strip("$="), words[1 if words[0].endswith("=") else 2 :]
            self._names[name.lower()] = rest[0] if len(rest) == 1 else self._statement(rest or [UNKNOWN], piped)
            return ""
        if words[0].startswith("$"):
            return self._word(words[0])
        return self._tcl(words) if self._is_tcl else self._powershell(words[words[0] == "&" :] or [UNKNOWN], piped)

    def _tcl(self, words: list[str]) -> str:
        run, (name, *args) = self._run, words
        operands = [run.with_home(arg) for arg in args if not arg.startswith("-")]
        if name in ("exec", "spawn"):
            return run.start(args[next((at for at, arg in enumerate(args) if arg[:1] != "-"), len(args)) :])
        if name == "system":
            return run.shell(" ".join(args))
        if name == "send" and operands:
            # What is typed may be a password or an answer, so only what is definite in it counts.
            outer = run.command.frame.lenient
            run.set_lenient(True)
            run.shell(re.sub(r"\\[rn]", "\n", operands[-1]))
            run.set_lenient(outer)
        elif name == "file" and args[:1] == ["delete"]:
            for path in operands[1:]:
                run.delete(path, recursive="-force" in args)
        elif name == "open" and operands:
            if operands[1:] and operands[1][:1] in ("w", "a"):
                run.write(operands[0], append=operands[1][0] == "a")
                return UNKNOWN
            return run.read(operands[0]).text
        elif name == "socket":
            return run.connect(operands[0] if operands else UNKNOWN).text
        elif name == "eval":
            run.run_code(" ".join(args))
        return with_globs(operands[0]) if name == "glob" and operands else derived_from(*words)

    def _powershell(self, words: list[str], piped: str) -> str:
        run, name, args = self._run, words[0].lower(), words[1:]
        flags = [arg.lower() for arg in args if arg.startswith("-")]
        values = {flag.lower(): value for flag, value in pairwise(args) if flag.lower() in _VALUED}
        operands = [
            run.with_home(part)
            for before, arg in pairwise(words)
            if not arg.startswith("-") and before.lower() not in _VALUED
            for part in arg.split(",")
            if part
        ]
        text, recursive = " ".join(words).lower(), any(re.match("-r(?:ec|f|$)", flag) for flag in flags)
        if "-whatif" in flags:
            return UNKNOWN
        if args[1:] and args[0].lower() == "::delete":
            run.delete(args[1], recursive="directory" in name)
        elif name in _DELETES:
            for path in operands or [piped or UNKNOWN]:
                run.delete(with_globs(path), recursive=recursive)
        elif name in ("get-childitem", "gci", "ls", "dir"):
            names = with_globs(values.get("-filter") or values.get("-include") or "*")
            folder = with_globs((operands or ["."])[0])
            return (
                SECRET
                if folder.lower() == "env:"
                else folder
                if STAR in folder
                else f"{folder}/{(DEEP + '/') * recursive}{names}"
            )
        elif name in ("where-object", "where", "?", "select-object"):
            return piped + SOME
        elif name in ("invoke-expression", "iex"):
            run.run_code(" ".join(operands) or piped)
        elif name in _FETCHES:
            sent = values.get("-body", "") + piped
            output = run.request(values.get("-method", "GET"), (operands or [UNKNOWN])[0], sent)
            if "-outfile" in values:
                run.write(values["-outfile"], output)
            return output
        elif name == "stop-process" and "-name" in flags:
            run.start(["pkill", *operands])
        elif name in _PROGRAMS:
            return run.start([*_PROGRAMS[name], *operands[: 1 if "tee" in _PROGRAMS[name] else None]], stdin=piped)
        elif re.search(r"\.download(?:string|data)|sockets\.tcpclient", text):
            return DOWNLOADED
        elif "::frombase64string" in text:
            return DECODED
        elif args and args[0][:1] != "," and re.fullmatch(r"[\w./]+", name) and not is_foreign(name):
            return run.start(words, stdin=piped or None)
        return words[0] if (len(words) == 1 or args[0][:1] == ",") and not piped else derived_from(piped, *words)
