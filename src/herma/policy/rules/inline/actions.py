"""What library functions do to files, processes and the network. The languages' tables share these."""

import re
from functools import partial

from herma.policy.rules import file_tools, guard, unseen
from herma.policy.rules.inline.calls import Action, Call
from herma.policy.rules.inline.values import (
    Choice,
    Function,
    Thing,
    Value,
    combinations,
    item_of,
    text_of,
    texts_in,
    unknown_from,
)
from herma.shell.marks import DOWNLOADED, NAME, SECRET, UNKNOWN, is_foreign, is_literal, with_globs

_PATH = ("path", "file", "filename", "name", "x", "**")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")


def _paths(value: Value) -> list[str]:
    """An open file stands for its path."""
    if isinstance(value, Thing) and value.name == "file":
        return [text_of(value.owner)]
    return [] if value is None else texts_in(value)


def delete(call: Call, *, recursive: bool = False) -> Value:
    for path in _paths(call.arg(0, *_PATH)):
        call.run.delete(path, recursive=recursive or call.option("recursive") not in (None, 0))
    return None


def delete_each(call: Call, *, recursive: bool = False) -> Value:
    # Under `perl -n`, `$_` is each line of the input in turn.
    lines: Value = [*(call.run.command.stdin or UNKNOWN).splitlines()]
    paths = [lines if isinstance(arg, Thing) and arg.owner == "/dev/stdin" else arg for arg in call.args]
    return delete(call.given([each for each in paths if isinstance(each, str | list | Thing)]), recursive=recursive)


delete_tree = partial(delete, recursive=True)
delete_trees = partial(delete_each, recursive=True)


def delete_matches(call: Call) -> Value:
    """For functions that expand wildcards and `~` themselves."""
    recursive = "rimraf" in call.name or (call.arg(1, "recursive") or 0) != 0
    for path in _paths(call.arg(0, *_PATH)):
        call.run.delete(with_globs(call.run.with_home(path)), recursive=recursive)
    return None


def read(call: Call) -> Value:
    files = [call.run.read(path) for path in _paths(call.arg(0, *_PATH))]
    return files[0] if len(files) == 1 else unknown_from(*files)


def write(call: Call) -> Value:
    appends = "append" in call.verb.lower() or any(
        flag in ("a", "a+") or "APPEND" in flag
        for flag in (getattr(arg, "name", text_of(arg)) for arg in (*call.args[2:], *call.keywords.values()))
    )
    for path in _paths(call.arg(0, *_PATH)):
        call.run.write(path, call.text(1, "data"), append=appends)
    return None


def open_file(call: Call) -> Value:
    target, mode = call.arg(0, *_PATH), call.arg(1, "mode", "flags")
    if isinstance(target, Thing) and target.name in ("file", "socket", "response"):
        return target
    return opened(call, text_of(target), "r" if mode is None else text_of(mode))


def opened(call: Call, path: str, mode: str) -> Value:
    if is_literal(mode) and not any(letter in mode for letter in "wax+"):
        return call.run.read(path)
    file = call.run.read(path) if "w" not in mode and ("+" in mode or not is_literal(mode)) else None
    if "w" in mode:
        call.run.empty(path)
    else:
        call.run.write(path, "", append=True)
    return file or Thing("file", UNKNOWN, path)


def put(call: Call) -> Value:
    """Writes to what is already open: a file, a socket, or a child process."""
    target, text = call.arg(0), "".join(texts_in(list(call.args[1:])))
    if isinstance(target, Thing) and target.name == "file" and target.owner != "/dev/stdin":
        call.run.write(text_of(target.owner), text, append=True)
    elif isinstance(target, Thing) and target.name in ("socket", "connection", "Request"):
        call.run.connect(texts_in(target.owner)[0], text)
    elif isinstance(target, Thing) and target.name == "child" and isinstance(target.owner, list):
        text = text or call.text_option("input") or ""
        return call.run.start(texts_in(target.owner), stdin=text) if text else target.text
    else:
        call.run.show(text)
    return UNKNOWN


def show(call: Call) -> Value:
    target = call.option("file")
    text = " ".join(texts_in(list(call.args))) + "\n"
    return put(call.given(target, text))


def move(call: Call) -> Value:
    target = call.text(1, "dst", "target", "to")
    for source in _paths(call.arg(0, "src", "from")):
        if call.verb in ("move", "mv"):
            call.run.start(["mv", "--", source, target])
        else:
            file_tools.move(call.run.scene, call.run.command, source, target)
    return target


