import pytest

from herma.gateway.pairing import Pairing


@pytest.fixture
def pairing(home):
    return Pairing(home / ".herma")


def test_approve_list_and_revoke(herma, pairing):
    code = pairing.request_code("telegram", "1", "Ann\x1b[2J")
    pairing.request_code("telegram", "2")
    listing = herma("pairing", "list").stdout
    second = pairing.pending()[1].id
    assert second in listing and code not in listing and "\x1b" not in listing
    assert herma("pairing", "approve", "Telegram", code[:4].lower(), code[4:]).stdout.startswith("Paired 1 on telegram")
    assert herma("pairing", "approve", "telegram", second).returncode == 0
    revoked = herma("pairing", "revoke", "telegram", "1", env={"TELEGRAM_ALLOWED_USERS": "1"})
    assert "can still get in, because of TELEGRAM_ALLOWED_USERS" in revoked.stdout
    assert list(pairing.paired("telegram")) == ["2"]
    trail = herma("audit").stdout
    assert "revoked" in trail and "approved" in trail and code not in trail


def test_what_pairing_cannot_do_is_explained(herma, pairing):
    variables = {"TELEGRAM_BOT_TOKEN": "t", "TELEGRAM_ALLOWED_USERS": "1,3", "TELEGRAM_OWNERS": "1,3"}
    approved = herma("pairing", "approve", "telegram", pairing.request_code("telegram", "2"), env=variables)
    assert approved.returncode == 0 and "Set TELEGRAM_HOME_CHANNEL" in approved.stderr
    revoked = herma("pairing", "revoke", "telegram", "1", env=variables)
    assert revoked.returncode == 3 and "gets in by TELEGRAM_ALLOWED_USERS" in revoked.stderr


def test_mistakes_are_errors_and_requests_can_be_cleared(herma, pairing):
    pairing.request_code("slack", "U1")
    for words, cause in (
        (("approve", "slack", "X"), "before pairing locks: 4"),
        (("revoke", "irc", "1"), "no platform"),
    ):
        result = herma("pairing", *words)
        assert result.returncode == 3 and cause in result.stderr
    assert herma("pairing", "clear-pending").stdout == "Dropped 1 request.\n" and not pairing.pending()
