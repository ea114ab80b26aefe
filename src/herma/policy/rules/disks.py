"""Tools for disks, partitions, volumes and mounts."""

import re

from herma.model import Reach, Rule, Verdict
from herma.policy.rules import floor, reading, writing
from herma.policy.rules.table import Row, by_rows, joined, unless, verb, word
from herma.policy.scene import Handler, Scene, handlers, is_rehearsal
from herma.shell.command import Command
from herma.shell.marks import is_unknown
from herma.shell.options import Options

STORAGE = Rule(
    "system.storage",
    Verdict.ASK,
    Reach.HOST,
    "It changes partitions, volumes or mounts, which can lose everything on them.",
    "List the layout first, and let the operator make the change.",
    fires=("parted /dev/sda rm 1", "lvremove vg0/data", "zfs destroy tank/home", 'mkfs.ext4 "$DEVICE"', "umount /home"),
    quiet=("parted -l", "lsblk", "zfs list", "mount", "parted build/disk.img mklabel gpt"),
)
RULES = (STORAGE,)

_LISTS = word(r"-l|--list|-p|--print|print|-d|--dump|-J|--json|-s|-V|--verify|-i \d+|--version")
# For each tool, what in its arguments wipes the disk, and what only looks at it. Anything else changes it, and asks.
_PARTITIONERS = {
    "fdisk gdisk cfdisk cgdisk growpart": (None, _LISTS),
    "partx": (None, unless("-d|--delete")),
    "sfdisk": (r"--delete \S+$|--wipe", _LISTS),
    "sgdisk": (
        word(r"-\w*[Zzo]\w*|--zap\S*|--clear"),
        unless(r"-[dnctgGrRl]\S*|--(?:delete|new|change|type|load|rep)\S*"),
    ),
    "parted": (r"\bmk(?:label|table)\b", unless(r"mk\w+|rm|resize\w*|set|name|toggle") + ".*(?:-l|--list|print)"),
    "wipefs": (unless(r"-\w*n\w*|--no-act") + r"(?:.* )?(?:-\w*[ao]|--all|--offset)", ""),
    "badblocks": (r"(?:^| )-\w*w", ""),
    "hdparm": (r"--security-erase|--trim-sector|--write-sector|--sanitize-(?!status)|--make-bad", ""),
    "nvme": (r"^(?:format|sanitize|write\S*|delete-ns) ", ""),
    "cryptsetup": (r"(?i)\b(?:luksFormat|luksErase|erase|reencrypt)\b", unless("luksKillSlot|luksRemoveKey")),
    "mdadm": (word("--zero-superblock|--create|-C"), word("--detail|--examine|--query|-[DEQ]")),
    "diskutil": (
        r"(?i)\b(?:erase\w+|zeroDisk|randomDisk|secureErase|partitionDisk|reformat|deleteContainer)\b",
        r"(?i)^(?!.*\b(?:delete|resize|merge|split))",
    ),
    "fsck e2fsck xfs_repair resize2fs tune2fs debugfs": (None, word(r"-\w*[nNlP]\w*")),
}
_IMAGERS = {
    **dict.fromkeys(("bmaptool", "rpi-imager", "woeusb", "flash_erase", "flashcp", "make-bcache"), ""),
    "bcachefs": "^format",
    "ventoy": word("-[iI]"),
    "asr": "^restore",
    "e2image": r" /dev/\S+$",
    "fio": r"(?:rw|readwrite)[= ]\w*(?:write|rw|trim)",
    "lvm": "^pvcreate",
    "qemu-img": r"^(?:convert|create) .* /dev/\S+(?: \d\w*)?$",
}
_ONLY_DESCRIBE = frozenset(
    """
    blockdev dumpe2fs e2freefrag e2label eject findmnt grub-probe hddtemp ioping iostat lsof lvdisplay lvs mountpoint
    partprobe pmount pvdisplay pvs pvscan udevadm udisksctl vgdisplay xfs_info
    """.split()
)
_DESCRIBES = r"(?:--)?(?:list|report|info|show|status|print)(?:-\w+)? /dev/\S+$"
_ROWS: tuple[Row, ...] = (
    ("lvremove vgremove pvremove lvreduce vgreduce lvresize swapoff grub-install", STORAGE, unless("--test|-t") + "."),
    ("zfs", STORAGE, r"^(?:destroy|rollback)(?!.* -\w*n)"),
    ("zpool", STORAGE, r"^(?:destroy|remove|detach|labelclear|create|split|offline)(?!.* -\w*n)"),
    ("zpool", writing.DISK, r"^create (?!(?:.* )?-\w*n ).* /dev/(?:[shv]d|xvd|nvme|disk/)"),
    ("fastboot", STORAGE, verb("erase|format|flash|flashall|-w", "devices|getvar")),
    ("btrfs", STORAGE, r"^(?:su\w*|d\w*) (?:d\w*|rem\w*)|--repair"),
    ("dmsetup", STORAGE, r"^(?:remove|wipe_table)"),
    ("efibootmgr", STORAGE, word(r"-\w*[BcoO]|--delete\S*|--create")),
    ("mount", STORAGE, r"remount|\S /(?:etc|usr|bin|boot|home|var|lib)?/?$"),
    ("umount", STORAGE, word(r"-\w*a\w*|--all|/(?:boot|home|usr|var|proc|dev|sys)?/?")),
)


