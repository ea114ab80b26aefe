"""git, and other version control. The verbs are loaded when git is first met."""

from herma.policy.rules import writing
from herma.policy.rules.git.call import split_call
from herma.policy.rules.git.rules import CLEANS, DISCARDS, DROPS_HISTORY, FORCE_PUSH, RULES
from herma.policy.rules.table import Row, by_rows, unless, word
from herma.policy.scene import Scene, handlers
from herma.shell.command import Command

__all__ = ["CLEANS", "DISCARDS", "HANDLERS", "RULES", "check_redirect", "split_call"]

_ROWS: tuple[Row, ...] = (
    ("bfg", DROPS_HISTORY, "."),
    ("hg sl", DISCARDS, unless("-n") + r"(?:revert .*(?:-C|--no-backup)|(?:up\w*|co|checkout|goto) .*(?:-C|--clean))"),
    ("hg sl", CLEANS, unless("-p|--print") + r"(?:purge|clean)\b"),
    ("hg", DROPS_HISTORY, r"^(?:strip|rollback)\b"),
    ("hg", FORCE_PUSH, "^(?=push ).*" + word("-f|--force")),
    ("pre-commit prek lefthook husky overcommit", writing.PERSISTS, r"^(?:--)?(?:install|init)(?: |$)"),
    ("svn", DISCARDS, r"^revert "),
    ("svn", CLEANS, r"^cleanup .*--remove-(?:unversioned|ignored)"),
)


def _git(command: Command, scene: Scene) -> str | None:
    from herma.policy.rules.git.verbs import judge

    return judge(command, scene)


def _patch(command: Command, scene: Scene) -> None:
    from herma.policy.rules.git.worktree import check_reversed_diff

    check_reversed_diff(command, command.args, scene)


def check_redirect(scene: Scene, site: Command, path: str) -> None:
    """Judges where the output of the program that has just run goes, if that was git."""
    programs = scene.effects.programs
    if programs and programs[-1].name == "git":
        from herma.policy.rules.git.worktree import check_restoring

        check_restoring(split_call(programs[-1]), scene, site.absolute(path))


HANDLERS = by_rows(_ROWS) | handlers({"git git-filter-repo": _git, "patch": _patch})