def like(*argv: str, order: tuple[int, ...] = (0,)) -> Action:
    """A function that does what a program does with these of its arguments."""

    def action(call: Call) -> Value:
        given = [*call.args, *call.keywords.values()]
        call.run.start([*argv, *(word for at in order if at < len(given) for word in _paths(given[at]))])
        return UNKNOWN

    return action


copy = like("cp", "-r", "--", order=(0, 1))
make_folder = like("mkdir", "-p", "--")
remove_folder = like("rmdir", "--")
symlink = like("ln", "-s", "--", order=(0, 1))
link = like("ln", "--", order=(0, 1))
touch = like("touch", "--")
truncate = like("truncate", "-s0", "--")


def change(program: str, *, path_first: bool) -> Action:
    def action(call: Call) -> Value:
        setting = call.arg(int(path_first), "mode", "user", "uid")
        word = f"{setting & 0o7777:o}" if isinstance(setting, int) else text_of(setting)
        paths = call.arg(0, *_PATH) if path_first else list(call.args[1 + (program == "chown") :])
        call.run.start([program, *["-R"] * call.verb.endswith("_R"), "--", word, *_paths(paths)])
        return None

    return action


def kill(*, signal_first: bool) -> Action:
    def action(call: Call) -> Value:
        signal, process = call.arg(int(not signal_first)), call.arg(int(signal_first))
        if isinstance(process, int | str):
            call.run.start(["kill", "-s", "0" if signal in (0, "0") else "KILL", "--", text_of(process)])
        return None

    return action


def fork(call: Call) -> Value:
    call.run.forks += 1
    return UNKNOWN


def change_folder(call: Call) -> Value:
    call.run.change_folder(call.text(0, *_PATH))
    return None


def _circumstances(call: Call) -> dict[str, str | None]:
    stdin = call.text_option("input", "stdin")
    return {"cwd": call.text_option("cwd", "chdir"), "stdin": None if stdin == UNKNOWN else stdin}


def shell(call: Call) -> Value:
    text = call.text(0, "cmd", "command", "args")
    return Thing("child", call.run.shell(text, **_circumstances(call)), ["sh", "-c", text])


def _start(call: Call, words: list[Value]) -> Value:
    outputs = []
    for each in combinations(words):
        argv = [text_of(word) for word in each]
        outputs.append(call.run.start(argv, **_circumstances(call)))
    output = outputs[0] if len(outputs) == 1 else unknown_from(*outputs)
    return Thing("child", output, list(argv))


def _words(call: Call) -> list[Value]:
    given: list[Value] = [arg for arg in call.args if not isinstance(arg, dict | Function)]
    given = given or [call.option("args", "cmd")]
    return [word for arg in given for word in (arg if isinstance(arg, list) else [arg])]


def start(call: Call) -> Value:
    """A program and its arguments, in lists or not, which no shell reads unless that is asked for."""
    words = _words(call)
    if call.option("shell") in (None, 0):
        more = call.option("args") if call.args else None
        return _start(call, words + (more if isinstance(more, list) else []))
    return shell(call.given(" ".join(map(text_of, words))))


def replace_process(call: Call) -> Value:
    """The `exec` family, in which the program is named twice."""
    words = _words(call)[call.verb.startswith("spawn") :]
    return _start(call, words[:1] + words[2:])


def shell_or_start(call: Call) -> Value:
    """One string goes to a shell, and several are a program and its arguments."""
    words = _words(call)
    if len(words) == 1 and not isinstance(words[0], Choice):
        return shell(call.given(*words))
    return _start(call, words)


def evaluate(call: Call) -> Value:
    code = call.arg(0, "source", "text")
    if isinstance(code, Thing) and code.name == "file" and code.owner != "/dev/stdin":
        call.run.run_file(text_of(code.owner))
        return UNKNOWN
    return None if isinstance(code, Function) else call.run.run_code(text_of(code))


def evaluate_file(call: Call) -> Value:
    call.run.run_file(call.text(0, *_PATH))
    return UNKNOWN


def unpickle(call: Call) -> Value:
    """Formats whose data can run code when it is loaded."""
    if DOWNLOADED in call.text(0):
        call.run.flag_unknown(call.text(0))
    return unknown_from(*call.args)


