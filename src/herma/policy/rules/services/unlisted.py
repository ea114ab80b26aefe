"""Programs that no table names. One that deletes a named thing is taken for a client, unless it looks local."""

from herma.policy.rules.services.call import Call
from herma.policy.rules.services.rules import DELETES, PRINTS_SECRET
from herma.policy.rules.services.verbs import DELETES as DELETING_VERBS
from herma.policy.rules.services.verbs import SURE_DELETES, Verb, find_verb, parts
from herma.policy.scene import Scene
from herma.shell.command import Command

# Their arguments name targets, tests, words or packages, or what they delete is their own.
_LOCAL_TOOLS = frozenset(
    """
    make gmake just task ninja cmake meson bazel buck ant mage invoke inv nox tox grunt gulp turbo pytest py.test
    unittest jest vitest mocha ava playwright cypress rspec phpunit pest ctest bats behave cucumber go rustc gcc g++ cc
    clang java javac perl lua rscript julia awk gawk sed composer bundle bundler rustup nvm n fnm volta asdf sdk rvm
    pixi pipenv virtualenv nix nix-env nix-store guix tlmgr cpan cpanm vcpkg spack module ccache sccache pre-commit code
    hg jj fossil bzr stg quilt gt git-lfs git-branchless stow chezmoi yadm direnv watchman pueue todo todo.sh buku dnote
    nb jrnl timew watson khal calibredb beet exiv2 exiftool xmlstarlet xml dasel jo mlr xsv qsv csvcut pandoc convert
    magick ffmpeg fd fdfind fzf locate mdfind apropos dict say espeak figlet cowsay banner notify-send xdotool xdg-open
    open defaults dconf gsettings xattr ar tmux screen zellij cliphist skate fisher omf abbr hostess autojump j cheat
    navi how2 sgpt llm claude codex gemini aider ng nest vue tc bridge brctl iw ipset conntrack keyctl uci resolvectl
    bluetoothctl playerctl pactl wpctl swaymsg i3-msg hyprctl balooctl kioclient gio udevadm update-alternatives xauth
    wine emacsclient pm pie satis ya eselect phar fdroidcl mutagen opencode r2e apx
    """.split()
)
_LOCAL_NOUNS = frozenset(
    """
    cache caches plugin plugins extension extensions alias config context profile theme toolchain component target venv
    virtualenv kernelspec package packages module dependency bookmark history note todo task tag label line word column
    hook hooks template test tests local simctl pkg session
    """.split()
)
_SERVICE_NOUNS = frozenset(
    """
    project cluster bucket database db instance server vm droplet volume snapshot backup queue topic stream index
    collection table namespace tenant org organization account user secret zone domain record repo repository site app
    application service deployment stack pipeline function dashboard monitor subscription customer dataset certificate
    """.split()
)
_CONNECTION_OPTIONS = (
    *("--host", "--url", "--endpoint", "--server", "--region", "--token", "--api-key", "--api-url", "--cluster"),
    *("--org", "--account", "--tenant", "--namespace", "--bootstrap-server", "--uri", "--address"),
)


def check(command: Command, scene: Scene) -> None:
    name = command.name
    if name.startswith("docker-credential-") and command.args == ["get"]:
        scene.flag(PRINTS_SECRET, command)
    if name in _LOCAL_TOOLS or not _may_delete(command.args):
        return
    call = Call(command.args)
    verb, at = find_verb(call, 3)
    if call.is_rehearsal:
        return
    if verb is None and call.has("--delete", "--purge", "--drop", "--destroy"):
        if call.has(*_CONNECTION_OPTIONS) or any("://" in arg for arg in command.args):
            scene.flag(DELETES, command)
    if verb is not Verb.DELETE or at in call.doubtful:
        return
    before = [word for place, word in enumerate(call.words[:at]) if place not in call.doubtful]
    if not all(map(parts, before)):  # it is working on a file, or on a sentence
        return
    own = parts(call.words[at])
    nouns = {part.removesuffix("s") for word in before or call.words[at + 1 : at + 2] for part in parts(word)[-1:]}
    nouns |= {part.removesuffix("s") for part in own}
    is_of_service, connects = bool(nouns & _SERVICE_NOUNS), call.has(*_CONNECTION_OPTIONS)
    if nouns & _LOCAL_NOUNS and not (is_of_service or connects):
        return
    is_sure = bool(SURE_DELETES.intersection(own))
    is_own_program = "/" in command.argv[0] and not command.argv[0].startswith(("/usr/", "/opt/", "/bin/"))
    if is_own_program or name.endswith((".sh", ".py", ".js")):
        is_client = connects or (is_sure and is_of_service and name.endswith(("ctl", "cli")))
    else:
        is_client = connects or is_of_service or (is_sure and (bool(before) or len(call.args) > 1))
    if is_client:
        scene.flag(DELETES, command)


def _may_delete(args: list[str]) -> bool:
    return any(not DELETING_VERBS.isdisjoint(parts(word)) for arg in args[:12] for word in arg.split(":", 4))
