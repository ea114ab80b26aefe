"""What the library functions of each scripting language do, as far as effects go. Python's have a module apart."""

from functools import cache

from herma.policy.rules.inline import actions, text
from herma.policy.rules.inline.calls import Action, Call, Library, Table
from herma.policy.rules.inline.clients import CLIENTS
from herma.policy.rules.inline.values import Value, joined, path_of, text_of, texts_in
from herma.shell.marks import STAR, UNKNOWN

_chmod, _chown = (actions.change(name, path_first=True) for name in ("chmod", "chown"))
_chmod_last, _chown_last = (actions.change(name, path_first=False) for name in ("chmod", "chown"))


def _node_arguments(call: Call) -> Value:
    return ["node", *call.run.argv[call.run.argv[0] == "-c" :]]


def _new_function(call: Call) -> Value:
    return call.run.run_code(call.text(len(call.args) - 1)) if call.args else None


def _empty_folder(call: Call) -> Value:
    call.run.delete(path_of([call.arg(0), STAR]), recursive=True)
    return None


def _perl_open(call: Call) -> Value:
    """`open(F, ">", path)`, `open(F, ">path")` and `open(F, "command |")`."""
    mode, rest = call.text(1).strip(), [text_of(arg) for arg in call.args[2:]]
    if mode.startswith(("|", "-|")) or mode.endswith("|"):
        return actions.shell_or_start(call.given(*rest or [mode.strip("| ")]))
    if "&" in mode[:3]:
        return UNKNOWN
    letter = "a" if mode.startswith((">>", "+<")) else "w" if mode.startswith((">", "+>")) else "r"
    return actions.opened(call, rest[0] if rest else mode.lstrip("+<> "), letter)


def _ruby_open(call: Call) -> Value:
    if call.text(0).startswith("|"):
        return call.run.shell(call.text(0)[1:])
    return actions.open_file(call)


def _php_copy(call: Call) -> Value:
    return actions.download(call) if "://" in call.text(0) else actions.copy(call)


def _r_system(call: Call) -> Value:
    return call.run.shell(" ".join(texts_in([*call.args[:2], call.option("args") or ""])))


def _r_write(call: Call) -> Value:
    target = call.option("file", "con") or (call.arg(1) if call.verb != "cat" else None)
    if isinstance(target, str):
        call.run.write(call.run.with_home(target), call.text(0), append=bool(call.option("append")))
    return None


def _with_home(action: Action) -> Action:
    def wrapped(call: Call) -> Value:
        args = [call.run.with_home(arg) if isinstance(arg, str) else arg for arg in call.args]
        return action(call.given(*args))

    return wrapped


