"""Follows Python's statements: each branch and each loop once, and each function where it is called."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from herma.policy.rules.inline.python_expressions import Expressions
from herma.policy.rules.inline.python_library import LIBRARY
from herma.policy.rules.inline.python_syntax import OtherVersion, parse, with_marks
from herma.policy.rules.inline.run import Run
from herma.policy.rules.inline.values import Function, Thing, Value, choice, item_of, text_of, texts_in, unknown_from
from herma.shell.marks import UNKNOWN, is_unknown

_CALLS_FOLLOWED = 8
"""After so many calls, a function is followed only for arguments that it has not had."""
_TEMP_FIXTURES = ("tmp_path", "tmpdir")
_LEAVES = (ast.Continue, ast.Return, ast.Break, ast.Raise)

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def judge(run: Run, code: str) -> None:
    program = Program(run)
    run.evaluate = program.evaluate
    program.evaluate(code)
    program.call_the_rest(code)


class Program(Expressions):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._functions: list[tuple[str, Function]] = []
        self._active: dict[ast.AST, int] = {}
        """Each function that has not returned, and the number of forks before it was entered."""
        self._returned: list[Value] = []
        self._class: dict[str, Value] | None = None

    def evaluate(self, code: str) -> Value:
        try:
            tree = parse(code.lstrip(" \t"))
        except OtherVersion:
            from herma.policy.rules.inline import loose_reading

            loose_reading.judge(self.run, code, "python")
            return UNKNOWN
        return self._block(tree.body) if tree else UNKNOWN

    def call_the_rest(self, code: str) -> None:
        """Functions that something out of sight may call, such as a test runner. Their arguments are not known."""
        if self.run.command.frame.lenient:
            return
        self._functions.sort(key=lambda each: not each[0].lower().startswith("setup"))
        for name, function in self._functions:
            if not function.was_called:
                self.run.step(len(code) // 4096)
                if not name or name.lower().startswith(("test", "setup")) or code.count(name) > 1:
                    LIBRARY.invoke(self.run, function, [], {})

    def _block(self, body: Iterable[ast.stmt]) -> Value:
        value: Value = None
        for statement in body:
            value = self.visit(statement)
        return value

    def _branch(self, body: Iterable[ast.stmt], test: Value = None) -> None:
        """Code that may not run, after which a name holds either its old value or its new one."""
        self.changed.append({})
        if test is not None:
            self.narrow(test)
        self._block(body)
        for name, old in self.changed.pop().items():
            new, self.scope[name] = self.scope[name], old
            self.set(name, old if name in self.listed and test is not None else choice([old, new]))

    def Expr(self, node: ast.Expr) -> Value:
        if isinstance(node.value, ast.Name) and is_unknown(with_marks(node.value.id)):
            self.run.flag_unknown(UNKNOWN)
        return self.visit(node.value)

    def Import(self, node: ast.Import) -> None:
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.set(alias.asname or name, Thing("os" if name == "posix" else name))

    def ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            if alias.name == "*":
                self.starred = [*self.starred[-15:], node.module or ""]
            else:
                self.set(alias.asname or alias.name, LIBRARY.named(self.run, f"{node.module}.{alias.name}"))

    def Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value:
            self.assign(node.target, self.visit(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        old, more = self.visit(node.target), self.visit(node.value)
        is_repeated = self.loops and not isinstance(old, list)
        self.assign(node.target, unknown_from(old, more) if is_repeated else self.operate(node.op, old, more))

    def If(self, node: ast.If) -> None:
        test = self.visit(node.test)
        is_settled = isinstance(test, int) and isinstance(node.test, ast.Constant | ast.Compare)
        if is_settled:
            self._block(node.body if test else node.orelse)
        elif not self.run.command.frame.lenient:
            self._branch(node.body, UNKNOWN if test is None else test)
            self._branch(node.orelse, test if isinstance(test, Thing) and test.name == "exists" else UNKNOWN)
        elif isinstance(test, Thing) and test.name in ("exists", "name test"):
            self._branch(node.body, test)
        if not is_settled and isinstance(node.body[-1], _LEAVES):
            self.narrow(test.owner if isinstance(test, Thing) and test.name == "not" else UNKNOWN)

    def For(self, node: ast.For) -> None:
        items = self.visit(node.iter)
        if isinstance(items, list) or not self.run.command.frame.lenient:
            self.assign(node.target, item_of(items))
            self._loop(node, node.iter)

    def While(self, node: ast.While) -> None:
        if isinstance(node.test, ast.Constant) or not self.run.command.frame.lenient:
            self._loop(node, node.test)

    def _loop(self, node: ast.For | ast.While, source: ast.expr) -> None:
        forks = self.run.forks
        if isinstance(node, ast.While):
            self.visit(node.test)
        self.loops += 1
        self._branch([*node.body, *node.orelse])
        self.loops -= 1
        self.check_forks(node, source, forks)

    def With(self, node: ast.With) -> None:
        for item in node.items:
            value = self.visit(item.context_expr)
            if item.optional_vars:
                self.assign(
                    item.optional_vars, value.text if isinstance(value, Thing) and value.name == "temp" else value
                )
        self._block(node.body)

    def Try(self, node: ast.Try) -> None:
        self._block([*node.body, *node.orelse])
        for handler in () if self.run.command.frame.lenient else node.handlers:
            self._branch(handler.body)
        self._block(node.finalbody)

    def match_case(self, node: ast.match_case) -> None:
        if not self.run.command.frame.lenient:
            self.visit(node.guard)
            self._branch(node.body)

    def Return(self, node: ast.Return) -> None:
        self._returned.append(self.visit(node.value))

    def Yield(self, node: ast.Yield) -> None:
        value = self.visit(node.value)
        self._returned.append(value if isinstance(value, Thing) or "contextmanager" in self.scope else [value])

    def Global(self, node: ast.Global) -> None:
        self.scope["global names"] = [*node.names]

    def ClassDef(self, node: ast.ClassDef) -> None:
        members: dict[str, Value] = {}
        for base in map(self.visit, node.bases):
            members |= base if isinstance(base, dict) else {}
        outer = self.scope, self.changed, self._class
        self.scope, self.changed, self._class = self.scope.new_child(members), [], members
        self._block(node.body)
        self.scope, self.changed, self._class = outer
        self.set(node.name, members)

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        for decorator in node.decorator_list:
            self.visit(decorator)
        self.set(node.name, self.define(node))

    AsyncFunctionDef, AsyncFor, AsyncWith, TryStar, Nonlocal = FunctionDef, For, With, Try, Global

    def define(self, node: Definition) -> Function:
        decorators = getattr(node, "decorator_list", [])
        is_static = any(getattr(each, "id", "") == "staticmethod" for each in decorators)
        bound: list[Value] = [] if self._class is None or is_static or isinstance(node, ast.Lambda) else [self._class]
        home = self.scope if self._class is None else self.scope.parents
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        defaults = dict(zip(names[::-1], map(self.visit, node.args.defaults[::-1]), strict=False))
        defaults |= zip((arg.arg for arg in node.args.kwonlyargs), map(self.visit, node.args.kw_defaults), strict=True)
        results: dict[tuple[str, ...], Value] = {}
        calls = 0

        def call(args: list[Value], keywords: dict[str, Value]) -> Value:
            nonlocal calls
            if node in self._active:
                self.check_forks(node, None, self._active[node] if not self.changed else self.run.forks)
                return unknown_from(*args)
            calls, key = calls + 1, tuple(texts_in([*args, *keywords.values()]))
            if calls <= _CALLS_FOLLOWED or key not in results:
                given = dict.fromkeys(names, UNKNOWN) | self._fixtures(names) | defaults | keywords
                given |= zip(names, bound + args, strict=False)
                if node.args.vararg:
                    given[node.args.vararg.arg] = (bound + args)[len(names) :]
                if node.args.kwarg:
                    given[node.args.kwarg.arg] = dict(keywords)
                outer = self.scope, self.changed, self._class, self._returned
                self.scope, self.changed, self._class, self._returned = home.new_child(), [], None, []
                results[key] = self._enter(node, given)
                self.scope, self.changed, self._class, self._returned = outer
            return results[key]

        function = Function(call)
        is_out_of_sight = decorators or (bound and not getattr(node, "name", "").lower().startswith("setup"))
        self._functions.append(("" if is_out_of_sight else getattr(node, "name", ""), function))
        return function

    def _fixtures(self, names: list[str]) -> dict[str, Value]:
        return {name: Thing("Path", self.run.new_temp()) for name in names if name in _TEMP_FIXTURES}

    def _enter(self, node: Definition, given: dict[str, Value]) -> Value:
        self._active[node] = self.run.forks
        for name, value in given.items():
            self.set(name, value)
        if isinstance(node, ast.Lambda):
            self._returned.append(self.visit(node.body))
        else:
            self._block(node.body)
        del self._active[node]
        own, outer = self.scope.maps[0], self.scope.parents
        for name in map(text_of, shared if isinstance(shared := own.get("global names"), list) else []):
            if name in own:
                holder = next((names for names in outer.maps if name in names), outer.maps[-1])
                holder[name] = choice([holder.get(name), own[name]])
        return choice(self._returned)
