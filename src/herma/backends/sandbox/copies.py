"""Copies of the user's tool settings, with their name, mirrors and certificates but without their credentials."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator

from msgspec import structs

from herma.backends.inside import files
from herma.backends.sandbox import gitconfig
from herma.backends.sandbox.layout import CA_BUNDLES, Layout, data_home
from herma.backends.sandbox.plan import Area, Plan
from herma.backends.sandbox.planning import show
from herma.backends.sandbox.repositories import read_small
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.policy.places import is_within_any

# The host's own proxy is out of reach, and signing needs keys that are hidden.
_LEFT_OUT = "token pass secret _auth -auth credential cookie header apikey api-key api_key proxy gpgsign sslkey".split()
_LEFT_OUT_NAMES = ("key", "keyfile", "auth", "pat", "otp", "username", "client-cert", "client_cert", "sslcert")
_LEFT_OUT_SECTIONS = ("credential", "sendemail", "imap", "gpg", "maintenance")
_GIT_FILES = ("core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir")
_CERTIFICATE_NAMES = ("cafile", "cert", "cainfo", "sslcainfo")
_SYSTEM_FILES = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc")
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"),
)
_MAX_INCLUDE_DEPTH = 10


def _is_left_out(name: str) -> bool:
    return name in _LEFT_OUT_NAMES or any(word in name for word in _LEFT_OUT)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", ";"))


def _without_logins(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text) if "@" in text and "://" in text else text


class Copier:
    def __init__(self, config: Config, layout: Layout, plan: Plan) -> None:
        self._environ, self._home = config.environ, config.user_home
        self._layout = layout
        self._plan = plan
        self._named: list[str] = []
        self._certificates: list[str] = []
        self._includes = 0
        self._pnpm_store = f"{self._environ.get('PNPM_HOME') or data_home(self._environ) + '/pnpm'}/store"

    def copy(self, extra_authority: bytes | None) -> None:
        """Writes the copies, and adds the files that they name to the plan."""
        home, environ, settings = self._home, self._environ, self._layout.settings
        xdg = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        own = environ.get("GIT_CONFIG_GLOBAL")
        self._git([own] if own else [f"{xdg}/git/config", f"{home}/.gitconfig"], "gitconfig")
        self._git([environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")], "gitconfig-system")
        npmrc = environ.get("npm_config_userconfig") or environ.get("NPM_CONFIG_USERCONFIG")
        pip = (f"{xdg}/pip/pip.conf", f"{home}/Library/Application Support/pip/pip.conf", f"{home}/.pip/pip.conf")
        cargo = environ.get("CARGO_HOME") or f"{home}/.cargo"
        sources = {
            f"{settings}/npmrc": (npmrc or f"{home}/.npmrc",),
            f"{settings}/pnpm/rc": (f"{xdg}/pnpm/rc",),
            f"{settings}/pypoetry/config.toml": (f"{xdg}/pypoetry/config.toml",),
            f"{settings}/pip.conf": (environ.get("PIP_CONFIG_FILE"), *pip),
            f"{settings}/uv/uv.toml": (environ.get("UV_CONFIG_FILE"), f"{xdg}/uv/uv.toml"),
            f"{settings}/mise/config.toml": (f"{xdg}/mise/config.toml",),
            f"{settings}/go/env": (f"{xdg}/go/env",),
            f"{self._layout.cache}/cargo/config.toml": (f"{cargo}/config.toml", f"{cargo}/config"),
        }
        copies = {target: self._first_cleaned(paths) for target, paths in sources.items()}
        # Not as variables: nvm refuses to run with npm's, and npm warns of pnpm's.
        prefix = self._layout.prefix
        copies[f"{settings}/npmrc"] += f"\nprefix={prefix}\n"
        copies[f"{settings}/pnpm/rc"] += (
            f"\nglobal-bin-dir={prefix}/bin\nglobal-dir={prefix}/share/pnpm\nstore-dir={self._own_pnpm_store()}\n"
        )
        for target, text in copies.items():
            if text:
                self._write(target, os.fsencode(text))
        self._maven()
        self._java()
        self._keep_user_packages()
        for name in ("ignore", "attributes"):
            if text := self._read(f"{xdg}/git/{name}"):
                self._write(f"{settings}/git/{name}", os.fsencode(text))
        self._replace_shown_files()
        show(self._plan, self._named + self._certificates, "named in the user's settings", home)
        if extra_authority:
            self._write(self._layout.ca_bundle, self._bundle() + extra_authority)
            self._write(f"{settings}/wgetrc", os.fsencode(f"ca_certificate = {self._layout.ca_bundle}\n"))

    def _first_cleaned(self, paths: Iterable[str | None]) -> str:
        return "".join(self._clean_lines(next(filter(None, map(self._read, paths)), "")))

    def _own_pnpm_store(self) -> str:
        """pnpm refuses a `node_modules` that was made from a store at another path, so ours takes the host's place."""
        own, hosts = f"{self._layout.cache}/pnpm", self._pnpm_store
        if not os.path.isdir(hosts) or os.path.realpath(hosts) != hosts or self._plan.is_writable(hosts):
            return own
        self._write(f"{own}/.keep", b"")
        if not os.path.isdir(own) or os.path.realpath(own) != own or is_within_any(hosts, self._plan.sealed):
            return own
        self._plan.areas[hosts] = Area("write", "the sandbox's own pnpm store", own)
        return hosts

    def do_without_mounts(self) -> None:
        """Before the first command, if the mechanism cannot put one folder in another's place."""
        with open(f"{self._layout.settings}/pnpm/rc", "ab") as file:
            file.write(os.fsencode(f"store-dir={self._layout.cache}/pnpm\n"))

    def _maven(self) -> None:
        for name in ("settings.xml", "toolchains.xml"):
            if text := self._read(f"{self._home}/.m2/{name}"):
                from herma.backends.sandbox.maven import without_credentials

                copy = _without_logins(without_credentials(text))
                self._write(f"{self._layout.cache}/maven/.m2/{name}", copy.encode())

    def _java(self) -> None:
        """A JVM takes its proxy from a file of its own, which a copy stands in for."""
        folders = [f"{self._environ.get('JAVA_HOME', '')}/bin", *os.get_exec_path(self._environ)]
        programs = {os.path.realpath(path) for folder in folders if os.access(path := f"{folder}/java", os.X_OK)}
        names = ("conf/net.properties", "lib/net.properties", "jre/lib/net.properties")
        found = (f"{program.removesuffix('/bin/java')}/{name}" for program in programs for name in names)
        proxy = "".join(f"\n{setting}" for setting in self._layout.java_proxy())
        for number, path in enumerate({os.path.realpath(path) for path in found if os.access(path, os.R_OK)}):
            if (text := self._read(path)) and self._plan.nearest(path)[1].shown:
                self._write(copy := f"{self._layout.private}/java-{number}", os.fsencode(text + proxy))
                self._plan.areas[path] = Area("read", "a copy that names the proxy", copy)

    def _keep_user_packages(self) -> None:
        """What the user has installed with `pip install --user` stays importable beside the sandbox's own."""
        library = f"{self._environ.get('PYTHONUSERBASE') or self._home + '/.local'}/lib"
        with contextlib.suppress(OSError):
            for version in os.listdir(library):
                if os.path.isdir(packages := f"{library}/{version}/site-packages"):
                    line = f"import site; site.addsitedir({packages!a})\n"
                    self._write(f"{self._layout.prefix}/lib/{version}/site-packages/host.pth", line.encode())

    def _read(self, path: str | None) -> str:
        if not path or not os.access(path, os.R_OK):
            return ""
        # A file that commands could have written, or aimed elsewhere, must not decide what they get to see.
        if self._plan.is_exposed(os.path.abspath(path)):
            return ""
        return os.fsdecode(read_small(path)).removeprefix("\ufeff")

    def _write(self, path: str, data: bytes) -> None:
        try:
            files.write(path, data, 0o600, durable=False)
        except OSError:
            # Earlier commands may have put anything in the cache, and that must not stop this session.
            if not path.startswith(self._layout.cache):
                raise

    def _clean_lines(self, text: str) -> Iterator[str]:
        dropping = False
        for line in text.splitlines(keepends=True):
            key, value = _split(line)
            continued = dropping and (line[:1] in (" ", "\t", "]") or "=" not in line) and line[:1] != "["
            dropping = continued or (line.lstrip()[:1] != "[" and _is_left_out(key) and key != "goproxy")
            if dropping or _is_comment(line):
                continue
            if key in _CERTIFICATE_NAMES:
                self._certificates.append(expand_home(value, self._home))
            elif key == "store-dir":
                self._pnpm_store = os.path.normpath(expand_home(value, self._home))
                continue
            yield _without_logins(line)

    def _git(self, sources: list[str], name: str, depth: int = 0) -> str:
        kept = []
        for source in sources:
            text = self._read(source)
            for setting in gitconfig.settings_in(os.fsencode(text)) if text else ():
                value = expand_home(setting.value or "", self._home)
                if setting.key in ("include.path", "includeif.*.path"):
                    if depth < _MAX_INCLUDE_DEPTH and self._includes < 100:
                        self._includes += 1
                        included = os.path.join(os.path.dirname(source), value)
                        copy = self._git([included], f"gitconfig-{self._includes}", depth + 1)
                        kept.append(structs.replace(setting, value=copy))
                elif _is_fit_to_copy(setting):
                    kept.append(setting)
                    if setting.name in _CERTIFICATE_NAMES:
                        self._certificates.append(value)
                    elif setting.key in _GIT_FILES:
                        self._named.append(value)
        path = f"{self._layout.settings}/{name}"
        self._write(path, b"".join(setting.render() for setting in kept))
        return path

    def _replace_shown_files(self) -> None:
        """Settings that lie in plain sight, in the system or beside a toolchain."""
        prefixes = [os.path.dirname(folder) for folder in self._environ.get("PATH", "").split(":") if folder]
        beside = [f"{prefix}/{name}" for prefix in prefixes for name in ("etc/npmrc", "pip.conf", ".condarc")]
        for number, named in enumerate(dict.fromkeys((*_SYSTEM_FILES, *beside, "/etc/gitconfig"))):
            if not (text := self._read(named)) or not self._plan.nearest(path := os.path.realpath(named))[1].shown:
                continue
            clean = "".join(self._clean_lines(text))
            if clean != "".join(line for line in text.splitlines(keepends=True) if not _is_comment(line)):
                self._write(copy := f"{self._layout.private}/settings-{number}", os.fsencode(clean))
                self._plan.areas[path] = Area("read", "a copy without credentials", copy)

    def _bundle(self) -> bytes:
        """Every authority that any of the user's tools trusts. Only certificates: such a file can also hold a key."""
        system = next(filter(os.path.exists, _SYSTEM_BUNDLES), "")
        paths = [self._environ.get("SSL_CERT_FILE") or system, *map(self._environ.get, CA_BUNDLES), *self._certificates]
        pattern = rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----"
        found = [block for path in dict.fromkeys(paths) if path for block in re.findall(pattern, read_small(path))]
        return b"".join(block + b"\n" for block in dict.fromkeys(found))


def _split(line: str) -> tuple[str, str]:
    """`name = value`, npm's `//registry/:name=value`, or pip's `name: value`."""
    separator = "=" if "=" in line else ":"
    key, _, value = line.partition(separator)
    return key.rpartition(":")[2].strip(" \t\"'").lower(), value.strip(" \t\r\n\"'")


def _is_fit_to_copy(setting: gitconfig.Setting) -> bool:
    if setting.section in _LEFT_OUT_SECTIONS or (_is_left_out(setting.name) and setting.section != "alias"):
        return False
    text = f"{setting.subsection or ''} {setting.value or ''}"
    # A rewrite of https to ssh would turn a fetch that works here into one that cannot.
    return text == _without_logins(text) and (setting.section != "url" or text.startswith("http"))