def _devices(command: Command, scene: Scene) -> list[str]:
    values = (arg.partition("=")[2] or arg for arg in command.args)
    named = [f"/dev/{arg}" if re.fullmatch(r"disk\d+(?:s\d+)?", arg) else arg for arg in values]
    return [arg for arg in named if not arg.startswith("-") and writing.is_disk(scene, scene.locate(arg, command))]


def check_unlisted(command: Command, scene: Scene, device: str) -> None:
    """A program that no table names, given a disk, can read or change everything on it."""
    place = scene.locate(device, command)
    if command.name in _ONLY_DESCRIBE or not writing.is_disk(scene, place) or is_rehearsal(command):
        return
    if re.match(_DESCRIBES, joined(command)):
        return
    overwrites = _IMAGERS.get(command.name.partition(".")[0])
    if overwrites is not None and re.search(overwrites, joined(command)):
        scene.flag_place(writing.DISK, command, place, "overwrites")
    else:
        scene.flag_place(STORAGE, command, place, "opens")


def _format(command: Command, scene: Scene) -> None:
    """Programs whose whole job is to overwrite what they are given."""
    operands = Options(command.args, "-t -L -b -n -U -d -O -E -i -m").operands
    if is_rehearsal(command):
        return
    if command.name == "ddrescue" and operands:
        reading.read(scene, command, operands.pop(0))
    for arg in operands:
        place = scene.locate(arg, command)
        if is_unknown(arg) and arg is operands[-1] and (not place.is_known or place.path.startswith("/dev/")):
            scene.flag(STORAGE, command, definite=False)
        elif place.path.startswith("/dev/") and not place.path.startswith(("/dev/shm/", "/dev/null")):
            is_virtual = place.path.startswith(("/dev/loop", "/dev/zram", "/dev/ram"))
            scene.flag_place(STORAGE if is_virtual else writing.DISK, command, place, "overwrites")
        elif "/" in arg and not floor.is_floor(scene, place):
            writing.write(scene, command, arg)


def _is_told_to_wipe(command: Command) -> bool:
    """By its input: a whole new layout, or the keys for a new table and for saving it."""
    keys = (command.stdin or "").split()
    is_new_table = command.name in ("fdisk", "gdisk") and "w" in keys and bool({"o", "g"} & set(keys))
    return is_new_table or (command.name == "sfdisk" and command.stdin is not None)


def _partitioner(wipes: str | None, looks: str) -> Handler:
    def judge(command: Command, scene: Scene) -> None:
        text, devices = joined(command), _devices(command, scene)
        if is_rehearsal(command) or not (devices or any(map(is_unknown, command.args)) or command.name == "diskutil"):
            return
        is_wipe = (wipes and re.search(wipes, text)) or _is_told_to_wipe(command)
        if devices and is_wipe:
            scene.flag_place(writing.DISK, command, scene.locate(devices[0], command), "wipes")
        elif is_wipe or not re.search(looks, text):
            scene.flag(STORAGE, command, definite=bool(devices))

    return judge


_FORMATTERS = """
    mkfs mke2fs mkswap mkdosfs mkntfs mkexfatfs newfs newfs_apfs newfs_hfs newfs_msdos blkdiscard pvcreate ddrescue
    nwipe scrub sg_format
"""
HANDLERS = by_rows(_ROWS) | handlers(
    {_FORMATTERS: _format} | {names: _partitioner(*patterns) for names, patterns in _PARTITIONERS.items()}
)
