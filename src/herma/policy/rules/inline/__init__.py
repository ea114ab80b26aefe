"""Code in languages other than the shell's, judged by handing what it does to the rules for the shell.

`interpreters` finds the code on a command line, and `code` gives it to a reader: `python` by its syntax tree,
`command_languages` word by word, and `loose_reading` for the rest. A reader works out `values`, and looks each call up
(`calls`) in a table of `libraries`. Its entries are `actions`, which have effects, and `text` functions, which do not.
Every effect goes through `run` to the rule for the same thing in the shell.

Each module is imported when one of its programs is first met, so that other commands pay nothing for it.
"""

from functools import cache
from importlib import import_module

from herma.model import Rule
from herma.policy.scene import Handler, handlers


@cache
def _load(module: str, function: str) -> Handler:
    handler: Handler = getattr(import_module(f"{__name__}.{module}"), function)
    return handler


def _on_demand(module: str, function: str) -> Handler:
    return lambda command, scene: _load(module, function)(command, scene)


_SED, _AWK = "sed gsed", "awk gawk mawk nawk"

RULES: tuple[Rule, ...] = ()
JUDGES_OWN_READS = frozenset(f"{_SED} {_AWK}".split())
"""Programs whose handlers here know which of their arguments they read."""
HANDLERS: dict[str, Handler] = handlers(
    {
        _SED: _on_demand("sed", "judge"),
        _AWK: _on_demand("awk", "judge"),
        "python pythonw py pypy ipython jython micropython node nodejs tsx ts-node zx deno perl ruby jruby irb php lua"
        " luajit rscript r julia osascript tclsh wish expect": _on_demand("interpreters", "judge"),
        "swift guile racket sbcl clisp clojure bb elixir iex erl escript groovy jshell kotlin scala runghc runhaskell"
        " ghci ocaml raku octave dart nu xonsh elvish qjs jrunscript": _on_demand("interpreters", "judge_origin"),
        "pwsh powershell": _on_demand("interpreters", "judge_powershell"),
        "django-admin django rails artisan": _on_demand("interpreters", "judge_console"),
        "npm yarn pnpm": _on_demand("tasks", "judge_package_script"),
        "bun": _on_demand("tasks", "judge_bun"),
        "make gmake": _on_demand("tasks", "judge_make"),
    }
)
