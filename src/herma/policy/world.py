"""Hands each thing that the shell would do to the rules for it."""

from itertools import islice

from herma.policy.places import SYSTEM_SETTINGS, is_within_any
from herma.policy.rules import HANDLERS, downloads, fallback, git, reading, system, unseen, user, writing
from herma.policy.scene import Scene
from herma.policy.tree import fixed_part
from herma.shell.command import Command, Source
from herma.shell.limits import MAX_ALTERNATIVES
from herma.shell.marks import DOWNLOADED, is_literal
from herma.shell.redirects import is_socket

_PROGRAM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/")


def _family(name: str) -> str:
    """`python3.12` is judged as `python`, and `mkfs.ext4` as `mkfs`."""
    if name.startswith(("mkfs.", "fsck.")):
        return name[:4]
    return name.removesuffix(".exe").rstrip("0123456789.-")


class Judge:
    """The `World` of the shell interpreter."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def run(self, command: Command) -> str | None:
        scene = self.scene
        if not command.frame.machine:
            scene.effects.programs.append(command)
        if scene.policy.deny or scene.policy.ask:
            user.check_command(scene, command)
        found = HANDLERS.get(command.name) or HANDLERS.get(_family(command.name)) or []
        outputs = [handler(command, scene) for handler in found]
        outputs.append(fallback.check(command, scene, is_listed=bool(found)))
        known = [output for output in outputs if output is not None]
        return "".join(sorted(known)) if known else None

    def export(self, name: str, value: str, site: Command) -> None:
        unseen.check_variable(self.scene, site, name, value)

    def read(self, path: str, site: Command) -> str:
        return reading.content(self.scene, site, path)

    def redirect(self, path: str, text: str, append: bool, site: Command) -> None:
        writing.write(self.scene, site, path, text, append=append)
        if not append:
            git.check_redirect(self.scene, site, path)

    def pipe(self, text: str) -> str:
        path = f"/dev/fd/{100 + len(self.scene.tree.written)}"
        self.scene.tree.write(path, text, append=False, certain=True)
        return path

    def sources(self, path: str, site: Command) -> list[Source]:
        if is_socket(path):
            return [Source(DOWNLOADED, on_disk=False)]
        place = self.scene.locate(path, site)
        original = self.scene.tree.origin(place.path)
        if original.startswith(_PROGRAM_FOLDERS) and original.rpartition("/")[2] != path.rpartition("/")[2]:
            # A link to a program, or a copy of one, is that program.
            return [Source(f"'{original}' \"$@\"", on_disk=False)]
        if path in site.args:
            downloads.check_run(self.scene, site, path)
        return reading.sources(self.scene, site, path)

    def is_folder(self, path: str, site: Command) -> bool:
        place = self.scene.locate(path, site)
        return place.path == "/" or (not place.machine and self.scene.tree.is_surely_folder(place.path))

    def paths(self, pattern: str, site: Command) -> list[str]:
        place = self.scene.locate(pattern, site)
        tree = self.scene.tree
        if is_literal(place.path) or place.machine or place.is_vague:
            return [site.absolute(pattern) if place.is_vague else place.path]
        found = [*islice(tree.expand(place.path), MAX_ALTERNATIVES + 1), *tree.written_at(place.path)]
        # The command's own copies are not listed, and a backend may have other programs installed than this machine.
        is_system = (folder := fixed_part(place.path)) == "/" or is_within_any(folder, SYSTEM_SETTINGS)
        may_be_more = is_system or tree.copied or tree.links or tree.unpacked
        return [place.path] if len(found) > MAX_ALTERNATIVES or (may_be_more and not found) else found

    def opaque(self, reason: str, value: str, site: Command) -> None:
        unseen.flag_unknown_code(self.scene, site, reason, value)

    def unparsed(self, reason: str, site: Command) -> None:
        self.scene.effects.writes_unknown = True
        self.scene.flag(unseen.UNPARSED, site, reason, definite=False)

    def fork_bomb(self, name: str, site: Command) -> None:
        self.scene.flag(system.FORK_BOMB, site, f"`{name}` starts copies of itself without end")
