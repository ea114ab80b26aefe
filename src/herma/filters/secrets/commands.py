"""Passwords on the command lines of common clients."""

from collections.abc import Sequence
from functools import cache

from herma.filters.secrets.names import PASSWORD
from herma.filters.secrets.reading import read_value
from herma.filters.secrets.rule import BLANK, Match, Rule, Span, line_before, regex
from herma.filters.secrets.values import JUDGED, is_credential, is_evident_password, is_token

# A flag, and the programs for which it gives a password or a key.
_PROGRAMS = {
    b"-p": r"mysql|mariadb|sshpass|mongo|\blogin\b|\b7za? |\b(?:un)?rar |cqlsh|security ",
    b"-P": r"sqlcmd|bcp |isql|zip |mosquitto|ipmitool",
    b"-a": r"(?:redis|valkey)-cli",
    b"-w": r"ldap[a-z]+|generic-password",
    b"-k": r"nuget|openssl enc",
    b"-b": r"gh secret set",
    b"--body": r"gh secret set",
    b"-N": r"ssh-keygen",
    b"-t": r"influx|codecov|doctl|\b(?:auth|login)\b",
    b"-r": r"gitlab-runner",
    b"--value": r"secret|(?i:password)",
    b"-A": r"snmp",
    b"-X": r"snmp",
}
# A command may be typed out, or be a list of strings.
_BEFORE_A_WORD = " '\""
_AFTER_A_FLAG = r"""(?>["'], ?|[ =]|)"""
_USER_FLAG = r"(?:-[uUa](?!-)|--(?:proxy-user|user|auth)(?![\w-]))"
_NAMES_A_USER = r" (?:-[uU]|--user(?:name)?)[ =]?\S"
_READS_A_PASSWORD = (
    "--password-stdin",
    "--with-token",
    "passwd",
    "sudo -S",
    "secret put",
    "secret create",
    "secrets create",
    "kinit",
)
_ECHOED = r"""(?:echo|printf) (?:-n |["']%s["'] )?["']?(?:[\w.-]+:)?([^\x00-\x20"']+)["']? ?\|[^|\r]*$"""


def _after_flag(data: bytes, match: Match) -> Sequence[Span]:
    flag, line = match[1], line_before(data, match.start() + 1, 200)
    command = regex(r"[|;&] ").split(line)[-1]
    # A space after `-p` makes MySQL ask, and the next word is the database.
    is_known = regex(_PROGRAMS[flag]).search(command) and not (match[2] and regex("mysql|mariadb").search(command))
    if not is_known and (flag.lower() != b"-p" or not match[2]):
        return ()
    found = read_value(data, match.end(), PASSWORD, literal=True)
    if is_known or not found:
        return found
    value = data[found[0][0] : found[0][1]]
    has_user = regex(_NAMES_A_USER).search(command) is not None
    return found if is_evident_password(value) and (has_user or not regex(r"[a-z\d_-]+").fullmatch(value)) else ()


def _after_user(data: bytes, match: Match) -> Sequence[Span]:
    """`curl -u name:password`, unlike `docker run -u user:group`."""
    if not match[2] and not data.startswith(BLANK, match.end()):
        return (match.span(1),) if is_token(match[1][:JUDGED]) else ()
    return (match.span(2),) if is_credential(match[2][:JUDGED], PASSWORD, False) else ()


def _follows(data: bytes, match: Match) -> Sequence[Span]:
    return read_value(data, match.end(), PASSWORD, literal=True)


def _piped_in(data: bytes, match: Match) -> Sequence[Span]:
    line = line_before(data, match.start(), 300)
    echoed = regex(_ECHOED).search(line) if b"|" in line else None
    if not echoed or not is_credential(echoed[1], PASSWORD, True):
        return ()
    start = match.start() - len(line)
    return ((start + echoed.start(1), start + echoed.end(1)),)


@cache
def rules() -> list[Rule]:
    flags = [flag.decode() for flag in _PROGRAMS]
    return [
        Rule(
            [f"{before}{flag}" for flag in flags for before in _BEFORE_A_WORD],
            rf".({'|'.join(flags)})({_AFTER_A_FLAG})(?![a-z_./-]{{0,11}}+\s|[\d:]+\s)(?=[^\x00-\x20]{{6}})",
            _after_flag,
        ),
        Rule(
            [
                f"{before}{flag}"
                for flag in ("-u", "-U", "-a ", "--user", "--proxy-user", "--auth")
                for before in _BEFORE_A_WORD
            ],
            rf""".{_USER_FLAG}{_AFTER_A_FLAG}["']?(?![+%,-])([\w.@+=${{}}/\\-]*+)[:%,]([^\x00-\x20"']*+)""",
            _after_user,
        ),
        Rule(['user = "'], r'user = "([\w.@-]*+):([^\x00-\x20"]*+)', _after_user),  # in `.curlrc`
        Rule(["::add-mask::"], "::add-mask::", _follows),
        Rule(_READS_A_PASSWORD, "", _piped_in),
    ]
