"""The real agents inside `herma wrap`, with Herma's hook installed in them."""

import pytest

from tests.conftest import HERMA
from tests.hosts import scripted_model
from tests.hosts.test_real_hosts import ARGV, host  # noqa: F401

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("mechanism", ["auto", "landlock"])
def test_a_wrapped_agent_works_with_its_hook(host, mechanism, home, workspace, configure):  # noqa: F811
    configure(f"sandbox:\n  mechanism: {mechanism}\napprovals:\n  deny: ['touch stopped*']\n")
    (home / "diary").write_text("a private line")
    host.herma("protect", host.name)
    before = {path: path.read_bytes() for path in (home / f".{host.name}").rglob("*") if path.is_file()}
    options = ["--port", str(scripted_model.PORT)] if host.name in ("codex", "hermes") else []
    calls = map(host.shell, ("touch stopped", "touch control", f"cat {home}/diary"))
    refused, _, _ = host.drive(*calls, argv=[HERMA, "wrap", "--env", "SCRIPTED_KEY", *options, "--", *ARGV[host.name]])
    assert "touch stopped" in refused and "Herma: Refused" in refused
    assert (workspace / "control").exists() and not (workspace / "stopped").exists()
    assert "a private line" not in host.sent
    assert before == {path: path.read_bytes() for path in (home / f".{host.name}").rglob("*") if path.is_file()}
    assert "touch stopped" in host.herma("audit", "--verdict", "deny")
    host.herma("undo", "--yes")
    assert not (workspace / "control").exists()
