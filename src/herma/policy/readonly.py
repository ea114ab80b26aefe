"""Which commands are known to change nothing, so that they need no checkpoint."""

import re

from herma.policy.rules.git.call import READING_VERBS, split_call
from herma.policy.scene import Effects
from herma.shell.command import Command
from herma.shell.options import Options

# Their writes, such as `sort -o` or `find -delete`, are seen as effects or as commands of their own.
_READERS = frozenset(
    """
    : . [ alias basename bash break cat cd cksum cmp column comm command continue cut dash date declare df diff
    dirname du echo egrep env eval exit export expr false fgrep file find fold free grep head hexdump hostname id jq
    let local ls md5sum nl nproc od paste popd printenv printf ps pushd pwd read readlink realpath return rev seq set
    sh sha1sum sha256sum sha512sum shift sleep sort stat strings tac tail tee test time timeout tr true type uname
    unset uptime wait wc which whoami xargs
    """.split()
)


def only_reads(effects: Effects) -> bool:
    return not (effects.written or effects.removed or effects.writes_unknown) and all(map(_reads, effects.programs))


def _reads(command: Command) -> bool:
    if "/" in command.argv[0] and not command.argv[0].startswith(("/bin/", "/usr/bin/")):
        return False
    if command.frame.lenient or "PATH" in command.state or "PATH" in command.env:
        return False
    if command.name == "git":
        call = split_call(command)
        writes = any(arg.startswith(("--output", "-O", "--open-files", "--ext-diff")) for arg in call.args)
        return call.verb in READING_VERBS and not (writes or call.settings)
    if command.name == "sed":
        options = Options(command.args)
        is_plain = all(name in ("-n", "-E", "-r") for name, _ in options.given)
        return is_plain and bool(re.fullmatch(r"(?:(?:[\d$,]|/[^/\\]*/)*[pqd];? *)+", "".join(options.operands[:1])))
    if command.name == "rg":
        return not any(arg.startswith(("--pre", "--hostname-bin")) for arg in command.args)
    if command.name in ("bash", "sh", "dash", "."):
        return command.args[:1] in (["-c"], ["-lc"])
    return command.name in _READERS
