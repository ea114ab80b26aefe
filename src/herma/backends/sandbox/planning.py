"""Draws up a session's plan from its settings and from what this machine has."""

import os
import sys
from collections.abc import Iterable

from msgspec import structs

from herma.backends.sandbox.layout import CA_BUNDLES, Layout
from herma.backends.sandbox.plan import KERNEL_FOLDERS, PRIVATE_TEMP, Area, Plan
from herma.backends.sandbox.repositories import enclosing_repository
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.model import HermaError
from herma.policy import places
from herma.policy.places import is_within, is_within_any, lineage

_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /nix/var/nix/profiles /gnu/store
    /run/current-system /var/lib/dpkg /var/lib/apt /var/lib/rpm /var/lib/pacman /var/lib/ca-certificates /var/lib/gems
    /var/lib/texmf /var/cache/fontconfig /home/linuxbrew/.linuxbrew /System/Library /System/Cryptexes /Library
    /Applications /private/var/db/timezone /private/var/select
"""
_TOOLCHAINS = """
    .pyenv .nvm .volta .fnm .nodenv .rbenv .rvm .goenv .jenv .sdkman/candidates .asdf .rustup .cargo/bin .ghcup .opam
    .elan .deno/bin .bun/bin .bun/install/global .dotnet .nix-profile .linuxbrew .rye .pixi .julia/juliaup sdk
    miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda/envs .virtualenvs .local/bin .local/lib .local/pipx
    .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/mise .local/share/fnm
    .local/share/pnpm .local/share/virtualenvs .cache/pypoetry/virtualenvs .tool-versions
"""
_TOOLCHAIN_VARIABLES = """
    PYENV_ROOT NVM_DIR RUSTUP_HOME GOROOT JAVA_HOME DOTNET_ROOT ANDROID_HOME CONDA_PREFIX VIRTUAL_ENV SSL_CERT_DIR
    PIP_FIND_LINKS PIP_CONSTRAINT UV_PYTHON_INSTALL_DIR
