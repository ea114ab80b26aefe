import re

import pytest

from herma.filters.personal import hash_user_id, rules
from herma.filters.secrets.redactor import Redactor


def masked(text):
    return re.sub(r"\[REDACTED:\w+\]", "*", Redactor(b"key", secrets=False, extra=rules()).redact(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sam <sam.o'neil+news@mail.example.co.uk>.", "Sam <*>."),
        ("mailto:zoë@example.com, 'b@example.org'", "mailto:*, '*'"),
        ("call +44 20 7946 0958 today", "call * today"),
        ("+14155552671 2024 report", "* 2024 report"),
        ("+1 (415) 555-2671.", "*."),
        ("(415) 555-2671 or 415-555-2671", "* or *"),
        ("phone: 030 1234567", "phone: *"),
    ],
)
def test_personal_data_is_removed(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "git@github.com:someone/project.git",
        "ssh://deploy@host.example.com/repo deploy@host.example.com:/srv",
        "react@18.2.0 @types/node@latest pkg@1.0.0-beta.rc logo@2x.png getty@tty1.service",
        "1.2.3+20240115123456 v10.200.300.4000 192.168.100.1",
        "2024-01-15 12:30:00 +0100, 1705321800, +3.14159265358",
        "@@ -120,7 +1204,9 @@",
    ],
)
def test_look_alikes_stay(text):
    assert masked(text) == text


def test_user_ids_are_stable_for_one_key_only():
    assert hash_user_id(b"a", "12345") == hash_user_id(b"a", "12345")
    assert len({hash_user_id(key, user) for key in (b"a", b"b") for user in ("12345", "12346")}) == 4
