"""The git commands that throw away work in the working tree."""

from collections.abc import Callable

from herma.policy.places import is_within
from herma.policy.rules import deleting, floor
from herma.policy.rules.git.call import Call, is_branch, is_so, note_success, root, split_call
from herma.policy.rules.git.rules import CLEANS, DISCARDS, DROPS_HISTORY
from herma.policy.scene import Place, Scene
from herma.shell.command import Command
from herma.shell.marks import STAR, is_literal, is_unknown, with_globs
from herma.shell.options import Options
from herma.shell.patterns import matches

_SAVED, _ALL_SAVED, _STAGED = "changes are saved", "untracked files are saved", "changes are staged"


def is_fresh_repository(call: Call, scene: Scene) -> bool:
    place = scene.locate(".", call.command)
    return not (place.machine or call.is_redirected or scene.tree.moved) and scene.tree.is_in_clone(place.path)


def _is_saved(call: Call, scene: Scene, fact: str) -> bool:
    return not (scene.worktree_changes or scene.tree.moved) and is_so(call, scene, fact)


def note_stash(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-m --message")
    scene.worktree_changes |= call.args[:1] in (["pop"], ["apply"], ["branch"])
    is_whole = options.operands in ([], ["push"]) or options.operands[:1] == ["save"]
    if is_whole and _has_only(options, "-m --message -q --quiet -k --keep-index -u --include-untracked -a --all"):
        note_success(call, scene, _SAVED)
        if options.has_exactly("-u", "--include-untracked", "-a", "--all"):
            note_success(call, scene, _ALL_SAVED)


def note_add(call: Call, scene: Scene) -> None:
    options = Options(call.args)
    is_whole = options.has_exactly("-A", "--all", "-u", "--update") and not options.operands
    is_whole |= options.operands == ["."] and call.command.cwd == root(call, scene)
    if is_whole and _has_only(options, "-A --all -u --update -v"):
        note_success(call, scene, _STAGED)


def _commit(call: Call, scene: Scene) -> None:
    options, scene.commits = Options(call.args, "-m --message -F --file"), True
    plain = "-m --message -F --file -a --all -q --quiet -s --signoff -n --no-verify --amend --no-edit --allow-empty"
    is_whole = options.has_exactly("-a", "--all") or (is_so(call, scene, _STAGED) and not scene.unstages)
    if is_whole and not options.operands and _has_only(options, plain):
        note_success(call, scene, _SAVED)


def _has_only(options: Options, names: str) -> bool:
    return {name for name, _ in options.given} <= set(names.split())


def _discard(call: Call, scene: Scene, pathspecs: list[str], *, may_be_saved: bool = True) -> None:
    """Asks if any file that the pathspecs name has changes. None at all means the whole tree."""
    command = call.command
    is_saved = may_be_saved and _is_saved(call, scene, _SAVED)
    if is_saved or is_fresh_repository(call, scene) or "--help" in call.args[-1:]:
        return
    folder = scene.locate(".", command)
    is_knowable = folder.is_known and is_literal(folder.path) and not (folder.machine or call.is_redirected)
    changed = scene.facts.uncommitted(folder.path) if is_knowable and not scene.worktree_changes else None
    if not folder.machine and folder.is_known:
        scene.effects.written.add(folder.path)
    if changed is None:
        scene.flag(DISCARDS, command, definite=folder.is_known)
        return
    if command.frame.lenient and any(map(is_unknown, pathspecs)):
        return
    if pathspecs and not any(spec.startswith(":") or is_unknown(spec) for spec in pathspecs):
        wanted = [scene.locate(with_globs(spec), command, follow=False).path for spec in pathspecs]
        changed = [
            path
            for path in changed
            if any(is_within(path, each) or matches(path, each) or matches(path, f"{each}/{STAR}") for each in wanted)
        ]
    for path in changed[:1] if len(changed) == 1 else [folder.path] if changed else []:
        scene.flag_place(DISCARDS, command, Place(path, None), "discards changes in", changed)


def _reset(call: Call, scene: Scene) -> None:
    options = Options(call.args)
    revision = "".join(options.operands[: options.separator][:1]) or "HEAD"
    moves = revision != "HEAD" and (is_unknown(revision) or not _may_be_path(call, scene, revision))
    if options.has("--hard"):
        # Going to another commit may leave behind the very one that saved the changes.
        _discard(call, scene, [], may_be_saved=not (moves and scene.commits))
    else:
        scene.worktree_changes |= moves


def _checkout(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-b -B -c -C --orphan --conflict")
    words = options.operands[options.separator or 0 :]
    if any(is_branch(call, scene, name) for name in options.values("-B", "-C")):
        scene.flag(DROPS_HISTORY, call.command)
    for name in options.values("-b", "-c"):
        note_success(call, scene, f"{name} is new")
    # Taking one side of a conflict is ordinary. Only a wide sweep also catches files that are merely changed.
    takes_side = options.has_exactly("--ours", "--theirs") and "." not in words
    if call.verb == "checkout" and words and not (takes_side or options.has_exactly("-b", "-B", "--orphan")):
        # The first word may be a branch; then it matches no changed file, and nothing is lost.
        is_revision = len(words) == 1 and options.separator is None and (is_unknown(words[0]) or words[0] == "-")
        if not is_revision and (options.separator is not None or len(words) > 1 or _may_be_path(call, scene, words[0])):
            _discard(call, scene, words)
    is_forced = options.has("-f", "--force", "--discard-changes") or options.has_exactly("--pathspec-from-file")
    if (is_forced and options.separator is None) or (_answers_for_hunks(call, options) and not words):
        _discard(call, scene, [])


def _answers_for_hunks(call: Call, options: Options) -> bool:
    """As in `yes | git checkout -p`."""
    return options.has("-p", "--patch") and call.command.stdin is not None


def _may_be_path(call: Call, scene: Scene, word: str) -> bool:
    place = scene.locate(word, call.command, follow=False)
    if place.machine or not place.is_known:
        return word.startswith((".", ":")) or STAR in word
    return not is_literal(word) or word[0] == ":" or "*" in word or scene.tree.kind(place.path) is not None


def _restore(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-s --source")
    if options.has("-W", "--worktree") or not options.has_exactly("-S", "--staged"):
        if options.operands or options.has("--pathspec-from-file") or _answers_for_hunks(call, options):
            _discard(call, scene, options.operands)


def _forced(*flags: str) -> Callable[[Call, Scene], None]:
    def judge(call: Call, scene: Scene) -> None:
        options = Options(call.args)
        if options.has(*flags) and not options.has_exactly("--cached", "-n", "--dry-run"):
            _discard(call, scene, options.operands if call.verb == "rm" else [])

    return judge


def _is_plain_path(pathspec: str) -> bool:
    is_plain = is_literal(pathspec) and "*" not in pathspec and not pathspec.startswith((".", ":"))
    return is_plain and {".", ".."}.isdisjoint(pathspec.split("/"))


def _clean(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-e --exclude")
    if options.has_exactly("-n", "--dry-run") or not (options.has("-f", "--force", "-i") or call.settings):
        return
    tree = scene.locate(call.work_tree, call.command)
    if options.has("-d") and not options.operands and floor.is_floor(scene, tree):
        scene.flag_place(floor.WIPE, call.command, tree, "deletes what git does not hold in")
    # A stash holds neither ignored files nor the nested repositories that a second -f deletes.
    is_wider = options.has("-x", "-X") or sum(name in ("-f", "--force") for name, _ in options.given) > 1
    if is_fresh_repository(call, scene) or (_is_saved(call, scene, _ALL_SAVED) and not is_wider):
        return
    if options.operands and all(map(_is_plain_path, options.operands)):
        for word in options.operands:
            deleting.delete(scene, call.command, word + STAR * (not word.endswith("/")), recursive=True)
    else:
        scene.flag(CLEANS, call.command)


def _apply(call: Call, scene: Scene) -> None:
    from herma.policy.rules.edits import diffs

    check_reversed_diff(call.command, call.args, scene)
    options = Options(call.args, "-p -C --directory --exclude --include --whitespace")
    if options.has("--apply") or not options.has_exactly("--check", "--stat", "--numstat", "--summary", "--cached"):
        diffs.apply(scene, call.command, options, options.operands)


def check_reversed_diff(command: Command, args: list[str], scene: Scene) -> None:
    """`git diff | git apply -R` is `git restore` by another name."""
    options, before = Options(args), scene.effects.programs[-2:-1]
    if command.stdin is None or not (before and before[0].name == "git" and options.has("-R", "--reverse")):
        return
    diff = split_call(before[0])
    if diff.verb == "diff" and not options.has_exactly("--check", "--stat", "--cached", "--dry-run"):
        words = [word for word in Options(diff.args).operands if word != "HEAD"]
        _discard(diff, scene, words)


def check_restoring(call: Call, scene: Scene, path: str) -> None:
    """So is `git show HEAD:file > file`."""
    shown = [arg.partition(":")[2].removeprefix("./") for arg in call.args] if call.verb in ("show", "cat-file") else []
    if any(name and path.endswith(f"/{name}") for name in shown) and scene.in_workspace(path):
        _discard(call, scene, [path])


VERBS: dict[str, Callable[[Call, Scene], None]] = {
    "reset": _reset,
    "checkout": _checkout,
    "switch": _checkout,
    "restore": _restore,
    "rm": _forced("-f", "--force"),
    "checkout-index": _forced("-f", "--force"),
    "read-tree": _forced("--reset"),
    "clean": _clean,
    "apply": _apply,
    "commit": _commit,
}
