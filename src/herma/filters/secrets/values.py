"""Tells a secret from what else stands in a secret's place: code, a reference, a stand-in, a path or a label."""

from functools import lru_cache

from herma.filters.secrets.names import PASSWORD, PERHAPS_KEY, PERHAPS_SECRET, SECRET, Holds
from herma.filters.secrets.randomness import (
    has_mixed_case,
    is_jumbled,
    is_long_and_strange,
    is_unlike_words,
    is_very_random,
    looks_random,
    names_an_algorithm,
)
from herma.filters.secrets.rule import BLANK, regex

# A value is judged on its first bytes, so that a rejected one costs little however long it is.
JUDGED = 160
_SHORTEST = 6
_PUBLIC_KEYS = (
    b"-----",
    b"ssh-",
    b"MFkwEwYH",
    b"MIIBIjAN",
    b"MIICIjAN",
    b"AAAAB3Nz",
    b"AAAAC3Nz",
    b"LS0tLS1CRUdJTiBDRVJU",
    b"AwEAA",
)
_DEFAULTS = frozenset(
    b"postgres mysql mariadb redis mongo mongodb minioadmin default required optional string hidden masked unknown "
    b"undefined disabled enabled prompt ignore include testing foobar invalid missing nothing something".split()
)

_STAND_IN = r"""(?x)
    \*\*\* | \.\.\. | \xe2\x80[\xa2\xa6] | xxxx | 00000000 | -0000-      # left out
  | example | placeholder | dummy | redacted | fake[-_]                  # made up
  | your[-_\ ] | change[-_]?(?:me|this|it) | replace[-_] | -here | _here$  # to be filled in
"""
_TYPED_OFF_THE_ALPHABET = r"a1b2c3|abcdefg|abcd1234|0102030|0123456789|1234567890"
# Values that name a secret, or the lack of one, instead of being one.
_TALK = r"[a-z_. -]{0,18}(?:pass|secret|token|pwd|psk|key|credential)[a-z_. -]{0,22}"
_SAMPLE_PASSWORD = r"""(?x)
    (?i: (?:test|foo|abc|\w*pass\w*)[-_]?\d? | (?:test|abc|abcd)\d+ ) $
  | (?:my|top)? (?:secret|password|token) [-_]? \d{1,4} (?:-[a-z-]+)? $
"""
_SMALL_WORDS = r"(?i)pass|\b(?:the|your|a|is|to|of|de|not|be|for|and|or|in|no)\b"
_PASSWORD_HASH = r"\$(?:[156y]|2[abxy]|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|pbkdf2_sha|sha\d+[:-]"
_ESCAPES_OR_REGEX = r"""(?x)
    \\x[0-9a-fA-F]{2}.*\\x | \\u[0-9a-fA-F]{4} | &\#\d+
  | ^/\^ | \(\?[:P=!<i] | \[\^ | \[(?:a-z|A-Z|0-9) | \\[sdw][+*] | a-zA-Z | A-Za-z
  | \\f[BIRP].*\\f[RP] | \\&\.    # the source of a manual page
"""

_TEMPLATE_FIELD = r"""(?x)
    [$#%]\{[\w.\s]+[}:\[(|] | \$\(\w+[\ )]     # ${NAME}, $(command)
  | \{\{.*\}\} | \{% | <%[=\ ]                 # Jinja, ERB
  | %\(\w+\)s | \{[a-z_]{3,}[}.(\[!:] | \{[A-Z_]{4,}\}    # Python
"""
_VARIABLE = r"""(?x) \\* (?:
    \$[A-Z_][A-Z0-9_]* | \$\d | %[A-Z0-9_]+% | @[A-Z0-9_]+@ | __\w+__    # shells and build tools
  | \$[a-z]{2,}+(?:[A-Z_][a-z]{2,}+){0,5}\d?                              # $dbPassword
  | \$\((?:[a-z][a-z\d_-]*+|[A-Z_]++=\w*)                                 # the first word of a substitution
  | %[sdrv] | \{\w*\} | <[A-Za-z_\ -]+> | <?\|[\w.-]+\|>?                # format strings, manuals and prompts
  | \+[a-z][\w.]+\).*                                                    # joined to a string in code
) \\*"""
_PATH_OR_NUMBERS = (
    r"(?:/[a-z.][a-z._-]{1,12}|/Users|[a-z]{3,}/[a-z]{2,})/|[A-Z]:\\+[A-Za-z][a-z]{2}"
    r"|\d{4}-\d\d-\d\d|v?\d+\.\d+\.\d|\w+:x:\d"
)
_FILE_ENDING = r"\.(?:pem|key|json|txt|ya?ml|p12|pfx|jks|crt|pub|gpg|html?|[jt]sx?|py|png|zip|war|jar|gz|com|org|net)$"

