"""Bash's grammar. Whatever it does not know is an error, never a guess."""

import re

from herma.shell.limits import MAX_TEXT, Budget, PastLimit, Unreadable
from herma.shell.marks import UNKNOWN
from herma.shell.plain_lines import parse_plain
from herma.shell.regexes import deferred
from herma.shell.scanner import as_word
from herma.shell.syntax import (
    AndOr,
    Case,
    CaseArm,
    Conditional,
    For,
    Function,
    If,
    Negation,
    Node,
    Parameter,
    Pipeline,
    Redirected,
    Sequence,
    Simple,
    Subshell,
    While,
    Word,
)
from herma.shell.tokens import CLOSERS, DECLARING, OPENERS, Tokens, refuse_split_syntax

# Most words are one plain or quoted piece, and need nothing from the scanner.
_EASY_WORD = deferred(r"""(?:(?!#)([^ \t\n|&;()<>\\'"`$*?\[{~]+)|'([^']*)'|"([^"\\$`]*)")(?:[ \t]+|(?=[\n|&;)])|\Z)""")


class Script:
    """Shell text that is parsed only as far as it is run, as a shell does it."""

    def __init__(self, text: str, posix: bool, budget: Budget) -> None:
        plain = parse_plain(text)
        self._parser = None if plain else Parser(text, posix, budget)
        self._commands: list[tuple[Node, bool]] = [(plain, True)] if plain else []
        self._error: Unreadable | PastLimit | None = None

    def command(self, index: int) -> tuple[Node, bool] | None:
        """A top-level command and whether it ends its line. Raises only once all that came before has been given."""
        parser = self._parser
        if parser and index == len(self._commands) and self._error is None and parser.at < len(parser.text):
            try:
                parser.read_next(self._commands)
            except (Unreadable, PastLimit) as error:
                self._error = error
                self._commands += [(parser.unfinished, True)] if parser.unfinished else []
        if index < len(self._commands):
            return self._commands[index]
        if self._error:
            raise type(self._error)(*self._error.args)
        return None


def is_shell_text(text: str, budget: Budget) -> bool:
    try:
        Parser(text, False, budget).whole()
    except Unreadable:
        return False
    return True


def parse_quoted(text: str, budget: Budget) -> Word:
    """Text that is expanded as if it stood in double quotes."""
    return as_word(Parser(text, False, budget).quoted_parts(""))


def _printing(body: Node) -> Node:
    """A substitution that only opens a file, as in `$(< file)`, gives its content."""
    if isinstance(body, Simple) and not body.words and [each.operator for each in body.redirects] == ["<"]:
        return body if body.assignments else Simple([], ["/bin/cat"], body.redirects, [])
    return body


