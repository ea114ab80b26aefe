"""Secrets that merely stand near a secret's name: in prose, in a call, in a list, or in a syntax that no rule knows.

With so little to go on, the value itself must look like a token or like a password.
"""

from collections.abc import Sequence
from functools import cache

from herma.filters.secrets.keys import LINE_NUMBER
from herma.filters.secrets.names import PASSWORD, PERHAPS_SECRET, SECRET, Holds, classify, is_public
from herma.filters.secrets.randomness import has_mixed_case, is_very_random
from herma.filters.secrets.rule import (
    BLANK,
    LONG_RUN,
    REACH,
    Match,
    Rule,
    Span,
    any_case,
    line_after,
    line_before,
    regex,
)
from herma.filters.secrets.values import JUDGED, is_evident_password, is_evident_token

_ALONG_LINE = 90
_LINES_ABOVE = 300

_WORD_BYTE = r"""[^\x00-\x20\x7f-\xff"'`,;()\[\]{}<>\\|]"""
_CASES_JUMP = "[a-z][A-Z]{1,3}[a-z][A-Z]"
_UNLIKE_A_NAME = rf"(?=[A-Za-z_.:/=+$-]*+[\d!@#%^&*?~]|[A-Za-z]{{0,12}}{_CASES_JUMP}|[A-Za-z]{{20}})"
_WORD = rf"""(?<=[ \t"'`(\[{{>,|\x80-\xbf]){_UNLIKE_A_NAME}{_WORD_BYTE}{{8,}}+(?![(\[\x01])"""
_QUOTED_WORD = r"""(["'])([^\x00-\x20"'\\]{8,200}+)\1"""
_ACCOUNT = rf"""["']?[A-Za-z][\w.@-]{{0,40}}+[:/%](?!/)({_WORD_BYTE}{{8,64}}+)"""

_NEW_LINE = rf"""(?:\r?\n){{1,2}}{LINE_NUMBER}(?:- +|\d\) )?["']?"""
_ALONE = rf"""({_WORD_BYTE}{{8,}}+)["']?[,;)\]]*[ \t]*(?![^\r\n])"""
_OPENS = r"""(?:(?<=[:=(\[|>"])|(?<=[|>]-))"""
_BELOW = rf"[^\x00-\x1f]{{0,{_ALONG_LINE}}}+{_OPENS}{_NEW_LINE}{_UNLIKE_A_NAME}{_ALONE}"
_NEXT_BELOW = rf",?(?=\r?\n[ \t-]){_NEW_LINE}(?![\w.-]+=[^=]){_ALONE}"
# The next of a list, or what a value was changed to.
_NEXT = rf"""["']?(?:{_NEXT_BELOW}|(?:, ?| -> )["']({_WORD_BYTE}{{8,}}+)["'](?!:))"""
_DIGIT_FOLLOWS = rf"(?=[^\r\n\d]{{0,{_ALONG_LINE}}}+\d)"
_ONLY_BELOW = f"(?P<only_below>)(?={_BELOW})"
# The end of a rule's pattern, for `after_name`: whether it is worth looking.
MAY_FOLLOW = f"(?:{_DIGIT_FOLLOWS}|{_ONLY_BELOW})"

# These are matched against the text between a name and a value.
_EARLIER_ARGUMENT = r"""(["'])[\w@.-]+\1,"""
_OTHER_OWNER = r"""(?x) (?:
    (?<![\w.-]) (?![\w.-]*(?i:value|default|content|data|text|string|raw|current|new|old|key\b))
    [\w.-]++ (?: \\*["']\ ?:\ ? | =>? ) \\*["']?         # a setting of its own
  | \b(?:user|for|by|from)\ (?<!(?i:identified)\ by\ )   # a person or a host
  | ^\w*[(\[] (?:.*[^"'`])? | [(\[].*[(\[,>=]\ ?         # an argument with no quotes, which names something
) \Z"""
_INTRODUCES = r"""^\W*(?:\w+ )?\Z|(?:[:="'`,]|\bis)\s*\Z"""

_LONG_TOKEN = r"""(?x)
    (?<![^\s"'`=:(\[\]>]) (?![\w+/]{60,76}+\r?\n\ *[\w+/\x01]{20})    # a whole word, and no line of wrapped base64
    [\w+/-]{27,128}+ ={0,2}+ (?![\w/-]|\.\w)
"""
_SECRET_WORD = r"(?i)passw|secret|token|credential|\bauth\b|(?:api|access|private|app\w*|master)[ _-]?keys?\b"
_ANY_TEXT = r"[A-Za-z\x01]{3}"
_VARIABLE = r"""(?:^|\W)(?:[A-Z][A-Z\d]*_[A-Z]\w+(?:=|: )|[A-Z]{4,}=)["']?\Z"""
# Calls and commands that take a password or a key by position.
_TAKE_A_PASSWORD = (
    "login(|auth(|authenticate(|connect(|connection(|credential(|credentials(|bind(|bind_s(|authentication(|auth=(|"
    "auth = (|jwt.sign(|jwt.verify(|jwt.encode(|jwt.decode(|PDO(|mysqli(|FTP(|Sequelize(|WiFi.begin(|bcrypt.hash|"
    "create_user(|createUser(|create_superuser(|"
    "keyStore.load(|btoa(|identified by|identified with|login with|log in with|login as|log in as|sign in with|"
    "ConvertTo-SecureString|add_user |change_password |htpasswd |alias set |net user |net use |sqlplus |stats auth |"
    "sudo -S |community |enable secret |credentials:|credentials |creds:|Key Content|"
    "пароль|密码|パスワード|비밀번호|Mot de passe|contraseña"
)
_TAKE_A_PASSWORD_IN_CAPITALS = ("AUTH ", '"AUTH"', "LOGIN ", "PASS ")
_TAKE_A_KEY = (
    "Fernet(",
    "createCipher",
    "signWith(",
    "Hmac(",
    "hmac.new(",
    "NewCipher(",
    "AES.new(",
    " login ",
    " auth ",
)