# What no language would read as a number, an expression, a reference or a hash.
_NO_SYNTAX = r"(?!0x|sha\d|pbkdf2)[^\W_][\w+/!@#^&*~?-]*=*"
_PLAINLY_CODE = r"""(?x)
    -\d+$ | \d+\.\d+$ | \(?-?0x[0-9a-fA-F]{1,16}[UL]*\)?$    # a number
  | \(\w+\)\. | [A-Z]+_[a-z]\w+, | [(\[{]+["'{(\[]           # a cast, a constant in a list, nested brackets
  | [!\d.]+[,}](?:[A-Za-z_$]+:|["\]])                        # minified objects
  | [a-z](?:\}|,[a-z]\w+:) | \{[a-z]\w+: | \(\) | \[\]
  | [\w.]+(?:Private|Secret|Public)Key\w*\W*$                # a type
  | \[?(?:String|ID|Int|Float|Boolean)!\]?!?$                # one of GraphQL's
"""
_EXPRESSION = r"""(?x)
    [!&*(\[{+$-]{0,2} (?P<name>[A-Za-z_][\w$]*)
    (?: (?P<goes_on> !?[(\[] | < | \}[)}] | \??\.[A-Za-z_#] | !\. | -> | :: | ,[a-z]\w*: ) | $ )
"""
_GENERATED_PASSWORD = r"""(?x)
    (?!.*(?: [a-z]{5} | [A-Z]{5} | a-z | A-Z | 0-9 | [\\"'] | \*\*\* ))    # no word, range, string or mask
    [!-~]{12,64}$
"""
_CROSSED_BRACKETS = r"\([^][(){}]*[]}]|\[[^][(){}]*[)}]|\{[^][(){}]*[])]"
_CHOSEN_PASSWORD = r"""(?x)
    (?!.*\D(?:16|32|64|128|256|384|512)$)                       # not a size in bits
    [A-Za-z][a-z]{3,}+ (?:[_-]?[A-Za-z][a-z]{2,}+){0,3} [_-]? \d{2,4}   # Summer2024, blue_whale77
  | (?=.*\d) (?!.*\$\d$) [A-Z\d][\w.-]{2,} [!@\#$%&*?]{1,3} \d* [!?]?      # Dragon#57, P3pp3r!
  | [a-z]{3,} (?: [!@$%&*]\d{1,4} | \d{1,4}[!@\#$%&*?]{1,2} )       # admin@123, hunter2!
  | (?=.*\d) [A-Z][@$\d][\w@$]{5,} [!@\#$%&*?]?                   # P@ssw0rd
"""


