"""Reads a scripting language loosely: its expressions in order, with no grammar for its statements."""

from __future__ import annotations

import re

from herma.policy.rules.inline.cursor import Cursor, block_parameters, continues, number_in, split_at_commas, words_in
from herma.policy.rules.inline.libraries import library_of
from herma.policy.rules.inline.run import ENDS_A_LOOP, Run
from herma.policy.rules.inline.syntaxes import SYNTAXES
from herma.policy.rules.inline.tokens import Token, tokenize
from herma.policy.rules.inline.values import (
    Function,
    Thing,
    Value,
    added,
    choice,
    item_of,
    joined,
    narrowed,
    tested_name,
    text_of,
    unknown_from,
)
from herma.shell.marks import DEEP, STAR, UNKNOWN, is_literal, is_pattern, with_globs

_PREFIXES = frozenset("new await my our local const let var return async void set".split())
_CONDITIONS = frozenset("if unless elsif elseif else while until switch case when catch rescue".split())
_KEYWORDS = _CONDITIONS | frozenset("for foreach and or then do end in of as to try with".split())
_CONSTANTS: dict[str, Value] = {"true": 1, "false": 0, "t": 1, "null": None, "nil": None, "none": None}
_ENDLESS = (
    r"(?i)while[ (!]*(?:1|true|\)|\w*fork)|until[ (]*(?:0|false)|\bloop *(?:\{|do)|for *\( *; *;|\bredo\b|setInterval"
)
_ASSIGNMENTS = ("=", "<-", "+=", ".=", "||=")


def judge(run: Run, code: str, language: str) -> None:
    script, outer = Script(run, language), run.evaluate
    run.evaluate = script.evaluate
    script.evaluate(code)
    for function in () if run.command.frame.lenient else script.functions:
        if not function.was_called:
            script.invoke(function, [], {})
    run.evaluate = outer