"""
_TOOLCHAIN_CREDENTIALS = (".dotnet/corefx", ".rye/config.toml", ".rye/credentials", ".pixi/config.toml", ".nvm/.npmrc")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")


def is_too_broad(path: str, user_home: str) -> bool:
    """Whether a folder is a whole home or a part of the system, rather than one project or one tool."""
    return (
        is_within(user_home, path)
        or path in places.SYSTEM_FOLDERS
        or path in (*places.TEMP_FOLDERS, *places.HOME_PARENTS, "/mnt", "/media")
        or is_within_any(path, (*KERNEL_FOLDERS, "/sys"))
        or path in (f"{user_home}/{name}" for name in (".config", ".local", ".local/share", ".cache", "Library"))
    )


def show(plan: Plan, paths: Iterable[str], why: str, user_home: str) -> None:
    """Adds read-only areas to a plan that is still being drawn up."""
    for named in dict.fromkeys(paths):
        if not os.path.isabs(named) or not os.access(named, os.F_OK):
            continue
        named = os.path.normpath(named)
        path = os.path.realpath(named)
        # Commands of an earlier session may have aimed a link in the workspace anywhere.
        if path != named and any(is_within_any(os.path.realpath(step), plan.projects) for step in lineage(named)):
            continue
        area = plan.nearest(path)[1]
        if area.why == "credentials" or is_within_any(path, plan.sealed):
            continue
        if why != "system" and is_too_broad(path, user_home):
            continue
        if area.source or not area.shown:
            plan.areas[path] = Area("read", why)
        if path != named:
            plan.links[named] = path


def draw_up(config: Config, layout: Layout) -> Plan:
    home, workspace = config.user_home, config.workspace
    sealed = (config.home, config.profile_dir, layout.sessions)
    installation, credentials = installation_paths(workspace, home), _credentials(home)
    usable = not is_too_broad(workspace, home) and not is_within_any(workspace, (*sealed, *installation, *credentials))
    areas = {
        os.path.realpath("/tmp"): Area("write", PRIVATE_TEMP, layout.slash_tmp),
        os.path.realpath("/var/tmp"): Area("scratch", PRIVATE_TEMP),
        "/run": Area("hidden", "host sockets"),
    }
    if home not in (*areas, "/") and home not in places.SYSTEM_FOLDERS - {"/root"}:
        areas[home] = Area("scratch" if usable else "hidden", "the rest of home")
    areas |= dict.fromkeys(credentials, Area("hidden", "credentials"))
    plan = Plan(areas, {}, sealed, installation)
    if usable:
        plan = _with_project(plan, workspace, home)
    else:
        note = f"{workspace} is not one project's folder, so it is not opened to commands. Start in a project."
        plan = structs.replace(plan, notes=(note,))

    show(plan, _SYSTEM.split(), "system", home)
    show(plan, _toolchains(config), "toolchain", home)
    if not usable and not plan.nearest(workspace)[1].shown and not is_within_any(workspace, ("/proc", *sealed)):
        areas.setdefault(workspace, Area("hidden", "not a project"))
    # The names by which the user knows these two.
    for name, path in (("HOME", home), ("PWD", workspace)):
        named = os.path.normpath(config.environ.get(name, ""))
        if os.path.isabs(named) and named != path and os.path.realpath(named) == path:
            plan.links[named] = path

    settings = config.settings.sandbox
    read, write = (_configured(paths, config, plan) for paths in (settings.read_paths, settings.write_paths))
    absent = tuple(path for path in write if not (os.path.lexists(path) or plan.can_hold_changes(path)))
    plan = structs.replace(plan, absent=absent)
    plan = plan.opened(read, (), "sandbox.read_paths").opened((), write, "sandbox.write_paths")
    plan.areas.update(dict.fromkeys(sealed, Area("hidden", "Herma's own")))
    plan.areas.update(
        {
            layout.cache: Area("write", "package caches and installs"),
            layout.temp: Area("write", PRIVATE_TEMP),
            layout.settings: Area("write", "copies of settings, without credentials"),
            layout.tools: Area("read", "host tools"),
        }
    )
    startup = [f"{home}/{name}" for name in places.HOME_STARTUP]
    return structs.replace(plan, protected=(*plan.protected, *(p for p in startup if not is_within(workspace, p))))


def _with_project(plan: Plan, workspace: str, home: str) -> Plan:
    plan.areas[workspace] = Area("write", "workspace")
    projects, git_folders = [workspace], [f"{workspace}/.git"]
    top, folders = enclosing_repository(workspace)
    if top and not is_too_broad(top, home) and not any(is_within_any(folder, plan.sealed) for folder in folders):
        if top != workspace:
            # Were the rest of the work tree hidden, git would take it for deleted.
            plan.areas[top] = Area("read", "the rest of the repository")
            projects.append(top)
        git_folders += folders
        for folder in sorted(folders):
            if not plan.is_writable(folder) or plan.nearest(folder)[1].source:
                plan.areas[folder] = Area("write", "the repository")
    protected = [
        f"{folder}/{name.removeprefix('.git/')}"
        for name in places.HOST_EXECUTED
        for folder in (git_folders if name.startswith(".git/") else projects)
    ]
    return structs.replace(plan, projects=tuple(projects), protected=tuple(dict.fromkeys(protected)))


def _credentials(home: str) -> list[str]:
    named = [f"{home}/{name}" for name in (*places.HOME_CREDENTIALS, *_TOOLCHAIN_CREDENTIALS)]
    named += places.SYSTEM_CREDENTIALS
    return [os.path.realpath(path) for path in named if os.access(path, os.F_OK)]


def installation_paths(workspace: str, home: str) -> tuple[str, ...]:
    """The whole environment, since a file anywhere on its import path would run inside Herma."""
    package = __file__.rsplit("/", 3)[0]
    paths = [package, sys.executable, os.path.dirname(os.__file__)]
    around = map(os.path.realpath, (os.path.dirname(package), sys.prefix, sys.base_prefix))
    paths += [folder for folder in around if not is_too_broad(folder, home) and not is_within(workspace, folder)]
    paths += [f"{sys.prefix}/bin", f"{sys.prefix}/pyvenv.cfg"] if sys.prefix != sys.base_prefix else []
    paths += [entry for entry in sys.path if entry.endswith(("/site-packages", "/dist-packages"))]
    resolved = sorted({os.path.realpath(path) for path in paths})
    return tuple(path for path in resolved if not is_within_any(os.path.dirname(path), tuple(resolved)))


def _toolchains(config: Config) -> list[str]:
    paths = [f"{config.user_home}/{name}" for name in _TOOLCHAINS.split()]
    for name in (*_TOOLCHAIN_VARIABLES.split(), *CA_BUNDLES):
        value = config.environ.get(name, "")
        paths += [value, *value.split()] if " " in value else [value]
    paths.append(sys.base_prefix)
    for folder in (os.path.dirname(os.path.realpath(sys.executable)), *config.environ.get("PATH", "").split(":")):
        # WSL puts Windows' folders on PATH.
        if not (folder.startswith("/mnt/") and folder[6:7] == "/") and not is_within(folder, "/usr"):
            paths.append(folder)
            prefix, name = os.path.split(folder.rstrip("/"))
            if name == "bin" and prefix not in ("/", config.user_home):
                paths += [f"{prefix}/{sibling}" for sibling in _BESIDE_BIN]
    return paths


def _configured(paths: Iterable[str], config: Config, plan: Plan) -> list[str]:
    resolved = []
    for setting in paths:
        if not setting.strip() or "\0" in setting:
            raise HermaError(f"{setting!r} in sandbox.read_paths or sandbox.write_paths is not a path.")
        named = os.path.normpath(os.path.join(config.workspace, expand_home(setting.strip(), config.user_home)))
        path = os.path.realpath(named)
        if path != named and is_within_any(named, plan.projects):
            raise HermaError(
                f"{setting} in the sandbox's settings is a link in the workspace, which commands can aim anywhere. "
                f"If you mean {path}, name that."
            )
        if path != named:
            plan.links[named] = path
        resolved.append(path)
    return resolved