@lru_cache(maxsize=1024)  # Logs and code repeat their values.
def is_credential(value: bytes, holds: Holds, literal: bool) -> bool:
    """Whether a value under such a name is a secret. Unless it is `literal`, it may also be program text."""
    if len(value) < _SHORTEST or value.startswith(_PUBLIC_KEYS) or BLANK[0] in value:
        return False
    if len(value) < 24 and regex(_SAMPLE_PASSWORD).match(value):
        return False
    if holds == PERHAPS_KEY:
        return has_mixed_case(value[-32:]) and is_token(value, 20)
    if holds == PERHAPS_SECRET:
        return (
            is_token(value.partition(b",")[0] if literal else value)
            and (literal or not _is_code(value))
            and not _is_made_up(value)
        )
    if regex(_NO_SYNTAX).fullmatch(value) and is_jumbled(value):
        return not is_stand_in(value)
    if holds == PASSWORD and _is_generated_password(value):
        return True
    if _is_about_a_secret(value):
        return False
    if (holds == PASSWORD or regex("[!@#%&*?]").search(value)) and _is_chosen_password(value):
        return True
    if not literal and _is_code(value):
        return False
    if value.isdigit():
        return (holds == PASSWORD and (literal or len(value) > 6)) or len(value) >= 16
    if b" " in value:
        return holds == PASSWORD and literal and _is_passphrase(value)
    if looks_random(value) and (len(value) >= 8 or holds == PASSWORD):
        return True
    return _is_odd_word(value, holds, literal)


def is_token(value: bytes, shortest: int = 16) -> bool:
    """Random enough to count as a secret where the context alone would not say so."""
    if len(value) < shortest or value.isdigit():
        return False
    if not value.isalnum():
        if (
            not regex(r"(?![A-Za-z_]{4,}=[^=])[\w+/=~.%|:!-]+").fullmatch(value)
            or is_location(value)
            or is_password_hash(value)
        ):
            return False
        if not has_mixed_case(value) and max(map(len, regex(r"[./:|%]").split(value))) < min(shortest, 12):
            return False
    return looks_random(value) and not is_stand_in(value)


def is_evident_token(value: bytes, may_be_hex: bool = False) -> bool:
    """Shaped like a token and like nothing else, so that it needs no name of its own."""
    if not regex(r"[\w+/~.-]{16,}=*").fullmatch(value) or value.startswith(_PUBLIC_KEYS) or _is_made_up(value):
        return False
    if has_mixed_case(value[-32:]):
        return is_very_random(value) and not value.startswith(b"GHSA-") and is_token(value)
    return may_be_hex and len(value) >= 20 and is_token(value)


def is_evident_password(value: bytes) -> bool:
    """Shaped like a password and like nothing else, so that it needs no name of its own."""
    if not 8 <= len(value) <= 64 or _is_about_a_secret(value) or _is_made_up(value):
        return False
    if regex(_SAMPLE_PASSWORD).match(value):
        return False
    if _is_chosen_password(value) and not names_an_algorithm(value):
        return True
    is_one_word = regex(r"(?!(?:[a-z_-]{4,}|[A-Z_]{4,})=)[\w!@#$%^&*?+=.~-]+").fullmatch(value) is not None
    is_like_an_id = not has_mixed_case(value) and (
        len(value) < 12 or regex(r"(?i)[\da-fx-]+|.*[_.].*").fullmatch(value)
    )
    return is_one_word and not is_like_an_id and looks_random(value) and not _is_code(value)


def _is_about_a_secret(value: bytes) -> bool:
    if is_stand_in(value) or is_reference(value) or is_location(value) or is_password_hash(value):
        return True
    return regex(_ESCAPES_OR_REGEX).search(value) is not None


def _is_chosen_password(value: bytes) -> bool:
    return regex(_CHOSEN_PASSWORD).fullmatch(value) is not None


def _is_generated_password(value: bytes) -> bool:
    """A password manager's symbols may begin like a call, a template or a regex, but do not go on like one."""
    if not regex(_GENERATED_PASSWORD).match(value) or not looks_random(value):
        return False
    return len(set(value) & set(b"@#%^&*?<>+;")) >= 3 or regex(_CROSSED_BRACKETS).search(value) is not None


