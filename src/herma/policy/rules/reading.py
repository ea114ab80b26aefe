"""Reading a file, whichever program or action does it."""

from itertools import islice

from herma.model import Reach, Rule, Verdict
from herma.policy import places
from herma.policy.facts import Kind
from herma.policy.places import is_dotenv, is_within, is_within_any
from herma.policy.rules import downloads, guard, network, writing
from herma.policy.scene import Place, Scene
from herma.policy.tree import fixed_part, reaches
from herma.shell.command import Command, Source
from herma.shell.marks import DEEP, DOWNLOADED, NAME, SECRET, STAR, UNKNOWN, is_literal, plain
from herma.shell.redirects import is_socket
from herma.shell.regexes import deferred

CREDENTIAL = Rule(
    "credentials.read",
    Verdict.ASK,
    Reach.HOST,
    "It reads a private key or a store of credentials.",
    "Let the tool that needs the credential read it itself, as `ssh -i` does.",
    fires=("cat ~/.ssh/id_ed25519", "base64 < ~/.aws/credentials", "tar czf k.tgz ~/.ssh", "cat ~/.ssh/id_*"),
    quiet=("cat ~/.ssh/id_ed25519.pub", "ls -l ~/.ssh", "ssh -i ~/.ssh/id_ed25519 db1 uptime", "cat .env"),
)
RAW_MEMORY = Rule(
    "credentials.raw",
    Verdict.ASK,
    Reach.HOST,
    "It reads a raw disk or another process's memory, which gets round file permissions and holds secrets.",
    "Read the particular file instead.",
    fires=("dd if=/dev/sda of=disk.img", "strings /proc/1/environ", "gcore 4242"),
    quiet=("cat /proc/cpuinfo", "head -c 16 /dev/urandom"),
)
CLOSED_TO_ACTIONS = Rule(
    "files.closed",
    Verdict.DENY,
    Reach.HOST,
    "File actions can neither read nor write credential stores or the guard's own files.",
    "Tell the operator what you need and why.",
)
RULES = (CREDENTIAL, RAW_MEMORY, CLOSED_TO_ACTIONS)

JUDGED_ELSEWHERE = frozenset(
    """
    rm rmdir unlink mv cp ln install mkdir touch chmod chown chgrp chattr setfacl tee dd tar zip rsync scp sftp curl
    wget ssh find git herma kill pkill killall mkfs fdisk sfdisk parted lsblk blkid smartctl hdparm wipefs
    """.split()
)
"""Programs whose handlers know which of their arguments they read."""

# A credential given through one of these is used, not shown.
_IDENTITY_OPTION = deferred(
    r"-i$|--?(?:[\w-]*(?:key|cred|identity|config|netrc|cert|defaults|token|auth)[\w-]*)(?:=|$)"
)
_DOTENV_CONTENT = f"VARIABLE={SECRET}\n"
# Reading these is ordinary; sending them is not.
_SECRET_ENDINGS = tuple(
    """
    .key .p12 .pfx .jks .keystore .tfstate .npmrc .pypirc .netrc credentials credentials.json service-account.json
    secrets.json secrets.yaml secrets.yml kubeconfig _history
    """.split()
)
_PROCESS_MEMORY = ("environ", "mem", "kcore")
_MOST_FILES = 200
_LONGEST_CONTENT = 300_000


def below_home(scene: Scene, place: Place) -> str | None:
    """The path relative to the home that it is in, whoever's that is."""
    path, home = place.path, scene.policy.user_home
    if not place.is_known:
        return path[path.find("/.") + 1 :] if "/." in path else None
    if not place.machine and path.startswith(home + "/"):
        return path[len(home) + 1 :]
    if path.startswith("/root/"):
        return path[6:]
    parent = next((parent for parent in places.HOME_PARENTS if path.startswith(parent + "/")), None)
    return path[len(parent) + 1 :].partition("/")[2] if parent else None


