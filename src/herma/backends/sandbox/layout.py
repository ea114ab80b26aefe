"""The folders of one session, and the variables that point tools at them. Naming them creates nothing."""

import os
import zlib
from collections.abc import Mapping

from msgspec import Struct

from herma.backends.sandbox.repositories import read_small
from herma.config.loading import Config

# Through the environment rather than by mounts, so that they hold under every mechanism.
_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven/.m2",
    "NUGET_PACKAGES": "nuget",
    "CCACHE_DIR": "ccache",
}
# Where "global" and "user" installs go, below the sandbox's own prefix. npm and pnpm are told in their settings.
_INSTALLS = {
    **dict.fromkeys(("PYTHONUSERBASE", "CARGO_INSTALL_ROOT", "GOPATH", "DENO_INSTALL_ROOT"), ""),
    **dict.fromkeys(("UV_TOOL_BIN_DIR", "UV_PYTHON_BIN_DIR", "PIPX_BIN_DIR", "BUN_INSTALL_BIN"), "/bin"),
    "UV_TOOL_DIR": "/share/uv/tools",
    "PIPX_HOME": "/share/pipx",
    "PIPX_MAN_DIR": "/share/man",
    "BUN_INSTALL_GLOBAL_DIR": "/share/bun",
}
_COPIES = {
    "GIT_CONFIG_GLOBAL": "gitconfig",
    "GIT_CONFIG_SYSTEM": "gitconfig-system",
    "npm_config_userconfig": "npmrc",
    "PIP_CONFIG_FILE": "pip.conf",
}
CA_BUNDLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
    *("npm_config_cafile", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "DENO_CERT"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_YARN_PROXIES = ("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
# Java ignores the usual variables, and prints a line for JAVA_TOOL_OPTIONS. These also reach a JDK that is not on PATH.
_JAVA_BUILD_TOOLS = ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS")
# These name the host's own proxy, sockets and folders, none of which a sandbox can reach.
_OF_THE_HOST = (
    *(*_PROXIES, "NO_PROXY", "FTP_PROXY", "PIP_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY"),
    *("NPM_CONFIG_CACHE", "NPM_CONFIG_USERCONFIG", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "TMUX"),
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "TMP", "TEMP", "UV_CONFIG_FILE"),
    *(*_YARN_PROXIES, "YARN_CACHE_FOLDER", "NPM_CONFIG_PREFIX", "GOBIN"),
)


class Layout(Struct, frozen=True):
    session: str
    cache: str
    """Kept between sessions, and apart for each project and profile, so that one cannot poison another's."""
    proxy_port: int

    @classmethod
    def choose(cls, config: Config, apart: str = "") -> "Layout":
        """Sandboxes share caches and installs only if they are of one project and profile, and `apart` is the same."""
        token = os.urandom(8)
        name = f"{zlib.crc32(os.fsencode(config.workspace)):08x}-{token[:6].hex()}"
        session = f"{os.path.realpath('/tmp')}/herma-{os.geteuid()}/{name}"
        project = f"{config.profile}-{zlib.crc32(os.fsencode(config.profile_dir + config.workspace + apart)):08x}"
        # Above the ports that Linux gives out by itself.
        return cls(session, f"{caches_folder(config)}/{project}", 61000 + int.from_bytes(token[6:]) % 4000)

    @property
    def sessions(self) -> str:
        return os.path.dirname(self.session)

    def neighbours(self) -> list[str]:
        """The folders of the other sessions in this workspace."""
        sessions, _, own = self.session.rpartition("/")
        workspace = own.partition("-")[0]
        return [f"{sessions}/{name}" for name in os.listdir(sessions) if name.startswith(workspace) and name != own]

    @property
    def prefix(self) -> str:
        """What `npm install -g` and its like install into."""
        return f"{self.cache}/installed"

    @property
    def temp(self) -> str:
        return f"{self.session}/tmp"

    @property
    def slash_tmp(self) -> str:
        """What commands know as /tmp."""
        return f"{self.session}/slash-tmp"

    @property
    def settings(self) -> str:
        return f"{self.session}/settings"

    @property
    def tools(self) -> str:
        return f"{self.session}/tools"

    @property
    def private(self) -> str:
        """Out of the commands' sight."""
        return f"{self.session}/private"

    @property
    def ca_bundle(self) -> str:
        return f"{self.settings}/ca-bundle.pem"

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        environ = {name: value for name, value in inherited.items() if name.upper() not in _OF_THE_HOST}
        environ |= {name: f"{self.cache}/{folder}" for name, folder in _CACHES.items()}
        environ |= {name: f"{self.settings}/{file}" for name, file in _COPIES.items()}
        environ |= {name: self.prefix + folder for name, folder in _INSTALLS.items()}
        environ |= self._java_options(inherited)
        # Last, so that nothing that an earlier session left there can pose as one of the machine's programs.
        environ["PATH"] = f"{environ.get('PATH', os.defpath)}:{self.prefix}/bin"
        # No hard link crosses from the cache's mount to the workspace's, and uv would warn of it each time.
        environ.setdefault("UV_LINK_MODE", "copy")
        if not _is_node_22(inherited):  # It would print a warning at every start.
            environ.setdefault("NODE_USE_ENV_PROXY", "1")
        if not os.path.isdir(_uv_pythons(inherited)):
            environ["UV_PYTHON_INSTALL_DIR"] = f"{self.prefix}/share/uv/python"
        # With no terminal, git would wait for an editor until the time-out.
        return environ | {"XDG_CONFIG_HOME": self.settings, "TMPDIR": self.temp, "GIT_EDITOR": "true"}

    def java_proxy(self) -> list[str]:
        settings = ("proxyHost=127.0.0.1", f"proxyPort={self.proxy_port}")
        return [f"{scheme}.{setting}" for scheme in ("http", "https") for setting in settings]

    def _java_options(self, inherited: Mapping[str, str]) -> dict[str, str]:
        proxy = [f"-D{setting}" for setting in self.java_proxy()]
        options = {name: [inherited.get(name, ""), *proxy] for name in _JAVA_BUILD_TOOLS}
        options["MAVEN_OPTS"].append("-Daether.connector.http.useSystemProperties=true")
        if len(self.cache.split()) == 1:  # Maven's script splits its options at spaces.
            options["MAVEN_OPTS"].append(f"-Duser.home={self.cache}/maven")
        return {name: " ".join(words).lstrip() for name, words in options.items()}

    def proxy_environment(self) -> dict[str, str]:
        proxy = f"http://127.0.0.1:{self.proxy_port}"
        variables = dict.fromkeys(_PROXIES, proxy) | {"NO_PROXY": "localhost,127.0.0.1,::1,0.0.0.0"}
        variables |= {name.lower(): value for name, value in variables.items()}
        return variables | dict.fromkeys(_YARN_PROXIES, proxy)

    def ca_environment(self) -> dict[str, str]:
        return dict.fromkeys(CA_BUNDLES, self.ca_bundle) | {"WGETRC": f"{self.settings}/wgetrc"}


def caches_folder(config: Config) -> str:
    return os.path.join(os.path.realpath(os.path.join(config.user_home, ".cache")), "herma")


def data_home(environ: Mapping[str, str]) -> str:
    return environ.get("XDG_DATA_HOME") or f"{environ.get('HOME', '')}/.local/share"


def _is_node_22(environ: Mapping[str, str]) -> bool:
    for folder in os.get_exec_path(environ):
        if os.access(node := f"{folder}/node", os.X_OK):
            header = os.path.realpath(node).removesuffix("/bin/node") + "/include/node/node_version.h"
            return b"NODE_MAJOR_VERSION 22\n" in read_small(header)
    return False


def _uv_pythons(environ: Mapping[str, str]) -> str:
    """uv looks in one folder only. If the user has one, their environments depend on it."""
    return environ.get("UV_PYTHON_INSTALL_DIR") or f"{data_home(environ)}/uv/python"
