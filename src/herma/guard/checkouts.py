"""What a checkout or a merge writes that the sandbox protects. Git would move the branch, and leave those behind."""

import contextlib
import os
from collections.abc import Iterator

from herma.backends.protocol import Bounds
from herma.backends.sandbox.gitconfig import settings_in
from herma.backends.sandbox.repositories import enclosing_repository, read_small
from herma.guard.repository import GitFailed, Repository
from herma.policy.places import HOST_EXECUTED, is_within
from herma.shell.marks import is_literal
from herma.shell.options import Options

_VALUED = "-b -B -c -C --create --force-create --orphan -m --message -s --strategy -X --onto --source -x --exec"
_FOLLOW_UPSTREAM = ("merge", "pull", "rebase")
_RESUME = ("--abort", "--continue", "--skip", "--quit")


def closed_paths(verb: str, args: list[str], folder: str, plan: Bounds, repository: Repository) -> Iterator[str]:
    top, git_folders = enclosing_repository(folder)
    if top != repository.root:
        return
    options = Options(args, _VALUED if verb == "merge" else _VALUED.replace(" -m ", " "))
    words = list(filter(is_literal, options.operands))
    if verb in ("checkout", "restore", "rm") and not options.has_exactly("--cached", "--staged"):
        paths = (os.path.normpath(os.path.join(folder, word)) for word in words)
        yield from (path for path in paths if is_within(path, top) and _is_protected(path, top, plan))
    if not _may_rewrite_whole_tree(verb, options):
        return
    if not plan.can_write(top):
        yield top  # The workspace is one folder of the repository.
    if verb in ("am", "cherry-pick", "revert") or options.has(*_RESUME):
        return
    names = [name for name in HOST_EXECUTED if not name.startswith(".git/")]
    settings = settings_in(read_small(f"{git_folders[0]}/config"))
    hooks = (os.path.normpath(os.path.join(top, each.value or "")) for each in settings if each.key == "core.hookspath")
    names += [path for path in hooks if is_within(os.path.dirname(path), top)]
    for commit in _commits(verb, words):
        with contextlib.suppress(GitFailed):
            yield from repository.differing(commit, names, *["--merge-base"] * (verb in ("merge", "pull")))
            return


def _is_protected(path: str, top: str, plan: Bounds) -> bool:
    return any(is_within(path, f"{top}/{name}") for name in HOST_EXECUTED) and not plan.can_write(path)


def _may_rewrite_whole_tree(verb: str, options: Options) -> bool:
    if verb not in ("checkout", "switch"):
        return options.has("--hard", "--merge", "--keep") if verb == "reset" else verb not in ("restore", "rm")
    names_paths = options.separator is not None and options.separator < len(options.operands)
    is_one_commit = len(options.operands) == 1 and options.operands != ["."]
    return is_one_commit and not names_paths and not options.has("-p", "--patch")


def _commits(verb: str, words: list[str]) -> list[str]:
    """The names that git may mean. For a pull, only what has been fetched already is known."""
    if verb == "pull" and len(words) > 1:
        return ["/".join(words[:2])]
    if verb == "pull" or not words:
        return ["@{upstream}"] * (verb in _FOLLOW_UPSTREAM)
    return ["@{-1}"] if words[0] == "-" else [words[0], f"origin/{words[0]}"]