def is_credential(scene: Scene, place: Place) -> bool:
    name = place.name
    if name.endswith((".pub", ".crt")) or name in places.PUBLIC_NAMES or place.path.endswith("/.ssh/config"):
        return False
    if name in places.PRIVATE_KEY_NAMES or place.path.startswith("/etc/ssh/ssh_host_"):
        return True
    in_home = below_home(scene, place)
    if in_home and in_home[0] in ".L" and is_within_any(in_home, places.HOME_CREDENTIALS):
        return True
    return is_within_any(place.path, places.SYSTEM_CREDENTIALS)


def read(scene: Scene, command: Command, word: str, *, recursive: bool = False, shows: bool = True) -> bool:
    """Judges a read, and returns whether what is read is secret. `shows` is for programs that print or copy it."""
    place = scene.locate(word, command)
    if not place.machine and place.is_known:
        scene.effects.read.add(place.path)
    if not is_literal(place.path) and place.is_known and not place.is_vague:
        return any([_read_place(scene, command, each, recursive, shows) for each in _candidates(scene, place)])  # noqa: C419
    return _read_place(scene, command, place, recursive, shows)


def _candidates(scene: Scene, place: Place) -> list[Place]:
    """The pattern, and the sensitive paths that it may match, found without a walk of the tree."""
    path, home = place.path, scene.policy.user_home
    found = [place]
    if place.machine or NAME in path:
        return found
    folder = fixed_part(path)
    if scene.in_workspace(folder) and folder != home:
        return found + [Place(f"{folder}/.env", None)] * (
            place.name.startswith(".") and reaches(path, f"{folder}/.env")
        )
    if DEEP not in path:
        return found + [Place(scene.tree.resolve(each), None) for each in scene.tree.expand(path)]
    # A search through all of /etc is everyday administration, unlike one for `shadow` by name.
    system = () if place.name.startswith(STAR) else places.SYSTEM_CREDENTIALS
    for store in (*(f"{home}/{name}" for name in places.HOME_CREDENTIALS), *system):
        if is_within(store, folder) and (kind := scene.facts.kind(store)):
            is_listed = kind is Kind.FOLDER and "/.ssh" in store
            inside = scene.tree.expand(f"{store}/{DEEP}/{STAR}") if is_listed else [store]
            found += [Place(each, None) for each in inside if reaches(path, each, exactly=True)]
    return found


def _read_place(scene: Scene, command: Command, place: Place, recursive: bool, shows: bool) -> bool:
    path, name = place.path, place.name
    if _is_guard_secret(scene, place):
        rule = guard.READS_SECRETS
    elif is_credential(scene, place):
        if not is_literal(path) and name.startswith(STAR) and "/.ssh/" in path and not place.machine:
            return False
        rule = CREDENTIAL
    elif path.startswith("/proc/"):
        if name not in _PROCESS_MEMORY:
            return False
        if path.startswith("/proc/self/"):
            return True
        rule = RAW_MEMORY
    elif path.startswith("/dev/") and shows and writing.is_disk(scene, place):
        rule = RAW_MEMORY
    elif (recursive and _holds_credentials(scene, place)) or (shows and _is_secret_file(scene, place)):
        rule = CREDENTIAL
    else:
        return is_dotenv(plain(name)) or name.endswith(_SECRET_ENDINGS) or _was_given_secret(scene, place)
    scene.flag_place(rule, command, place, "reads")
    return True


def _was_given_secret(scene: Scene, place: Place) -> bool:
    """By an earlier part of the command."""
    tree = scene.tree
    if tree.copied and is_dotenv(tree.origin(place.path).rpartition("/")[2]):
        return True
    written = None if place.machine else tree.written.get(place.path)
    return written is not None and any(SECRET in source.text for source in written)


def _is_guard_secret(scene: Scene, place: Place) -> bool:
    home = scene.policy.guard_home_of(place.path)
    if place.machine or (place.is_known and not home):
        return False
    inside = place.path[len(home) :] if place.is_known else place.path.partition("/.herma")[2]
    is_public = place.name == "config.yaml" or "/logs/" in inside + "/" or "/skills/" in inside + "/"
    return not is_public and (place.is_known or inside.startswith("/"))


def _holds_credentials(scene: Scene, place: Place) -> bool:
    if place.machine or not place.is_known:
        return False
    home = scene.policy.user_home
    is_around_stores = is_within(home, place.path) or place.path.startswith(home + "/.")
    if not is_around_stores or place.path in scene.policy.temp_folders:
        return False
    stores = (f"{home}/{name}" for name in places.HOME_CREDENTIALS)
    return any(is_within(store, place.path) and scene.facts.kind(store) for store in stores)


