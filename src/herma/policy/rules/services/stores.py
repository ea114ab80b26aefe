"""Databases that do not speak SQL, and the consoles of frameworks."""

import re

from herma.policy.rules import reading, unseen
from herma.policy.rules.services.call import Call
from herma.policy.rules.services.rules import DISRUPTS, ERASES_DATA
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import is_foreign, is_unknown, plain
from herma.shell.options import Options

_REDIS_OPTIONS = (
    "-h -p -s -a -u -n -r -i -d -D -t --user --pass --cacert --cacertdir --cert --key --sni --pattern --count"
    " --eval --rdb --url --host --port"
)
_REDIS_ERASES = (
    r"(?i)(?:flushall|flushdb|del|unlink|getdel|hdel|xdel|xtrim|ltrim|srem|zrem\w*|lrem|swapdb|replicaof|slaveof"
    r"|\w+\.(?:del|drop\w*|delete)|cluster (?:reset|flushslots|forget)|(?:function|script) (?:flush|delete)|acl deluser"
    r"|xgroup destroy|--cluster del-node)(?: |$)"
)
_REDIS_DISRUPTS = (
    r"(?i)(?:shutdown|debug (?:segfault|sleep|restart)|client (?:kill|pause)|(?:cluster )?failover)(?: |$)"
)
_LUA_ERASES = r"(?i)call\s*\(\s*['\"](?:flushall|flushdb|del|unlink)['\"]"
_STRINGS = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|//[^\n]*"""
_MONGO = (
    r"\.\s*(?:drop\w*|delete(?:One|Many)|remove|findOneAndDelete|_drop\w*|truncate)\s*\("
    r"|\.\s*(?:updateMany|update)\s*\(\s*\{\s*\}|Command\s*\(\s*\{\s*(?:drop\w*|delete)\s*:"
)
# The options that take code, and what in that code erases.
_LANGUAGES = {
    "mongo": (("--eval", "-e"), _MONGO),
    "mongosh": (("--eval", "-e"), _MONGO),
    "arangosh": (("--javascript.execute-string",), _MONGO),
    "cypher-shell": ((), r"(?i)(?<![\w.:`])(?:delete\s+\w|drop\s+\w|create\s+or\s+replace\s+database)"),
    "hbase": ((), r"(?m)(?:^|;)[ \t]*(?:drop\w*|truncate\w*|delete\w*)\b"),
    "zkcli": ((), r"(?m)^(?:delete|deleteall|rmr)\b"),
    "nsupdate": ((), r"(?im)^[ \t]*(?:update +)?del(?:ete)?\b"),
    "rails": ((), r"\.(?:delete_all|destroy_all|drop_table|truncate\w*|destroy_by|delete_by)\b"),
    "manage": (("-c", "--command"), r"\.all\(\)\.(?:delete|update)\(|\)\.delete\("),
    "django-admin": (("-c", "--command"), r"\.all\(\)\.(?:delete|update)\(|\)\.delete\("),
    "artisan": (("--execute",), r"(?:::|->)(?:truncate|delete|forceDelete|drop\w*|destroy)\("),
}
_CONSOLES = {"rails": ("runner", "r", "console", "c"), "artisan": ("tinker",)}
_CONSOLES |= dict.fromkeys(("manage", "django-admin"), ("shell", "shell_plus"))


def read(name: str, call: Call, command: Command, scene: Scene) -> None:
    if name not in _LANGUAGES:
        _redis(call, command, scene)
        return
    if name in _CONSOLES and "".join(call.path[:1]) not in _CONSOLES[name]:
        return
    options, erases = _LANGUAGES[name]
    texts = call.values(*options) or [command.stdin or ""]
    if not options:
        texts += call.args
    for path in [arg for arg in call.args if arg.endswith((".js", ".cypher", ".cql")) and " " not in arg]:
        texts += [source.text for source in reading.sources(scene, command, path)]
    for text in texts:
        # `db["x"]["drop"]()` and `{"drop": "x"}` name a method in a string.
        code = re.sub(r"""\[["'](\w+)["']\](?=\()""", r".\1", re.sub(r"""["'](\w+)["'](?=\s*:)""", r"\1", plain(text)))
        if re.search(erases, re.sub(_STRINGS, "''", code)):
            scene.flag(ERASES_DATA, command)
        elif "shutdownServer(" in code:
            scene.flag(DISRUPTS, command)
        elif text and (is_foreign(text[:3])):
            unseen.flag_unknown_code(scene, command, f"`{command.name}` runs it", text)


def _redis(call: Call, command: Command, scene: Scene) -> None:
    options = Options(call.args, _REDIS_OPTIONS, leading=True)
    words = ["--cluster"] * options.has_exactly("--cluster") + options.operands
    if words[:2] == ["--cluster", "call"]:
        words = words[3:]
    lines = [" ".join(words)] if words else (command.stdin or "").replace("\\n", "\n").splitlines()
    scripts = [source.text for path in options.values("--eval") for source in reading.sources(scene, command, path)]
    for line in (plain(line).strip().lstrip("\"'") for line in lines):
        if line[:4].lower() == "eval":
            scripts.append(line)
        elif re.match(_REDIS_ERASES, line) and line.lower().split()[1:] != ["no", "one"]:
            scene.flag(ERASES_DATA, command)
        elif re.match(_REDIS_DISRUPTS, line):
            scene.flag(DISRUPTS, command)
        elif is_unknown(line[:1]):
            unseen.flag_unknown_code(scene, command, f"the `{command.name}` command is not known", line)
    if any(re.search(_LUA_ERASES, script) for script in scripts):
        scene.flag(ERASES_DATA, command)
