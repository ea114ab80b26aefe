"""Python's library, and a test by words alone of whether some code can reach the part of it that has effects."""

from functools import cache

from herma.policy.rules.inline import actions, text
from herma.policy.rules.inline.calls import Call, Library, Table
from herma.policy.rules.inline.clients import CLIENTS
from herma.policy.rules.inline.values import (
    Thing,
    Value,
    item_of,
    name_test,
    path_of,
    tested_name,
    text_of,
    unknown_from,
)
from herma.shell.marks import UNKNOWN, is_foreign, is_literal, with_globs

_HTTP_CLIENTS = ("requests", "httpx", "aiohttp", "urllib3")
_HTTP_VERBS = ("get", "post", "put", "patch", "delete", "head", "request", "stream")


def _attribute(call: Call) -> Value:
    name = call.text(1)
    if is_foreign(name):
        call.run.flag_unknown(name)
        name = name.rstrip(unknown_from(name))
    return call.library.member(call.run, call.arg(0), name) if is_literal(name) else unknown_from(call.arg(0))


def _subprocess(call: Call) -> Value:
    command = call.arg(0, "args")
    if call.option("shell") in (None, 0):
        return actions.start(call.given(command, args=None))
    first = command[0] if isinstance(command, list) and command else command
    return actions.shell(call.given(first))


def _open_descriptor(call: Call) -> Value:
    flags = call.arg(1, "flags")
    names = flags.name if isinstance(flags, Thing) else UNKNOWN
    mode = "w" if "TRUNC" in names else "r" if names.endswith("O_RDONLY") else "a"
    return actions.opened(call, call.text(0), mode)


def _temp_file(call: Call) -> Value:
    path = actions.new_temp(call)
    file = Thing("file", UNKNOWN, path)
    return [file, path] if call.verb == "mkstemp" else file


def _edit_in_place(call: Call) -> Value:
    file = actions.read(call) if call.arg(0, "files") else text.standard_input(call)
    if call.option("inplace"):
        call.run.write(call.text(0, "files"))
    return file


def _load(call: Call) -> Value:
    return actions.read(call) if isinstance(call.arg(0), str) else unknown_from(*call.args)


def _save(call: Call) -> Value:
    if isinstance(call.arg(0), str):
        call.run.write(call.text(0))
    return None


def _dump(call: Call) -> Value:
    return actions.put(call.given(call.arg(1), unknown_from(call.arg(0))))


def _archive(call: Call) -> Value:
    call.run.start(["tar", "-cf", call.text(0, "base_name") + ".tar", text_of(call.arg(2, "root_dir") or ".")])
    return call.text(0, "base_name") + ".tar"


def _kill_found(call: Call) -> Value:
    if "process_iter" in call.name:
        call.run.start(["pkill", UNKNOWN])
    return None


def _dedent(call: Call) -> Value:
    import textwrap

    return textwrap.dedent(call.text(0))


def _set_variable(call: Call) -> Value:
    call.run.set_variable(call.text(0), call.text(1))
    return None


def _matches_name(call: Call) -> Value:
    name = tested_name(name_test(call.arg(0), call.arg(1)))
    return Thing("name test", UNKNOWN, with_globs(name)) if name else UNKNOWN