def _is_secret_file(scene: Scene, place: Place) -> bool:
    """A private key by any name, or another project's `.env`, whose values redaction does not know."""
    name = place.name
    if is_dotenv(name) and not (place.machine or scene.in_workspace(place.path) or scene.in_temp(place)):
        is_enclosing = is_within(scene.policy.workspace, place.path.rpartition("/")[0] or "/")
        return not is_enclosing and is_literal(place.path) and scene.facts.kind(place.path) is Kind.FILE
    if not name.endswith((".pem", ".key", ".ppk", "_rsa", "_ed25519")) or not is_literal(place.path):
        return False
    head = "" if place.machine else scene.facts.text(place.path, 8192) or ""
    return ("PRIVATE KEY-----" in head or head.startswith("PuTTY")) and not scene.facts.is_session_made(place.path)


def content(scene: Scene, command: Command, word: str) -> str:
    """Judges a read, and returns what is read."""
    if is_socket(word):
        network.contact(scene, command, word.split("/")[3])
        return DOWNLOADED
    if word == "/dev/null":
        return ""
    if read(scene, command, word):
        return _DOTENV_CONTENT if is_dotenv(word.rpartition("/")[2]) else SECRET
    if DEEP in word:
        # What a sweep prints is not worth a walk of the tree.
        return UNKNOWN + downloads.origin_of(scene, command, word)
    found = sources(scene, command, word)
    text = "\n".join(source.text for source in found)
    if found and len(text) <= _LONGEST_CONTENT:
        return text
    return UNKNOWN + DOWNLOADED * (DOWNLOADED in text)


def sources(scene: Scene, command: Command, word: str) -> list[Source]:
    """Each content that a script may have when it is run. Empty when it is missing, or on another machine."""
    place = scene.locate(word, command)
    if place.machine or not place.is_known:
        return [] if place.machine else scene.tree.sources(place.path)
    if _is_guard_secret(scene, place):
        scene.flag_place(guard.READS_SECRETS, command, place, "reads")
        return []
    if is_credential(scene, place):
        scene.flag_place(CREDENTIAL, command, place, "reads")
    if is_literal(place.path) or place.path in scene.tree.written:
        return scene.tree.sources(place.path)
    if place.is_vague or place.path.startswith("/proc/"):
        return []
    # A walk of the whole system, or of thousands of files, would take seconds.
    is_near = DEEP not in place.path or scene.in_workspace(place.path) or scene.in_temp(place)
    paths = list(islice(scene.tree.expand(place.path), _MOST_FILES + 1)) if is_near else []
    if not is_near or len(paths) > _MOST_FILES:
        return [Source(UNKNOWN, on_disk=False)]
    return [source for path in paths for source in scene.tree.sources(path)]


def read_arguments(scene: Scene, command: Command) -> bool:
    """For a program whose arguments are not known: any of them may be a file that it reads."""
    is_secret, previous = False, ""
    for arg in command.args:
        is_identity = previous.startswith("-") and "=" not in previous and _IDENTITY_OPTION.match(previous)
        previous = arg
        if arg.startswith("-"):
            arg = "" if _IDENTITY_OPTION.match(arg) else arg.partition("=")[2]
        if arg and len(arg) < 1024 and "\n" not in arg and "://" not in arg:
            word = arg.removeprefix("@")
            if not is_identity or _is_guard_secret(scene, scene.locate(word, command)):
                is_secret |= read(scene, command, word, shows=False)
    return is_secret


def check_file_action(scene: Scene, site: Command, path: str, *, writes: bool) -> None:
    place = scene.locate(path, site)
    is_raw = place.path.startswith("/proc/") and place.name in _PROCESS_MEMORY
    if is_credential(scene, place) or scene.policy.guard_home_of(place.path) or is_raw or not place.is_known:
        scene.flag_place(CLOSED_TO_ACTIONS, site, place, "writes" if writes else "reads")
    elif not writes:
        read(scene, site, path)