class Parser(Tokens):
    unfinished: AndOr | None = None
    """The start of the top-level `&&` or `||` list that is being read."""

    def read_next(self, commands: list[tuple[Node, bool]]) -> None:
        """Reads a top-level command, and those after it that stand before its here-documents."""
        if len(self.text) > MAX_TEXT:
            raise PastLimit(f"it is longer than {MAX_TEXT:,} characters")
        while self._skip_lines():
            node = self._list_item()
            self.unfinished = None
            ends_line = self._skip_blanks() in ("\n", "")
            commands.append((node, ends_line))
            if ends_line and self._heredocs:
                self._skip_lines()
            if not self._heredocs:
                return

    def whole(self) -> Node:
        body = self._list(may_be_empty=True)
        if self.at < len(self.text):
            raise self._unexpected()
        return _printing(body)

    def substitution_body(self) -> Node:
        outer = self._heredocs, self._in_substitution
        self._heredocs, self._in_substitution = [], True
        body = self._list(may_be_empty=True)
        if self._heredocs:
            raise Unreadable("a here-document is still open at the end of a substitution")
        self._heredocs, self._in_substitution = outer
        self._expect(")")
        return _printing(body)

    def _list(self, closer: str = "", may_be_empty: bool = False) -> Node:
        self.descend()
        items: list[Node] = []
        while (char := self._skip_lines()) and char not in ");" and self._keyword() not in CLOSERS:
            items.append(self._list_item())
        self.depth -= 1
        if not (items or may_be_empty):
            raise self._unexpected()
        if closer:
            self._expect(closer)
        return items[0] if len(items) == 1 else Sequence(items)

    def _list_item(self) -> Node:
        node = self._and_or()
        char = self._skip_blanks()
        if char == "&":
            self.at += 1
            if self.peek() == "\\" and self.take(r"(?:\\\n)+>"):
                raise Unreadable("a line break splits a redirection")
            return Subshell(node, background=True)
        if char == ";" and self.peek(1) not in (";", "&"):
            self.at += 1
        elif char and char not in "\n);" and self._keyword() not in CLOSERS:
            raise self._unexpected()
        return node

    def _and_or(self) -> Node:
        first = self._pipeline()
        if not self.text.startswith(("&&", "||"), self.at):
            return first
        node = AndOr(first, [])
        if not self.depth:
            self.unfinished = node
        while self.text.startswith(("&&", "||"), self.at):
            operator = self.text[self.at : self.at + 2]
            self.at += 2
            self._skip_lines()
            node.rest.append((operator, self._pipeline()))
        return node

    def _pipeline(self) -> Node:
        negated = False
        while (keyword := self._keyword()) in ("!", "time"):
            # With other options, a plain sh runs the program called `time`.
            if keyword == "time" and re.compile(r"time[ \t]+-(?![p-][ \t])").match(self.text, self.at):
                break
            self.take(r"!|time(?:(?:[ \t]|\\\n)+(?:-p|--)(?=[ \t]))*")
            negated ^= keyword == "!"
            self._skip_blanks()
        commands = [self._command(keyword)]
        while self._skip_blanks() == "|" and self.peek(1) != "|":
            self.at += 2 if self.peek(1) == "&" else 1
            self._skip_lines()
            commands.append(self._command(self._keyword()))
        node = commands[0] if len(commands) == 1 else Pipeline(commands)
        return Negation(node) if negated else node

    def _command(self, keyword: str) -> Node:
        self.budget.spend(0.25)
        if keyword in OPENERS:
            self.at += len(keyword)
            node = self._compound(keyword)
        elif keyword and keyword != "time":
            raise self._unexpected()
        elif self.peek() != "(":
            return self._simple()
        elif not self.posix and (arithmetic := self.arithmetic()):
            node = arithmetic
        else:
            self.at += 1
            node = Subshell(self._list(")"))
        redirects = []
        while self._skip_blanks() and (redirect := self._redirect()):
            redirects.append(redirect)
        return Redirected(node, redirects) if redirects else node

    def _compound(self, keyword: str) -> Node:
        match keyword:
            case "{":
                return Sequence([self._list("}")])
            case "if":
                return self._if()
            case "while" | "until":
                condition = self._list("do")
                return While(condition if keyword == "while" else Negation(condition), self._list("done"))
            case "for" | "select":
                return self._for(keyword)
            case "case":
                return self._case()
            case "[[":
                return self._conditional()
            case "function":
                return self._function(self._required_word())
        self._skip_blanks()
        if self._keyword() not in OPENERS:
            self.take(r"\w+[ \t]+(?=\(|(?:\{|if|while|until|for|case)[ \t\n])")
        if self.take(r"[^ \t\n;&|()<>]+(?:[ \t]|\\\n|(?!))++(?=(?:\}|then|elif|else|fi|do|done|esac)(?:[\s;&|)]|\Z))"):
            raise Unreadable("bash reads the second word after `coproc` as a keyword")
        return Subshell(self._inner_command(), background=True)

    def _inner_command(self) -> Node:
        self.descend()
        node = self._command(self._keyword())
        self.depth -= 1
        return node

    def _if(self) -> If:
        branches = [(self._list("then"), self._list())]
        while self._accept("elif"):
            branches.append((self._list("then"), self._list()))
        otherwise = self._list() if self._accept("else") else None
        self._expect("fi")
        return If(branches, otherwise)

    def _for(self, keyword: str) -> Node:
        self._skip_blanks()
        if header := self.arithmetic():
            return While(header, self._loop_body())
        start = self.at
        name = self._required_word()
        if not (isinstance(name, str) and self.text[start : self.at].replace("\\\n", "").isidentifier()):
            raise self._unexpected()
        self._skip_lines()
        words: list[Word] = []
        if self._accept("in"):
            while self._skip_blanks() and self._word_list(words):
                pass
        else:
            words.append([Parameter("@", quoted=True)])
        # `select` goes round any number of times, with whatever is chosen.
        return For(name, [*words, UNKNOWN] if keyword == "select" else words, self._loop_body())

    def _loop_body(self) -> Node:
        if self._skip_blanks() == ";":
            self.at += 1
        self._skip_lines()
        if self._accept("{"):
            return self._list("}")
        self._expect("do")
        return self._list("done")

    def _case(self) -> Case:
        word = self._required_word(assigned=True)
        self._skip_lines()
        self._expect("in")
        arms: list[CaseArm] = []
        while True:
            self._skip_lines()
            if self._accept("esac"):
                return Case(word, arms)
            self.take(r"\(")
            patterns = [self._required_word()]
            while self._skip_blanks() == "|":
                self.at += 1
                patterns.append(self._required_word())
            self._expect(")")
            body = self._list(may_be_empty=True)
            ending = self.take(";;&|;;|;&")
            if not ending and self._keyword() != "esac":
                raise self._unexpected()
            arms.append(CaseArm(patterns, body, falls_through=bool(ending and ending.group() != ";;")))

    def _conditional(self) -> Conditional:
        words: list[Word] = []
        while not self._skip_lines() or not self.take(r"\](?:\\\n|(?!))*+\](?=(?:\\\n|(?!))*+(?:[ \t\n|&;)<>]|\Z))"):
            if operator := self.take(r"&&|\|\|?|[()]|[<>](?!\()"):
                words.append(operator.group())
            else:
                words.append(self._required_word())
            if words[-1] == "=~":
                words += self._regular_expression()
        return Conditional(words)

    def _regular_expression(self) -> list[Word]:
        """Inside its parentheses, blanks and operators are part of the expression."""
        self._skip_blanks()
        pieces, open_groups = [], 0
        while True:
            pieces.append(self.word())
            char = self.peek()
            if not char or (not open_groups and char not in "(|"):
                return pieces
            open_groups += (char == "(") - (char == ")")
            self.at += 1

    def _function(self, name: Word) -> Function:
        self._skip_blanks()
        self.take(r"\([ \t]*\)")
        self._skip_lines()
        if not isinstance(name, str):
            raise self._unexpected()
        return Function(name, self._inner_command())

    def _simple(self) -> Node:
        text, begin = self.text, self.at
        node = Simple([], [], [], [])
        words = node.words
        takes_assignments = True
        while True:
            start = self.at
            if takes_assignments and (assignment := self._assignment()):
                if words and assignment.items is None and "{" in text[start : self.at]:
                    # As an argument, it goes through brace expansion first.
                    self.at = start
                    if len(expanded := self.words()) > 1:
                        words += expanded
                        continue
                (node.declared if words else node.assignments).append(assignment)
                self._skip_blanks()
                continue
            if match := _EASY_WORD.match(text, self.at):
                words.append(match[match.lastindex or 0])
                self.at = match.end()
            else:
                char = self._skip_blanks()
                if not char or char in "\n;|)":
                    break
                if self.at > start:
                    continue
                if redirect := self._redirect():
                    node.redirects.append(redirect)
                    continue
                if char == "(" and len(words) == 1 and re.compile(r"\([ \t]*\)").match(text, self.at):
                    return self._function(words[0])
                if not self._word_list(words):
                    break
                if takes_assignments and "\\\n" in (raw := text[start : self.at]):
                    refuse_split_syntax(raw)
            if takes_assignments and words:
                if node.declared and len(words) > 1 and isinstance(words[-1], str) and words[-1].startswith("-"):
                    # After an assignment it is no option, only a name that bash refuses.
                    words.pop()
                takes_assignments = isinstance(words[0], str) and words[0] in DECLARING
        if self.at == begin:
            raise self._unexpected()
        return node
