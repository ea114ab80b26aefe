"""Package managers, and the tools whose output shells are told to `eval`."""

from herma.model import Reach, Rule, Verdict
from herma.policy.rules import guard
from herma.policy.rules.table import Row, by_rows, unless, verb, word
from herma.policy.scene import Handler, Scene
from herma.shell.command import Command

REMOVES = Rule(
    "system.remove-package",
    Verdict.ASK,
    Reach.HOST,
    "It removes system packages, and whatever depends on them.",
    "Simulate it first, as with `apt-get -s`, and show the operator the list.",
    fires=("sudo apt-get purge -y openssh-server", "dnf remove httpd", "pacman -Rns vim", "brew uninstall git"),
    quiet=("sudo apt install jq", "apt-get -s remove jq", "pip uninstall -y requests"),
)
UNVERIFIED = Rule(
    "unseen.unsigned",
    Verdict.ASK,
    Reach.HOST,
    "It installs software with the check of its signature switched off.",
    "Add the publisher's key, and install with the check on.",
    fires=(
        "apt-get install --allow-unauthenticated x",
        "dnf install --nogpgcheck x",
        "apk add --allow-untrusted x.apk",
    ),
    quiet=("apt-get install -y --no-install-recommends jq",),
)
RULES = (REMOVES, UNVERIFIED)

_SIMULATED = unless("-s|--simulate|--just-print|--no-act|--assumeno|--test|--print")
_KEEPS = "install|add|show|info|search|list|help|run|policy"


def _removing(names: str, verbs: str) -> Row:
    return names, REMOVES, _SIMULATED + verb(verbs, _KEEPS)


_ROWS: tuple[Row, ...] = (
    _removing("apt apt-get aptitude nala wajig deb-get", "remove|purge|autoremove|autopurge"),
    _removing("dnf yum microdnf zypper tdnf pkcon", "(?:group)?remove|erase|autoremove|rm"),
    _removing("apk pkg opkg snap flatpak brew port pamac rpm-ostree", "del|delete|remove|rm|uninstall|zap"),
    _removing("dpkg", "-r|-P|--remove|--purge"),
    _removing("rpm", r"-e\w*|--erase"),
    _removing("pacman yay paru aurman pikaur", r"-R(?![a-z]*[ph])\w*|--remove"),
    ("emerge", REMOVES, r"^(?!.*(?:-p|--pretend)\b).*(?:--unmerge|--depclean|-C\b)"),
    ("nix-env", REMOVES, word("-e|--uninstall")),
    ("nix-collect-garbage", REMOVES, word(r"-d|--delete-old\S*")),
    ("xbps-remove", REMOVES, unless("-O|--clean-cache") + "."),
    ("apt apt-get", REMOVES, _SIMULATED + r"(?=.*\binstall ).* \w[\w.+-]*-(?: |$)"),
    ("gem", UNVERIFIED, "NoSecurity"),
    (
        "apt apt-get aptitude dpkg dnf yum zypper rpm apk pacman yay paru makepkg snap flatpak pkg",
        UNVERIFIED,
        r"(?i)--allow-unauthenticated|AllowUnauthenticated=(?:true|1|yes)|allow-?insecure-?repositories|--force-yes"
        r"|--nogpgcheck|gpgcheck=(?:0|false)|--no-gpg-(?:checks|verify)|--allow-un(?:trusted|signed)|--nosignature"
        r"|--skippgpcheck|--skipinteg|--dangerous|--no-debsig|--force-bad-verify",
    ),
    ("pip uv pipx", guard.CHANGES_FILES, r"(?i)^(?=.*\buninstall\b).* herma(?: |$)"),
)
# The makers of these tools tell users to `eval` this output. It sets variables and defines helpers.
_SHELL_SET_UP = {
    "ssh-agent dircolors lesspipe dbus-launch keychain": "",
    "pyenv rbenv nodenv goenv jenv plenv zoxide starship atuin oh-my-posh": "init virtualenv-init",
    "conda mamba micromamba": "shell.bash shell.posix shell.zsh shell",
    "direnv mise": "hook activate",
    "opam fnm docker-machine poetry": "env config",
    "brew": "shellenv",
    "minikube": "docker-env",
    "luarocks": "path",
    "kubectl helm gh npm pip docker ng rustup": "completion completions",
}


def _sets_up(verbs: str, otherwise: Handler | None) -> Handler:
    def judge(command: Command, scene: Scene) -> str | None:
        if otherwise:
            otherwise(command, scene)
        first = "".join(command.args[:1])
        return "" if (first in verbs.split() if verbs else all(arg[:1] == "-" for arg in command.args)) else None

    return judge


HANDLERS = by_rows(_ROWS)
HANDLERS |= {
    name: _sets_up(verbs, HANDLERS.get(name)) for names, verbs in _SHELL_SET_UP.items() for name in names.split()
}
