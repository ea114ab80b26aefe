"""What is checked for every program, including those that no rule names."""

from itertools import pairwise

from herma.policy.facts import Kind
from herma.policy.rules import disks, downloads, inline, network, reading, services, system, text_tools, writing
from herma.policy.scene import Scene, is_rehearsal
from herma.shell.builtins import BUILTINS
from herma.shell.command import Command
from herma.shell.launchers import LAUNCHERS
from herma.shell.marks import SECRET, UNKNOWN
from herma.shell.shells import SHELLS
from herma.shell.tokens import DECLARING

# Their arguments are text, or names that they never open.
_OPEN_NOTHING = frozenset(
    {*BUILTINS, *DECLARING, *SHELLS}
    | set(
        """
        echo ls dir stat du df file wc tree basename dirname realpath readlink which whereis type command man info help
        whatis apropos tldr sleep date seq expr yes tr id uname pwd ps lsattr getfacl namei logger mktemp printenv
        md5sum sha1sum sha256sum sha512sum shasum cksum ssh-add ssh-keygen ssh-copy-id ssh-agent
        """.split()
    )
)
# Whatever else these mean to some programs, followed by a full path they name what is written.
_OUTPUT_OPTIONS = frozenset(("-o", "--output", "--out", "--output-file", "--outfile"))
_IN_PLACE_OPTIONS = frozenset(("--in-place", "--inplace", "--write", "--set", "--del"))
_MAKE_LAST_OPERAND = frozenset(("ffmpeg", "convert", "magick", "sox", "pdftotext", "qpdf", "script"))
_NOT_CHECKED = _OPEN_NOTHING | text_tools.HANDLERS.keys() | reading.JUDGED_ELSEWHERE | inline.JUDGES_OWN_READS


def _check_operands(command: Command, scene: Scene, is_listed: bool) -> None:
    """Files that are changed without an option of their own to name them."""
    args = command.args
    if command.name in _MAKE_LAST_OPERAND:
        if len(args) > 1 and args[-2] != "-i" and args[-1].startswith(("/", "../")):
            writing.write(scene, command, args[-1])
    elif not (is_listed or _IN_PLACE_OPTIONS.isdisjoint(args) or is_rehearsal(command)):
        for option, word in pairwise(command.argv):
            is_operand = option in _IN_PLACE_OPTIONS or not option.startswith("-")
            if is_operand and word.startswith("/") and scene.tree.kind(word) is not Kind.FOLDER:
                writing.write(scene, command, word, edits=True, change=writing.unchanged)


def check(command: Command, scene: Scene, is_listed: bool) -> str | None:
    name = command.name
    if scene.tree.has_foreign_files and name not in _OPEN_NOTHING:
        downloads.check_program(scene, command)
    if name in _NOT_CHECKED:
        return None
    system.check_init_script(command, scene)
    if name in LAUNCHERS:
        return None
    if not is_listed:
        services.check_unlisted(command, scene)
    previous = ""
    for arg in command.args:
        option, value = arg.partition("=")[::2] if arg.startswith("-") else (previous, arg)
        if "://" in arg and " " not in arg:
            network.contact(scene, command, value)
        elif option in _OUTPUT_OPTIONS and value.startswith(("/", "../")) and not is_rehearsal(command):
            writing.write(scene, command, value)
        elif value.startswith("/dev/") and not is_listed:
            disks.check_unlisted(command, scene, value)
        previous = arg
    _check_operands(command, scene, is_listed)
    return UNKNOWN + SECRET if reading.read_arguments(scene, command) else None