def after_name(data: bytes, match: Match, start: int, holds: Holds) -> Sequence[Span]:
    """The first secret on the rest of the line, or alone on the line below."""
    # A line below must not decide what is masked on this one, which a stream has already released.
    line = line_after(data, start, _ALONG_LINE + 2 * JUDGED) if match["only_below"] is None else b""
    for word in regex(_WORD).finditer(data, start, start + len(line)):
        between = data[start : word.start()]
        if len(between) > _ALONG_LINE or BLANK in between:
            return ()
        # Hex is a commit or an id more often than not, unless the name points straight at it.
        if holds >= SECRET:
            is_introduced = regex(_INTRODUCES).search(between) is not None
        else:
            is_introduced = holds == PERHAPS_SECRET and between.isspace()
        if (found := _secret_in(data, word.start(), holds, is_introduced)) and not _is_claimed(between):
            return continued(data, found, holds)
    if (below := regex(_BELOW).match(data, start)) and not is_public(data[start : below.start(1)]):
        return continued(data, _secret_in(data, below.start(1), holds, holds >= SECRET), holds)
    return ()


def continued(data: bytes, found: Sequence[Span], holds: Holds) -> Sequence[Span]:
    """With the secrets that are listed after the last one."""
    while found and (item := regex(_NEXT).match(data, found[-1][1])) and item.end() - found[0][0] < REACH - 2 * JUDGED:
        if not (more := _secret_in(data, item.start(item.lastindex or 0), holds, may_be_hex=True)):
            break
        found = [*found, *more]
    return found


def in_account(data: bytes, start: int) -> Sequence[Span]:
    """The password of `name:password`, or of the forms that sqlplus and smbclient take."""
    account = regex(_ACCOUNT).match(data, start)
    return (account.span(1),) if account and is_evident_password(account[1]) else ()


def _secret_in(data: bytes, start: int, holds: Holds, may_be_hex: bool) -> Sequence[Span]:
    bare = regex(f"{_WORD_BYTE}+").match(data, start)
    assert bare
    # Between quotes, commas and brackets are part of the word.
    quoted = regex(_QUOTED_WORD).match(data, start - 1)
    word = quoted[2] if quoted else bare[0].rstrip(b".:")
    if is_evident_token(word[:JUDGED], may_be_hex):
        is_secret = holds >= PERHAPS_SECRET or len(word) >= 20
    else:
        is_secret = holds >= SECRET and is_evident_password(word) and (holds == PASSWORD or _has_symbol(word))
    if is_secret:
        return ((start, start + len(word)),)
    return in_account(data, start) if holds == PASSWORD else ()


def _has_symbol(word: bytes) -> bool:
    return regex(r"\w[!@#$%^&*]").search(word) is not None and has_mixed_case(word)


def _is_claimed(between: bytes) -> bool:
    """Whether the words before a value give it another meaning."""
    return is_public(regex(_EARLIER_ARGUMENT).sub(b"", between)) or regex(_OTHER_OWNER).search(between) is not None


def _password_follows(data: bytes, match: Match) -> Sequence[Span]:
    return after_name(data, match, match.end(), PASSWORD)


def _key_follows(data: bytes, match: Match) -> Sequence[Span]:
    return after_name(data, match, match.end(), SECRET)


def _long_token(data: bytes, match: Match) -> Sequence[Span]:
    """A long random word needs less: a variable to hold it, or any word for a secret on its line or just above."""
    start, end = match.span()
    if not is_very_random(match[0]) or not is_evident_token(match[0]):
        return ()
    before, after = line_before(data, start, _ALONG_LINE), line_after(data, end, _ALONG_LINE)
    # A line must read the same under grep as in its file, or its placeholder could not be written back.
    before = regex(r"^[\w./-]+:\d+:").sub(b"", before)
    label = b" ".join(regex(r"[\w.-]+").findall(before)[-2:])
    if is_public(label) or (regex(_SECRET_WORD).search(label) and not classify(label)):
        return ()
    if not regex(_ANY_TEXT).search(before + after):
        above = data[max(start - _LINES_ABOVE, 0) : start].split(b"\n")[-4:-1]
        before = next((line for line in reversed(above) if regex(_ANY_TEXT).search(line)), b"")
        if is_public(before):
            return ()
    # A word beyond another secret is about that one.
    around = before.rpartition(BLANK)[2] + b" " + after.partition(BLANK)[0]
    is_secret = regex(_SECRET_WORD).search(around) or regex(_VARIABLE).search(before)
    return ((start, end),) if is_secret else ()


@cache
def rules() -> list[Rule]:
    rest_of_cue = r"(?>[\x80-\xff]{1,40}|[\w.-]{0,40})"
    by_position = rf"{rest_of_cue}(?:{_DIGIT_FOLLOWS}|(?=[^\r\n]{{0,{_ALONG_LINE}}}?{_CASES_JUMP})|{_ONLY_BELOW})"
    password_cues = [*any_case(_TAKE_A_PASSWORD.split("|")), *_TAKE_A_PASSWORD_IN_CAPITALS]
    return [
        Rule(password_cues, by_position, _password_follows),
        Rule(_TAKE_A_KEY, f" ?{by_position}", _key_follows),
        Rule([LONG_RUN], _LONG_TOKEN, _long_token),
    ]