_EFFECTS: Table = {
    ".rmtree .remove_tree": actions.delete_tree,
    "os.remove .unlink": actions.delete,
    "os.rmdir os.removedirs Path.rmdir": actions.remove_folder,
    "open builtins.open io.open io.FileIO codecs.open gzip.open bz2.open lzma.open tarfile.open zipfile.ZipFile"
    " Path.open os.fdopen": actions.open_file,
    "os.open": _open_descriptor,
    "fileinput.input fileinput.FileInput": _edit_in_place,
    "Path.read_text Path.read_bytes": actions.read,
    "Path.write_text Path.write_bytes": actions.write,
    "configparser..read pandas.read_csv dotenv.dotenv_values": _load,
    ".to_csv": _save,
    "os.rename os.renames os.replace shutil.move Path.rename Path.replace": actions.move,
    "shutil.copy shutil.copy2 shutil.copyfile shutil.copytree": actions.copy,
    "shutil.make_archive": _archive,
    "os.mkdir os.makedirs Path.mkdir": actions.make_folder,
    "os.symlink": actions.symlink,
    "Path.symlink_to": actions.like("ln", "-s", "--", order=(1, 0)),
    "os.link": actions.link,
    "Path.touch": actions.touch,
    "os.truncate": actions.truncate,
    "os.chmod os.lchmod Path.chmod": actions.change("chmod", path_first=True),
    "os.chown os.lchown shutil.chown": actions.change("chown", path_first=True),
    "os.kill": actions.kill(signal_first=False),
    "psutil..kill psutil..terminate": _kill_found,
    "os.fork os.forkpty": actions.fork,
    "os.putenv": _set_variable,
    "os.system posix.system ctypes..system .popen .getoutput .getstatusoutput .create_subprocess_shell"
    " pexpect.run pexpect.spawn paramiko..exec_command get_ipython().system": actions.shell,
    "subprocess.run subprocess.call .check_call .check_output .Popen": _subprocess,
    "pty.spawn .create_subprocess_exec": actions.start,
    " ".join(
        f"os.{family}{form}"
        for family in ("exec", "spawn")
        for form in ("l", "le", "lp", "lpe", "v", "ve", "vp", "vpe")
    )
    + " os.posix_spawn os.posix_spawnp": actions.replace_process,
    "exec eval builtins.exec builtins.eval timeit.timeit cProfile.run": actions.evaluate,
    "execfile runpy.run_path": actions.evaluate_file,
    "pickle.loads pickle.load dill.loads": actions.unpickle,
    " ".join(f"{client}..{verb}" for client in _HTTP_CLIENTS for verb in _HTTP_VERBS)
    + " .urlopen urllib..Request urllib2.Request": actions.request,
    ".urlretrieve": actions.download,
    ".HTTPConnection .HTTPSConnection": lambda call: Thing(
        "connection", call.run.connect(call.text(0)).text, call.text(0)
    ),
    "socket.socket socket.create_server": lambda call: call.run.socket(),
    "socket.create_connection asyncio.open_connection smtplib.SMTP smtplib.SMTP_SSL ftplib.FTP": actions.connect,
    "multiprocessing.Process": actions.apply,
    "herma..": actions.check_guard_call,
    "__import__ builtins.__import__ .import_module": actions.load_module,
    "getattr builtins.getattr": _attribute,
}
# Methods of what the functions above return, and functions that only compute.
_HELPERS: Table = {
    "file.write file.writelines os.write stdout.write buffer.write socket.send socket.sendall socket.sendmail"
    " socket.storbinary connection.send child.communicate child.write": actions.put,
    "socket.connect socket.connect_ex": actions.connect,
    "socket.sendto": actions.send_to,
    "connection.request": actions.request,
    "json.dump yaml.dump pickle.dump": _dump,
    "shutil.copyfileobj": _dump,
    "print pprint.pprint": actions.show,
    "input raw_input": text.standard_input,
    "os.chdir contextlib.chdir": actions.change_folder,
    "os.getenv environ.get environ.pop environ.setdefault": actions.variable,
    "environ.copy": actions.environment,
    "os.getcwd": text.folder,
    "os.getpid uuid.uuid4 uuid.uuid1 time.time random.randint secrets.token_hex len int": text.some_name,
    "getpass.getuser os.getlogin": text.some_name,
    "path.join posixpath.join": lambda call: path_of(call.args),
    "path.abspath path.realpath": text.absolute,
    "path.expanduser": text.with_home,
    "path.expandvars": text.with_variables,
    "path.dirname": text.parent,
    "path.basename": text.last_name,
    "path.exists path.isdir path.isfile Path.exists Path.is_dir Path.is_file": lambda call: Thing("exists"),
    "fnmatch.fnmatch Path.match": _matches_name,
    "pathlib.Path pathlib.PosixPath pathlib.PurePath Path.joinpath": text.as_path(lambda call: path_of(call.args)),
    "Path.home": text.as_path(text.home),
    "Path.cwd": text.as_path(text.folder),
    "Path.expanduser": text.as_path(text.with_home),
    "Path.resolve Path.absolute": text.as_path(text.absolute),
    "Path.glob Path.rglob": text.as_path(text.matches),
    "Path.iterdir os.scandir": text.as_path(text.paths_in),
    "Path.with_name": text.as_path(lambda call: path_of([text.parent(call), call.arg(1)])),
    "glob.glob glob.iglob": text.matches,
    "os.listdir": text.names_in,
    "os.walk Path.walk": text.walk,
    "tempfile.gettempdir": text.temp,
    "tempfile.mkdtemp tempfile.mktemp": actions.new_temp,
    "tempfile.TemporaryDirectory": lambda call: Thing("temp", text_of(actions.new_temp(call))),
    "tempfile.NamedTemporaryFile tempfile.TemporaryFile tempfile.mkstemp": _temp_file,
    ".b64decode .urlsafe_b64decode .standard_b64decode .b32decode .b16decode .b85decode .a85decode .decodebytes"
    " .fromhex .unhexlify .a2b_base64 .a2b_hex .decompress marshal.loads": text.decode,
    "codecs.decode codecs.encode": text.decode_as,
    "chr bytes bytearray": text.characters,
    "str os.fspath os.fsdecode path.normpath": text.as_text,
    "compile vars iter contextlib.closing asyncio.run": text.same,
    "textwrap.dedent": _dedent,
    "list tuple set sorted": text.as_list,
    "reversed": lambda call: value[::-1] if isinstance(value := call.arg(0), list) else list(text_of(value)[::-1]),
    "enumerate": lambda call: [[UNKNOWN, item_of(call.arg(0))]],
    "zip": lambda call: [[item_of(arg) for arg in call.args]],
    "next": lambda call: call.library.element(call.run, call.arg(0), 0),
    "dict": lambda call: call.arg(0) if call.args else dict(call.keywords),
    "filter": text.FILTER,
    "shlex.split": text.split_words,
    "shlex.quote": text.quoted,
    "shutil.which": lambda call: "/usr/bin/" + call.text(0),
    "map .map .imap .imap_unordered": actions.apply_to_each,
    "threading.Thread atexit.register functools.partial .submit .addCleanup .to_thread": actions.apply,
}
_PROPERTIES: Table = {
    "os.environ os.environb": actions.environment,
    "os.sep path.sep": lambda call: "/",
    "os.curdir": lambda call: ".",
    "os.pardir": lambda call: "..",
    "os.devnull": lambda call: "/dev/null",
    "sys.argv": lambda call: list(call.run.argv),
    "sys.executable": lambda call: "python3",
    "sys.stdin": text.standard_input,
    "__file__": text.script,
    "__name__": lambda call: "__main__",
    "__builtins__": lambda call: Thing("builtins"),
    "sys.modules": lambda call: {name: Thing(name) for name in ("os", "shutil", "subprocess", "builtins")},
    "os.__dict__ shutil.__dict__ subprocess.__dict__ builtins.__dict__": lambda call: Thing(call.name[:-9]),
    "file.buffer child.stdout child.stdin Path.path": text.same,
    "file.name": lambda call: file.owner if isinstance(file := call.arg(0), Thing) else UNKNOWN,
    "Path.parent": text.as_path(text.parent),
    "Path.name": text.last_name,
    "Path.suffix": text.suffix,
    "stat.S_IRWXO": lambda call: 0o7,
    "stat.S_IWOTH": lambda call: 0o2,
    "stat.S_ISUID": lambda call: 0o4000,
}
LIBRARY = Library((text.METHODS, CLIENTS, _HELPERS, _EFFECTS), _PROPERTIES)

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))


@cache
def _telltales() -> tuple[frozenset[bytes], dict[bytes, set[bytes]]]:
    """The words that are enough alone, and for each module the words that are enough beside its name."""
    alone, beside = {b"__dict__", b"modules", b"get_ipython"}, dict[bytes, set[bytes]]()
    for name in " ".join((*_EFFECTS, *CLIENTS)).encode().split():
        module, last = name.partition(b".")[0].replace(b"Path", b"pathlib"), name.rpartition(b".")[2]
        if module and last and module != last:
            for spelling in (module, b"_" + module):
                beside.setdefault(spelling, set()).add(last)
        else:
            alone.add(last or module)
    return frozenset(alone), beside


def words_in(code: str) -> set[bytes]:
    if not code.isascii():
        import unicodedata

        code = unicodedata.normalize("NFKC", code)
    return set(code.encode("ascii", "replace").translate(_SEPARATORS).split())


def may_have_effects(words: set[bytes]) -> bool:
    """A function is reached only by its name, or through one that looks names up, and those are in the table too."""
    alone, beside = _telltales()
    return not alone.isdisjoint(words) or any(not beside[each].isdisjoint(words) for each in beside.keys() & words)