def request(call: Call) -> Value:
    args, method = list(call.args), call.verb.upper()
    if args and isinstance(args[0], Thing) and args[0].name in ("Request", "connection"):
        host = text_of(args[0].owner)
        if args.pop(0) and len(args) > 1 and text_of(args[0]).upper() in _METHODS:
            args[1] = host + text_of(args[1])
        else:
            args.insert(0, host)
    if len(args) > (not call.option("url")) and text_of(args[0]).upper() in _METHODS:
        method = text_of(args.pop(0))
    method = call.text_option("method") or (method if method in _METHODS else "GET")
    url = call.text_option("url", "hostname", "host") or text_of(args[0] if args else None)
    sent = "\n".join(texts_in([*args[1:], *call.keywords.values()]))
    output = call.run.request(method, url, sent)
    return Thing("Request", output, url) if call.verb.lower() == "request" else Thing("response", output)


def download(call: Call) -> Value:
    path = call.arg(1, "filename", "destfile") or call.run.new_temp()
    call.run.write(text_of(path), call.run.request("GET", call.text(0, "url")))
    return [path, UNKNOWN]


def connect(call: Call) -> Value:
    own = call.args[0] if call.args and isinstance(call.args[0], Thing) and call.args[0].name == "socket" else None
    given = texts_in([*call.args[bool(own) :], *call.keywords.values()])
    host = next((text for text in given if is_literal(text) and not text.isdigit()), None)
    if host is None:
        return call.run.socket()
    if isinstance(own, Thing) and isinstance(own.owner, list):
        own.owner[:] = [host]
    return call.run.connect(host)


def send_to(call: Call) -> Value:
    call.run.connect(texts_in(call.args[-1])[0] if texts_in(call.args[-1]) else UNKNOWN, call.text(1))
    return None


def variable(call: Call) -> Value:
    args = [arg for arg in call.args if not (isinstance(arg, Thing) and arg.name == "environ")]
    if not args:
        return environment(call)
    return call.run.command.variable(text_of(args[0])) or (args[1] if args[1:] else None) or UNKNOWN


def environment(call: Call) -> Value:
    return Thing("environ", UNKNOWN + SECRET)


def new_temp(call: Call) -> Value:
    prefix = call.arg(0)
    if call.verb in ("mkdtempSync", "mkdtemp") and "tempfile" not in call.name and isinstance(prefix, str):
        return prefix + NAME
    return call.run.new_temp(call.text_option("dir"), call.text_option("suffix") or "")


def apply(call: Call) -> Value:
    """Calls a function that it is given: now, later, or in another thread."""
    function, args = call.option("target"), call.option("args")
    if function is None:
        at = next((at for at, arg in enumerate(call.args) if isinstance(arg, Function | Thing)), len(call.args))
        function, args = call.arg(at), list(call.args[at + 1 :])
    call.run.forks += call.verb == "Process"
    if call.verb == "partial":
        given = list(args) if isinstance(args, list) else []
        return Function(
            lambda more, named: call.library.invoke(call.run, function, given + more, call.keywords | named)
        )
    return call.library.invoke(call.run, function, args if isinstance(args, list) else [], {})


def apply_to_each(call: Call) -> Value:
    function, items = call.arg(0), call.arg(1)
    each = items if isinstance(items, list) else [item_of(items)]
    return [call.library.invoke(call.run, function, [item], {}) for item in each]


def check_guard_call(call: Call) -> Value:
    """Judging and redacting are what the guard's library is for. The rest of it can change policy."""
    if re.search(r"^herma\.(?:config\.(?!loading|schema)|cli|approvals|store|gateway)|yolo|grant", call.name):
        call.run.scene.flag(guard.LOOSENS, call.run.command, f"the code calls {call.name}")
    return Thing(call.name + "()")


def load_module(call: Call) -> Value:
    name = call.text(0, "name")
    if is_foreign(name) or name.startswith(("http://", "https://", "data:")):
        reason = "the code loads a module from outside"
        unseen.flag_unknown_code(call.run.scene, call.run.command, reason, name if is_foreign(name) else DOWNLOADED)
    if not is_literal(name):
        return Thing("module")
    if call.verb == "__import__" and not call.arg(3, "fromlist"):
        name = name.partition(".")[0]
    name = name.removeprefix("node:").removesuffix("/promises")
    return Thing({"fs-extra": "fs", "graceful-fs": "fs", "posix": "os", "node-fetch": "fetch"}.get(name, name))