def _is_code(value: bytes) -> bool:
    """A call, an index, a member or a name, which a random value resembles only by chance."""
    if regex(_PLAINLY_CODE).match(value):
        return True
    if value.isalnum() or not (found := regex(_EXPRESSION).match(value)):
        return False
    name = found["name"]
    if not found["goes_on"]:
        if value.startswith(b"("):
            return not is_very_random(value)
        return b"_" in name.strip(b"_") and not has_mixed_case(name) and not looks_random(value)
    if any(map(looks_random, regex(r"[\w-]{16,}").findall(value))):
        return False
    if regex(r"[A-Za-z_][a-z_]{2,}|[a-z][a-z0-9_]{5,}").fullmatch(name) or (len(name) > 5 and not looks_random(name)):
        return True
    return not is_very_random(value) or sum(map(value.count, b"()[],.;")) > len(value) // 4


def _is_passphrase(value: bytes) -> bool:
    """Several words, unlike a label or a message."""
    if regex(_SMALL_WORDS).search(value):
        return False
    return is_very_random(value) or regex(r"[a-z]+(?: [a-z]+){3,}|[a-z]+(?: [a-z]+)+\d+!?").fullmatch(value) is not None


def _is_odd_word(value: bytes, holds: Holds, literal: bool) -> bool:
    """Not random, but not an ordinary word or name either."""
    if is_talk(value) or names_an_algorithm(value):
        return False
    if is_unlike_words(value) and (literal or not regex(r"[a-z]{3,}\d*(?:[A-Z][a-z]{2,}\d*)+").fullmatch(value)):
        return True
    if literal and is_long_and_strange(value):
        return True
    has_digit = regex(r"\d").search(value) is not None
    if holds == SECRET:
        return literal and has_digit and len(value) >= 12 and not regex(r"[.:/]|^[A-Z_\d]+$").search(value)
    if not value.isascii():
        return has_digit
    if regex(r"[a-z]+(?:-[a-z]+){2,}(?:-\d+)?").fullmatch(value):
        return True
    if literal and has_digit:
        return True
    return regex(r"[A-Za-z][\d!@#$%]|\d[A-Za-z]").search(value) is not None and b"." not in value


def _is_made_up(value: bytes) -> bool:
    return len(set(value)) < 5 or regex(_TYPED_OFF_THE_ALPHABET).search(value.lower()) is not None


def is_talk(value: bytes) -> bool:
    return value.lower() in _DEFAULTS or regex(_TALK).fullmatch(value.lower()) is not None


def is_stand_in(value: bytes) -> bool:
    """`your-key-here`, `xxxx` and their kind."""
    found = regex(_STAND_IN).search(value.lower())
    # A long random value has `xXxX` in it now and then.
    return found is not None and (found[0] != b"xxxx" or b"xxxx" in value or b"XXXX" in value)


def is_uuid(value: bytes) -> bool:
    return len(value) == 36 and regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){4}[0-9a-f]{8}").fullmatch(value) is not None


def is_location(value: bytes) -> bool:
    """A URL, a path, a date or a version. A password inside a URL has a rule of its own."""
    if value.isalnum():
        return False
    if b"://" in value or value.startswith((b"./", b"../", b"~/", b"arn:", b"urn:", b"projects/")):
        return True
    if regex(_PATH_OR_NUMBERS).match(value) or regex(_FILE_ENDING).search(value):
        return True
    return value.startswith(b"/") and not looks_random(value)


def is_reference(value: bytes) -> bool:
    """A variable or a template field, which only says where the secret comes from."""
    if value.isalnum():
        return False
    if regex(_TEMPLATE_FIELD).search(value):
        return len(value) < 10 or not is_very_random(value) or value.startswith((b"${", b"$(", b"{{", b"#{"))
    if regex(_VARIABLE).fullmatch(value) or value.startswith((b"ENC[", b"ENC(")):
        return True
    if value.startswith((b"${", b"$(", b"{{", b"$env:")) and value.endswith((b"}", b")")):
        return True
    return value[:1] in b"$%{<[(@*&!`#:\\" and not looks_random(value)


def is_password_hash(value: bytes) -> bool:
    return regex(_PASSWORD_HASH).match(value) is not None