_JAVASCRIPT: Table = {
    "require import": actions.load_module,
    ".rmSync .rmdirSync .unlinkSync fs..rm fs..rmdir fs..unlink Deno.remove Deno.removeSync": actions.delete,
    "fs.remove fs.removeSync shelljs.rm": actions.delete_trees,
    "fs.emptyDir fs.emptyDirSync": _empty_folder,
    "rimraf rimraf..sync rimraf.rimraf .rimrafSync": actions.delete_matches,
    ".readFileSync .createReadStream fs..readFile Deno.readTextFile Deno.readTextFileSync Bun.file": actions.read,
    ".writeFileSync .appendFileSync .createWriteStream fs..writeFile fs..appendFile Deno.writeTextFile"
    " Deno.writeTextFileSync Deno.writeFile Bun.write": actions.write,
    ".openSync fs..open": actions.open_file,
    ".writeSync file.write socket.write socket.end Request.write Request.end stdout.write": actions.put,
    ".renameSync fs..rename fs.move fs.moveSync Deno.rename": actions.move,
    ".copyFileSync .cpSync fs..copyFile fs..cp fs.copySync": actions.copy,
    ".mkdirSync fs..mkdir": actions.make_folder,
    ".symlinkSync fs..symlink": actions.symlink,
    ".truncateSync fs..truncate": actions.truncate,
    ".chmodSync fs..chmod": _chmod,
    ".chownSync fs..chown": _chown,
    ".readdirSync fs..readdir": text.names_in,
    ".globSync glob.sync": text.matches,
    ".mkdtempSync fs..mkdtemp Deno.makeTempDir Deno.makeTempDirSync": actions.new_temp,
    ".execSync child_process..exec shelljs.exec .doShellScript": actions.shell,
    ".spawnSync .execFileSync child_process..spawn child_process..execFile Bun.spawn Deno.Command Deno.run"
    " .execa .execaSync": actions.start,
    "child_process.fork cluster.fork": actions.fork,
    "process.kill": actions.kill(signal_first=False),
    "process.chdir Deno.chdir": actions.change_folder,
    ".eval .runInThisContext .runInNewContext .runInContext vm.Script": actions.evaluate,
    "Function": _new_function,
    ".fetch http.get https.get http.request https.request axios axios.get axios.post axios.put axios.patch"
    " axios.delete": actions.request,
    "net.connect net.createConnection net.Socket net.createServer tls.connect socket.connect": actions.connect,
    "console.log console.error": actions.show,
    ".homedir": text.home,
    ".tmpdir": text.temp,
    "process.cwd Deno.cwd": text.folder,
    "path.join": text.join_path,
    "path.resolve": text.absolute,
    "path.dirname": text.parent,
    "env.get": actions.variable,
    "env.toObject": actions.environment,
    "Buffer.from": text.decode_as,
    "atob .gunzipSync .inflateSync": text.decode,
    "String.fromCharCode": text.characters,
    "String util.promisify": text.same,
    "Date.now": text.some_name,
}
_JAVASCRIPT_PROPERTIES: Table = {
    "process.env Bun.env": actions.environment,
    "process.argv": _node_arguments,
    "Deno.args": text.arguments,
    "process.stdin": text.standard_input,
    "process.execPath": text.program,
    "process.pid": text.some_name,
    "__dirname": lambda call: text_of(text.script(call)).rpartition("/")[0],
    "__filename": text.script,
    "path.sep": lambda call: "/",
}
_PERL: Table = {
    ".rmtree .remove_tree": actions.delete_trees,
    "unlink": actions.delete_each,
    "rmdir": actions.remove_folder,
    "open": _perl_open,
    ".read_file .slurp": actions.read,
    ".write_file": actions.write,
    "rename move Copy.move": actions.move,
    "copy Copy.copy": actions.copy,
    "mkdir .make_path .mkpath": actions.make_folder,
    "symlink": actions.symlink,
    "truncate": actions.truncate,
    "chmod": _chmod_last,
    "chown": _chown_last,
    "chdir": actions.change_folder,
    "glob": text.matches,
    "system exec readpipe CORE.system": actions.shell_or_start,
    "kill": actions.kill(signal_first=True),
    "fork": actions.fork,
    "eval": actions.evaluate,
    "do": actions.evaluate_file,
    "get getprint Simple.get HTTP..get HTTP..post HTTP..delete LWP..get LWP..post LWP..delete": actions.request,
    "getstore": actions.download,
    "socket": lambda call: call.run.socket(),
    "inet_aton INET.new Socket.INET": actions.connect,
    "print say printf": actions.show,
    ".decode_base64": text.decode,
    "pack": text.decode_as,
    "chr": text.characters,
    "join": text.JOIN,
    "sprintf": text.sprintf,
    ".tempdir": actions.new_temp,
    "cwd getcwd": text.folder,
    "shift": lambda call: [*call.run.argv[1:], UNKNOWN][0],
}
_RUBY: Table = {
    ".rm_rf .rm_r .rmtree .remove_dir .remove_entry .remove_entry_secure": actions.delete_tree,
    "File.delete File.unlink FileUtils.rm FileUtils.rm_f FileUtils.remove FileUtils.remove_file rm rm_f Path.delete"
    " Path.unlink": actions.delete_each,
    "Dir.rmdir Dir.delete FileUtils.rmdir": actions.remove_folder,
    "open File.open File.new URI.open Kernel.open": _ruby_open,
    "File.read File.readlines File.binread File.foreach IO.read IO.readlines Path.read": actions.read,
    "File.write File.binwrite IO.write Path.write": actions.write,
    "file.write file.puts file.print socket.write socket.puts socket.print": actions.put,
    "File.rename FileUtils.mv FileUtils.move": actions.move,
    "FileUtils.cp FileUtils.cp_r FileUtils.copy": actions.copy,
    "Dir.mkdir .mkdir_p": actions.make_folder,
    "File.symlink .ln_s .ln_sf": actions.symlink,
    "File.truncate": actions.truncate,
    "File.chmod FileUtils.chmod .chmod_R": _chmod_last,
    "File.chown FileUtils.chown .chown_R": _chown_last,
    "Dir.chdir FileUtils.cd": actions.change_folder,
    "Dir.glob Dir": text.matches,
    "Dir.children Dir.entries": text.names_in,
    "system exec spawn Kernel.system Kernel.exec Process.spawn IO.popen Open3.capture2 Open3.capture2e Open3.capture3"
    " Open3.popen3 PTY.spawn": actions.shell_or_start,
    "Process.kill": actions.kill(signal_first=True),
    "fork Process.fork": actions.fork,
    ".eval .instance_eval .class_eval": actions.evaluate,
    "load": actions.evaluate_file,
    "Marshal.load": actions.unpickle,
    "HTTP.get HTTP.get_response HTTP.post HTTP.post_form": actions.request,
    "TCPSocket.new TCPSocket.open TCPServer.new": actions.connect,
    "puts print p pp": actions.show,
    "gets": text.standard_input,
    "Dir.home": text.home,
    "Dir.pwd": text.folder,
    "Dir.tmpdir": text.temp,
    "Dir.mktmpdir": actions.new_temp,
    "File.join": text.join_path,
    "File.dirname": text.parent,
    "File.expand_path": lambda call: path_of([call.run.with_home(text_of(arg)) for arg in call.args[::-1]]),
    "Pathname Pathname.new": text.as_path(text.as_text),
    "URI URI.parse": text.same,
    "environ.fetch": actions.variable,
    ".decode64 .strict_decode64 .urlsafe_decode64 .inflate": text.decode,
    "sprintf format": text.sprintf,
}
_PHP: Table = {
    "unlink": actions.delete,
    ".deleteDirectory": actions.delete_tree,
    "rmdir": actions.remove_folder,
    "fopen": actions.open_file,
    "file_get_contents file readfile": actions.read,
    "file_put_contents": actions.write,
    "fwrite fputs": actions.put,
    "rename": actions.move,
    "copy": _php_copy,
    "mkdir": actions.make_folder,
    "symlink": actions.symlink,
    "chmod": _chmod,
    "chown": _chown,
    "chdir": actions.change_folder,
    "glob": text.matches,
    "scandir": text.names_in,
    "system exec shell_exec passthru popen proc_open": actions.shell,
    "pcntl_exec": actions.start,
    "posix_kill": actions.kill(signal_first=False),
    "pcntl_fork": actions.fork,
    "eval": actions.evaluate,
    "include require include_once require_once": actions.evaluate_file,
    "curl_init": actions.request,
    "fsockopen pfsockopen stream_socket_client socket_create": actions.connect,
    "echo print print_r var_dump": actions.show,
    "getenv": actions.variable,
    "getcwd": text.folder,
    "sys_get_temp_dir": text.temp,
    "tempnam": actions.new_temp,
    "base64_decode hex2bin gzinflate gzuncompress str_rot13": text.decode,
    "chr": text.characters,
    "implode": text.JOIN,
    "sprintf": text.sprintf,
    "escapeshellarg": text.quoted,
    "array": lambda call: list(call.args),
    "array_map": actions.apply_to_each,
    "call_user_func": lambda call: call.library.invoke(call.run, call.arg(0), call.args[1:], {}),
}
_LUA: Table = {
    "os.remove": actions.delete,
    "os.rename": actions.move,
    "io.open": actions.open_file,
    "io.lines": actions.read,
    "io.read": text.standard_input,
    "file.write socket.send": actions.put,
    "os.execute io.popen": actions.shell,
    "os.getenv": actions.variable,
    "load loadstring": actions.evaluate,
    "dofile loadfile": actions.evaluate_file,
    "require": actions.load_module,
    "socket.tcp socket.connect": actions.connect,
    "http.request": actions.request,
    ".fork": actions.fork,
    "print io.write": actions.show,
    "assert": text.same,
    "string.format": text.sprintf,
    "string.char": text.characters,
}
_R: Table = {
    ".unlink file.remove": actions.delete_matches,
    ".dir_delete": _with_home(actions.delete_tree),
    "file.rename": _with_home(actions.move),
    "file.copy": _with_home(actions.copy),
    "readLines read.csv read.table scan url": _with_home(actions.read),
    "writeLines write.csv write cat": _r_write,
    "system system2 shell": _r_system,
    "source": actions.evaluate_file,
    "eval": actions.evaluate,
    "parse": lambda call: call.arg(0, "text"),
    "download.file": actions.download,
    "setwd": _with_home(actions.change_folder),
    "Sys.getenv": actions.variable,
    "path.expand normalizePath": text.with_home,
    "file.path": text.join_path,
    "list.files": text.paths_in,
    "getwd": text.folder,
    "tempdir tempfile": actions.new_temp,
    "paste": lambda call: joined(call.args, call.text_option("sep") or " "),
    "paste0": lambda call: joined(call.args),
    "c": lambda call: list(call.args),
}
_JULIA: Table = {
    "rm": actions.delete,
    "mv": actions.move,
    "open": actions.open_file,
    "read": actions.read,
    "write": actions.write,
    ".download": actions.download,
    "include": actions.evaluate_file,
    "eval": actions.evaluate,
    "Meta.parse": text.same,
    "homedir": text.home,
    "expanduser": text.with_home,
    "joinpath": text.join_path,
    "mktempdir": actions.new_temp,
}
_GLOBALS: Table = {
    "ENV $ENV %ENV $_ENV $_SERVER": actions.environment,
    "ARGV @ARGV $ARGV": text.arguments,
    "$argv": lambda call: list(call.run.argv),
    "STDIN $stdin ARGF $_": text.standard_input,
    "__DIR__ __dir__": _JAVASCRIPT_PROPERTIES["__dirname"],
}

_APPLESCRIPT: Table = {"system": actions.shell}
_TABLES = {
    "perl": _PERL,
    "ruby": _RUBY,
    "php": _PHP,
    "lua": _LUA,
    "r": _R,
    "julia": _JULIA,
    "applescript": _APPLESCRIPT,
}


@cache
def library_of(language: str) -> Library:
    if language == "python":
        from herma.policy.rules.inline.python_library import LIBRARY

        return LIBRARY
    if language == "javascript":
        return Library((text.METHODS, CLIENTS, _JAVASCRIPT), _JAVASCRIPT_PROPERTIES)
    return Library((text.METHODS, CLIENTS, _TABLES[language]), _GLOBALS)
