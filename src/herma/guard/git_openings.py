"""What git and the installers of its hooks need opened, although they name no such path."""

import os
from collections.abc import Iterator

from herma.backends.protocol import Bounds
from herma.backends.sandbox.repositories import enclosing_repository, linked_work_trees, read_small
from herma.guard.facts import DiskFacts
from herma.policy.places import is_within
from herma.policy.rules.git import split_call
from herma.shell.command import Command
from herma.shell.marks import is_literal
from herma.shell.options import Options

HOOK_INSTALLERS = ("pre-commit", "pre_commit", "prek", "lefthook", "husky")
_USE_REMOTE = ("clone", "fetch", "ls-remote", "pull", "push")
_CHANGE_WORK_TREE = frozenset(
    "add am apply checkout cherry-pick clean commit fetch merge mv pull rebase reset restore revert rm switch".split()
)
_CHECK_OUT = _CHANGE_WORK_TREE - {"add", "apply", "clean", "commit", "fetch", "mv"}
# With any other, `git config` reads, removes, or writes some other file.
_SETTING_OPTIONS = ("--local", "--add", "--replace-all", "--type", "--bool", "--int", "--path")
_HUSKYS_HOOKS = ".husky/_"


def git_paths(programs: list[Command], plan: Bounds, workspace: str, facts: DiskFacts) -> tuple[list[str], list[str]]:
    """Those to read, and those to write."""
    read: list[str] = []
    write: list[str] = []
    # After `git init` or `git clone`, the repository that holds a folder now may not be the one that will.
    is_settled = True
    for command in (each for each in programs if each.name == "git" or each.name in HOOK_INSTALLERS):
        verb, args, cwd = command.name, command.args, command.cwd
        if command.name == "git":
            call = split_call(command)
            verb, args, cwd = call.verb, call.args, call.command.cwd
            is_settled &= verb not in ("init", "clone")
        if command.frame.lenient or not is_literal(cwd):
            continue
        folder = os.path.realpath(cwd)
        if command.name == "git":
            reads, folders = _other_repositories(command, folder, plan, workspace)
            read += reads
            write += [path for path in folders if os.path.isdir(path) and not plan.can_write(path)]
        if is_settled and os.path.isdir(folder) and not (command.name == "git" and call.is_redirected):
            write += _settings_and_hooks(verb, args, folder)
            if verb in _CHECK_OUT and (repository := facts.repository(folder)):
                from herma.guard.checkouts import closed_paths

                write += closed_paths(verb, args, folder, plan, repository)
    return read, write


def _other_repositories(command: Command, folder: str, plan: Bounds, workspace: str) -> tuple[list[str], list[str]]:
    call = split_call(command)
    operands = Options(call.args).operands
    read: list[str] = []
    write: list[str] = []
    if call.verb in _USE_REMOTE:
        from herma.guard.host_tools.remotes import named_url

        if url := named_url(command).removeprefix("file://"):
            (write if call.verb == "push" else read).append(os.path.realpath(os.path.join(folder, url)))
    if call.verb in _CHANGE_WORK_TREE and not is_within(folder, workspace):
        write.append(folder)
    elif call.verb == "worktree" and operands[:1] in (["remove"], ["move"]):
        named = (os.path.realpath(call.command.absolute(word)) for word in operands[1:] if is_literal(word))
        write += [os.path.dirname(path) for path in named if not plan.can_write(path)]
    elif call.verb == "worktree" and operands[:1] == ["prune"]:
        read += linked_work_trees(folder)  # Git takes a hidden work tree for deleted, and forgets it.
    return read, write


def _settings_and_hooks(verb: str, args: list[str], folder: str) -> Iterator[str]:
    """`verb` is git's, or the name of an installer."""
    if verb == "config":
        options = Options(args, "--type")
        words = options.operands[options.operands[:1] == ["set"] :]
        if len(words) > 1 and "." in words[0] and all(name in _SETTING_OPTIONS for name, _ in options.given):
            yield from _for_setting(words[0], words[1], folder)
    elif verb == "husky" and args in ([], ["init"], ["install"]):
        yield from _for_setting("core.hooksPath", _HUSKYS_HOOKS, folder)
    elif verb in (*HOOK_INSTALLERS, "lfs") and args[:1] in (["install"], ["uninstall"]):
        if {"-h", "--help", "--skip-repo"}.isdisjoint(args):
            yield from (f"{common}/hooks/" for common in enclosing_repository(folder)[1][:1])


def _for_setting(key: str, value: str, cwd: str) -> Iterator[str]:
    """Unless a person opens the file for it, a setting that may run a program is taken out again."""
    from herma.backends.sandbox.gitconfig import Setting, is_inert, settings_in

    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    setting = Setting(section.lower(), subsection if has_subsection else None, name.lower(), value)
    top, folders = enclosing_repository(cwd)
    if not folders or not is_literal(key) or is_inert(setting):
        return
    if setting not in settings_in(read_small(config := f"{folders[0]}/config")):
        yield config
        hooks = os.path.realpath(os.path.join(top, value)) if is_literal(value) else top
        if setting.key == "core.hookspath" and hooks != top and is_within(hooks, top):
            yield f"{hooks}/"
