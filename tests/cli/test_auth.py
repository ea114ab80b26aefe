import io
import os
from concurrent.futures import ThreadPoolExecutor

import pexpect
import pytest

from herma.models.keys import KeyPool
from tests.conftest import HERMA

URL = "http://127.0.0.1:9/v1"


@pytest.fixture
def pool(home, configure):
    configure(f"model:\n  base_url: {URL}/\n  default: m\n")
    return KeyPool(str(home / ".herma"))


def test_add_list_reset_and_remove(herma, pool):
    keys = [os.urandom(16).hex() for _ in range(2)]
    herma("auth", "add", "--label", "work", stdin=f' "{keys[0]}"\r\n')
    assert "not sent to the configured" in herma("auth", "add", "openrouter", stdin=keys[1]).stdout
    assert [(key.base_url, key.api_key) for key in pool.stored()] == [
        (URL, keys[0]),
        ("https://openrouter.ai/api/v1", keys[1]),
    ]
    assert os.stat(pool.path).st_mode & 0o777 == 0o600
    pool.rest(pool.stored()[0], 600, "rate limited")
    listing = herma("auth", "list").stdout
    assert "work  rate limited; back in 10 min" in listing
    assert not any(key[:-4] in listing for key in keys)
    herma("auth", "reset")
    assert not pool.stored()[0].rests_until
    assert herma("auth", "remove", "openrouter", "work").returncode == 3
    herma("auth", "remove", "work")
    assert [key.api_key for key in pool.stored()] == keys[1:]


def test_a_typed_key_is_not_echoed(pool):
    key = os.urandom(16).hex()
    with pexpect.spawn(HERMA, ["auth", "add"], encoding="utf-8", timeout=60) as child:
        child.logfile_read = screen = io.StringIO()
        child.expect("API key")
        child.waitnoecho()
        child.sendline(key)
        child.expect(pexpect.EOF)
    assert pool.stored()[0].api_key == key
    assert key not in screen.getvalue()


def test_a_damaged_file_is_neither_overwritten_nor_quoted(herma, pool):
    with open(pool.path, "w") as file:
        file.write(text := '{"keys": [{"api_key": "precious-value"')
    done = herma("auth", "add", stdin="another")
    assert (done.returncode, "damaged" in done.stderr, "precious" in done.stderr) == (3, True, False)
    with open(pool.path) as file:
        assert file.read() == text


def test_keys_added_at_once_are_all_kept(pool):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: pool.add(URL, f"key-{number % 8}"), range(16)))
    assert len(pool.stored()) == 8


def test_a_copy_of_hermes_auth_file_is_named_and_left_alone(herma, pool, home):
    (path := home / ".herma" / "auth.json").write_text(text := '{"version": 1, "providers": {}, "credential_pool": {}}')
    done = herma("auth", "add", stdin=os.urandom(16).hex())
    assert (done.returncode, "herma import hermes" in done.stderr, path.read_text()) == (3, True, text)