class Script:
    def __init__(self, run: Run, language: str) -> None:
        self.run = run
        self.language = language
        self.syntax = SYNTAXES[language]
        self.library = library_of(language)
        self.names: dict[str, Value] = {}
        self.functions: list[Function] = []
        self._branches = 0
        self._access = {"perl": ("->", "::"), "php": ("->", "::"), "lua": (".", ":")}.get(language, (".", "?.", "::"))

    def evaluate(self, code: str) -> Value:
        if self.language == "applescript":
            code = re.sub(r"\bdo (?:shell )?script\b", "system", code)
            if re.search(r'(?i)"(?:System Events|Finder)" to (?:shut down|restart)', code):
                self.run.start(["shutdown", "now"])
        tokens, forks = tokenize(code, self.syntax), self.run.forks
        value = self.block(tokens)
        if self.run.forks > forks and re.search(_ENDLESS, code) and ENDS_A_LOOP.isdisjoint(words_in(tokens)):
            self.run.flag_fork_bomb()
        return value

    def block(self, tokens: list[Token]) -> Value:
        cursor, value, is_indented = Cursor(tokens), None, False
        while cursor.at < len(tokens):
            if cursor.peek().kind == "end":
                is_indented = cursor.take().text in ("\n ", "\n\t")
                continue
            start = cursor.at
            statement = cursor.until()
            while continues(cursor):
                cursor.take()
                statement += cursor.until()
            is_nested = is_indented and self.language in ("ruby", "lua", "python", "julia")
            is_conditional = any(each.text in _CONDITIONS | {"&&", "||", "?"} and not each.inner for each in statement)
            if not (self.run.command.frame.lenient and (is_conditional or is_nested)):
                self._branches += is_conditional
                value = self._statement(statement, is_conditional)
                self._branches -= is_conditional
            cursor.at = max(cursor.at, start + 1)
        return value

    def _statement(self, tokens: list[Token], is_conditional: bool) -> Value:
        cursor, value = Cursor(tokens), None
        # Perl's `ACTION for LIST` sets its variable before the action runs.
        later = [at for at, each in enumerate(tokens) if at and each.kind == "word" and each.text in ("for", "foreach")]
        if later and self.language == "perl" and tokens[later[0] - 1].kind != "{":
            self.names["$_"] = item_of(self._group(tokens[later[0] + 1 :]))
            cursor = Cursor(tokens[: later[0]])
        if is_conditional and self.language == "perl" and isinstance(topic := self.names.get("$_"), str):
            self.names["$_"] = narrowed(topic)
        while cursor.at < len(cursor.tokens):
            if cursor.sees("for", "foreach"):
                self._loop_header(cursor)
            elif cursor.sees("import") and cursor.peek(1).kind != "(" and self.language == "javascript":
                targets = cursor.until("from")[1:]
                module = self.invoke(Thing("import"), [self._group(cursor.until()[1:] or targets)], {})
                for target in targets:
                    self._bind(target, module)
            elif cursor.sees("if") and cursor.peek(1).kind == "(":
                cursor.take()
                self._narrow(self._group(cursor.take().inner))
            elif cursor.sees("use") and self.language == "perl":
                cursor.until()
            else:
                value = self.expression(cursor)
        return value

    def _narrow(self, test: Value) -> None:
        self.run.step(len(self.names) // 8)
        for name, value in self.names.items():
            if isinstance(value, str) and is_pattern(value):
                self.names[name] = narrowed(value, tested_name(test))

    def _loop_header(self, cursor: Cursor) -> None:
        cursor.take()
        if cursor.sees("my", "await"):
            cursor.take()
        if self.language == "perl":
            name = cursor.take().text if cursor.peek().kind == "word" else "$_"
            self.names[name] = item_of(self._group([cursor.take()]))
            return
        header = Cursor(cursor.take().inner if cursor.peek().kind == "(" else cursor.until("do"))
        before = header.until("of", "in", "as")
        is_reversed, after = header.take().text == "as", header.tokens[header.at :]
        targets, items = (after, before) if is_reversed else (before, after)
        if header.peek(-1).kind != "word":
            self.block(header.tokens)
        elif targets:
            self._bind(targets[-1], item_of(self._group(items)))

    def _bind(self, target: Token, value: Value) -> None:
        if target.kind == "word":
            is_kept = self._branches and target.text in self.names
            self.names[target.text] = choice([self.names[target.text], value]) if is_kept else value
        elif target.inner:
            for at, part in enumerate(split_at_commas(target.inner)):
                member = self._member(value, part[0].text) if target.kind == "{" else None
                self._bind(part[-1], member or self.library.element(self.run, value, at))

    def expression(self, cursor: Cursor) -> Value:
        self.run.step()
        while cursor.sees(*_PREFIXES) and cursor.peek(1).kind != "end":
            cursor.take()
        is_set = self.language == "applescript" and cursor.sees("to", ahead=1) and cursor.peek(-1).text == "set"
        if cursor.peek().kind in ("word", "{", "[", "(") and (cursor.sees(*_ASSIGNMENTS, ahead=1) or is_set):
            target, operator = cursor.take(), cursor.take().text
            value = self.expression(cursor)
            self._bind(target, added(self.names.get(target.text), value) if operator in ("+=", ".=") else value)
            return value
        value = self._term(cursor)
        while (operator := cursor.peek().text) and cursor.peek().kind == "operator" and operator not in (",", "=>"):
            cursor.take()
            right = self._term(cursor)
            if operator == self.syntax.joins:
                value = added(value, right) if operator == "+" else joined([value, right])
                self.run.step(len(text_of(value)) // 256)
            elif operator in ("||", "??", ":"):
                value = choice([value, right])
            else:
                value = right if operator in ("?", "&&") else unknown_from(value, right)
        return value

    def _term(self, cursor: Cursor) -> Value:
        while cursor.sees(*_PREFIXES) and cursor.peek(1).kind != "end":
            cursor.take()
        value = self._primary(cursor)
        while True:
            token = cursor.peek()
            if cursor.sees(*self._access) and cursor.peek(1).kind == "word":
                cursor.take()
                value = self._after_name(self._member(value, cursor.take().text), value, cursor)
            elif token.kind == "(" and isinstance(value, Thing | Function):
                value = self._call(value, None, cursor.take().inner, cursor)
            elif token.kind in ("[", "{") and token.text.strip() and self._is_index(token, value):
                inner = cursor.take().inner
                is_bare = token.kind == "{" and len(inner) == 1 and inner[0].text.isidentifier()
                key = inner[0].text if is_bare else self._group(inner)
                is_listing = isinstance(value, Thing) and value.name == "Dir"
                value = self.invoke(value, [key], {}) if is_listing else self.library.element(self.run, value, key)
            elif token.kind == "string" and isinstance(value, Thing) and value.name.endswith("$"):
                value = self.run.shell(text_of(self._primary(cursor)))
            else:
                return value

    def _is_index(self, token: Token, value: Value) -> bool:
        return token.kind == "[" or (self.language == "perl" and token.text != ")" and value is not None)

    def _member(self, value: Value, name: str) -> Value:
        if isinstance(value, Thing) and value.name == "environ" and name.isupper():
            return self.library.element(self.run, value, name)
        if isinstance(value, Thing) and name in ("default", "promises"):
            return value
        return self.library.member(self.run, value, name)

    def _primary(self, cursor: Cursor) -> Value:
        self.run.step()
        if cursor.peek().kind in ("word", "(") and cursor.sees("=>", ahead=1) and self.language == "javascript":
            parameters = [cursor.take(), cursor.take()][:1]
            return self._define(parameters, cursor.take().inner if cursor.peek().kind == "{" else cursor.until(","))
        token = cursor.take()
        if token.kind in ("string", "command"):
            text = joined([part.text if part.kind == "text" else self.block(part.inner) for part in token.inner])
            return self.invoke(Thing("backticks"), [text], {}) if token.kind == "command" else text
        if token.kind == "number":
            return number_in(token.text)
        if token.kind == "word":
            return self._word(token.text, cursor)
        if token.kind == "(":
            return self._group(token.inner)
        if token.kind == "[":
            return list(self._arguments(token.inner)[0])
        if token.kind == "{":
            is_mapping = not token.inner or Cursor([each for each in token.inner[:4] if each.kind != "end"]).sees(
                ":", "=>", ",", ahead=1
            )
            return self._arguments(token.inner)[1] if is_mapping else self.block(token.inner)
        if token.text == "-" and cursor.peek().kind == "number":
            number = number_in(cursor.take().text)
            return -number if isinstance(number, int) else number
        if token.text == "<" and self.language == "perl":
            return self._angle_brackets(cursor)
        if token.text == ":" and self.language == "ruby" and cursor.peek().kind == "word":
            return cursor.take().text
        if token.text in ("!", "...", "*", "&", ":", "\\") and cursor.peek().kind != "end":
            value = self._term(cursor)
            return UNKNOWN if token.text == "!" else value
        return token.text if not is_literal(token.text) else UNKNOWN

    def _angle_brackets(self, cursor: Cursor) -> Value:
        """Perl reads from a handle, or lists the files that a pattern matches."""
        inside = "".join(each.text for each in cursor.until(">"))
        cursor.take()
        if re.fullmatch(r"\$?\w*", inside):
            return self.names.get(inside) or self.run.input
        return [with_globs(self.run.with_home(inside))] if inside else UNKNOWN

    def _word(self, word: str, cursor: Cursor) -> Value:
        if word in ("function", "sub", "fn") and (function := self._function(cursor)):
            return function
        if word == "$File" and cursor.sees("::"):
            cursor.at += len(("::", "Find", "::", "name"))
        if word in self.names:
            value = self.names[word]
            return Thing(value) if isinstance(value, str) and cursor.peek().kind == "(" and word[0] == "$" else value
        if word.lower() in _CONSTANTS and word != "t":
            return _CONSTANTS[word.lower()]
        if word in _KEYWORDS and not (word == "do" and cursor.peek().kind == "string"):
            return None
        if word[0] == "$" and "@" + word[1:] in self.names:
            return self.names["@" + word[1:]]
        name = word.lower() if self.language == "php" and word[0] != "$" and cursor.peek().kind == "(" else word
        return self._after_name(self.library.named(self.run, name), None, cursor)

    def _after_name(self, callee: Value, receiver: Value, cursor: Cursor) -> Value:
        """Calls what has just been named, if the next tokens or the language say so."""
        token = cursor.peek()
        if token.kind == "(":
            return self._call(callee, receiver, cursor.take().inner, cursor)
        if token.kind == "string" and self.language in ("lua", "python") and isinstance(callee, Thing):
            is_prefix = callee.name in ("f", "r", "b", "u")
            return self._primary(cursor) if is_prefix else self._call(callee, receiver, [cursor.take()], cursor)
        if not (self.syntax.bare_calls and isinstance(callee, Thing)) or cursor.sees("::"):
            return callee
        if self.library.action(callee.name) and not (token.kind == "[" and token.text.strip()):
            is_operand = token.kind in ("string", "command", "number", "word", "[") or cursor.sees("<", "-", "*", ":")
            has_arguments = is_operand and not cursor.sees(*_KEYWORDS)
            if callee.name != "Dir" and (has_arguments or callee.name not in ("URI", "Pathname")):
                return self._call(callee, receiver, cursor.until(*_KEYWORDS) if has_arguments else [], cursor)
        is_block = self.language == "ruby" and (token.kind == "{" or cursor.sees("do"))
        return self._call(callee, receiver, [], cursor) if is_block else callee

    def _call(self, callee: Value, receiver: Value, tokens: list[Token], cursor: Cursor) -> Value:
        name = callee.name if isinstance(callee, Thing) else ""
        args, keywords = self._arguments(tokens)
        if self.language == "perl" and not args and name in ("unlink", "eval", "system", "rmtree"):
            args = [self._word("$_", Cursor([]))] if cursor.peek().kind != "{" else [""]
        if self.language == "php" and name in ("array_map", "call_user_func") and args and isinstance(args[0], str):
            args[0] = Thing(args[0])
        if self.language == "ruby" and cursor.peek().kind == "{":
            body = Cursor(cursor.take().inner)
            args.append(self._define(block_parameters(body), body.tokens[body.at :]))
        if self.language == "perl" and name.rpartition(".")[2] in ("find", "finddepth"):
            self.names["$_"] = self.names["$File"] = choice(f"{text_of(top)}/{DEEP}/{STAR}" for top in args[1:])
        result = self.invoke(callee, args, keywords)
        given = item_of(receiver) if isinstance(receiver, list) else result
        if self.language == "perl" and name == "open" and tokens:
            self._bind(split_at_commas(tokens)[0][-1], result)
        if self.language == "ruby" and cursor.sees("do"):
            cursor.take()
            for parameter in block_parameters(cursor):
                self._bind(parameter, given)
        for callback in args if name else ():
            is_named = isinstance(callback, Thing) and name.endswith((".forEach", ".map", ".then"))
            if is_named or (isinstance(callback, Function) and not (callback.was_called and name.startswith("list."))):
                returned = self.invoke(callback, [given] * (1 if is_named else 2), {})
                result = [returned] if name == "list.map" else returned if name.endswith(".then") else result
        return result

    def invoke(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(callee, Thing) and callee.name == "backticks":
            return self.library.invoke(self.run, Function(self._backticks), args, {})
        return self.library.invoke(self.run, callee, args, keywords)

    def _backticks(self, args: list[Value], keywords: dict[str, Value]) -> Value:
        return choice(self.run.shell(text_of(each)) for each in getattr(args[0], "values", args))

    def _group(self, tokens: list[Token]) -> Value:
        if any(each.kind == "end" and each.text == ";" for each in tokens):
            return self.block(tokens)
        values = self._arguments(tokens)[0]
        return values[0] if len(values) == 1 else values

    def _arguments(self, tokens: list[Token]) -> tuple[list[Value], dict[str, Value]]:
        args: list[Value] = []
        keywords: dict[str, Value] = {}
        naming: tuple[str, ...] = (":",) if self.language == "javascript" else (":", "=>")
        naming += ("=",) * (self.language in ("r", "julia", "python"))
        for part in split_at_commas(tokens):
            cursor, name, value = Cursor(part), None, None
            if cursor.sees(*naming, ahead=1):
                name = part[0].text or "".join(each.text for each in part[0].inner)
                cursor.at = 2
            while cursor.at < len(part):
                value = self.expression(cursor)
            if name is not None:
                keywords[name] = value
            else:
                args.append(value)
                keywords |= value if isinstance(value, dict) else {}
        return args, keywords

    def _function(self, cursor: Cursor) -> Function | None:
        name = cursor.peek().text if cursor.peek().kind == "word" else ""
        ahead = bool(name) + (cursor.peek(bool(name)).kind == "(")
        if cursor.peek(ahead).kind != "{":
            return None
        parameters = [cursor.peek(ahead - 1)] if ahead > bool(name) else []
        cursor.at += ahead
        function = self._define(parameters, cursor.take().inner)
        if name:
            self.names[name] = function
        return function

    def _define(self, parameters: list[Token], body: list[Token]) -> Function:
        listed = parameters[0].inner if parameters and parameters[0].kind == "(" else parameters
        names, is_active = [part[0].text for part in split_at_commas(listed)], False

        def call(args: list[Value], keywords: dict[str, Value]) -> Value:
            nonlocal is_active
            if is_active:
                return unknown_from(*args)
            outer = {name: self.names[name] for name in names if name in self.names}
            self.names |= dict.fromkeys(names, UNKNOWN) | dict(zip(names, args, strict=False)) | {"@_": args}
            is_active = True
            value = self.block(body)
            is_active = False
            self.names |= outer
            return value

        self.functions.append(Function(call))
        return self.functions[-1]
