import re
import time

import pytest

from herma import Guard
from herma.config.editing import set_setting
from herma.config.home import Home, local_user
from herma.config.loading import load_config
from herma.config.profiles import create_profile
from herma.gateway.pairing import Pairing
from herma.model import Action, ActionKind, Caller
from herma.store.audit import Audit, Entry
from herma.store.requests import Question, Requests
from herma.web.dashboard.chart import chart_of
from herma.web.dashboard.summary import Summary
from tests.web.running import Page

ME = f"dashboard:{local_user()}"
MARKUP = "<img src=x>\u202e\x1b[2J"
SPELLED = "<img src=x><U+202E><U+001B>[2J"


@pytest.fixture
def owner(start, visit):
    return visit(start(), by_link=True)


@pytest.mark.parametrize(("choice", "outcome"), [("once", "approved"), ("deny", "denied")])
def test_an_answer_settles_one_request_once(ask, owner, workspace, trail, database, choice, outcome):
    other, result = ask("touch other"), ask("touch wanted")
    page = owner.open("approvals")
    assert "touch wanted" in page.text and "Blast radius" in page.text
    assert "Choose once" in owner.submit(page, "approvals/answer", choice="yes").text
    owner.submit(page, "approvals/answer", choice=choice)
    assert result.result(30).ran is (workspace / "wanted").exists() is (choice == "once")
    assert {entry.approver for entry in trail(outcome=outcome)} == {ME}
    assert "already" in owner.submit(page, "approvals/answer", choice="once").text
    assert not other.done() and len(Requests(database).pending()) == 1


@pytest.mark.parametrize(
    ("seconds", "approvers", "words", "status"),
    [(60, None, "Approved", "approved"), (60, ("1001",), "may not", "pending"), (0, None, "expired", "expired")],
)
def test_a_hooked_agents_request_is_bound_to_approver_and_time(
    owner, database, workspace, seconds, approvers, words, status
):
    requests, action = Requests(database), Action(ActionKind.COMMAND, f"echo {MARKUP}\udcff")
    question = Question(action, Caller(MARKUP, "hermes"), (), (f"Deletes {MARKUP}",), str(workspace), approvers)
    requests.open("shown", "session", "print", question, 60)
    requests.open("answered", "session", "print", question, seconds)
    page = owner.open("approvals")
    assert f"Deletes {SPELLED}" in page.text and f"echo {SPELLED}<U+DCFF>" in page.text and "img" not in page.tags
    assert words in owner.submit(page, "approvals/answer", choice="once", request="answered").text
    assert (requests.get("answered").status, requests.get("shown").status) == (status, "pending")


def test_the_trail_is_searched_and_paged_and_stays_text(owner, database):
    audit = Audit(database)
    for number in range(120):
        for outcome in ("allowed", "finished"):
            audit.append(
                Entry("s", "ci", "cli", "command", f"job-{number}.", "", "allow", (), outcome, "", str(number))
            )
    audit.append(Entry("s", MARKUP, MARKUP, "command", MARKUP, MARKUP, f'deny" onclick="{MARKUP}', note=MARKUP))
    page = owner.open("audit", text="<IMG")
    assert SPELLED in page.text and "job-" not in page.text
    assert "img" not in page.tags and "\u202e" not in page.html and 'onclick="' not in page.html
    assert "img" not in owner.open("audit", text='"><img>', until="nan", period="x", user="\0").tags
    page, seen = owner.open("audit", verdict="allow"), set()
    for _ in range(3):
        seen |= set(re.findall(r"job-(\d+)\.", page.text))
        page = Page(owner.http.get(page.links[-1]))
    assert len(seen) == 120


def test_the_chart_counts_each_action_once_in_its_period(database, monkeypatch):
    audit, now, summary = Audit(database), time.time_ns(), Summary("")
    for days, verdict, request, outcomes in (
        (0, "ask", "a", ("approved", "approved", "finished")),
        (0, "deny", "", ("refused", "refused")),
        (3, "allow", "b", ("allowed", "failed")),
        (40, "allow", "c", ("allowed",)),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda days=days: now - days * 86_400 * 10**9)
            for outcome in outcomes:
                audit.append(Entry("s", "u", "cli", "command", "x", verdict=verdict, outcome=outcome, request=request))
                summary.verdicts(audit)
    assert chart_of(Summary("").verdicts(audit), "24h").totals == {"ask": 1, "deny": 2}
    month = chart_of(summary.verdicts(audit), "30d")
    assert month.totals == {"allow": 1, "ask": 1, "deny": 2}
    assert next(bar for bar in reversed(month.bars) if bar.parts).parts == (("deny", 50, 50), ("ask", 25, 25))


@pytest.fixture
def plan(configure, workspace, owner, token):
    """Makes a change, and returns a function that opens the page for undoing it."""
    configure("terminal:\n  backend: local\n")
    (workspace / "notes").write_text("before\n")
    with Guard.load(workspace) as guard:
        guard.write_file("notes", f"{MARKUP}\n{token}\n")
    return lambda: Page(owner.http.get(next(link for link in owner.open("checkpoints").links if "/undo" in link)))


def test_a_diff_is_redacted_text_and_undo_is_audited(owner, plan, workspace, token, trail):
    page = owner.open("checkpoints")
    assert "-before" in page.text and f"+{SPELLED}" in page.text and "~/project" in page.text
    assert token not in page.html and "img" not in page.tags
    assert owner.open("checkpoints", workspace=str(workspace)).status == 409
    assert "put back: 1" in owner.submit(plan(), "checkpoints/undo").text
    assert (workspace / "notes").read_text() == "before\n"
    assert {entry.user for entry in trail(kind="undo")} == {ME}


def test_a_long_diff_is_cut_and_says_where_the_rest_is(owner, configure, workspace, monkeypatch):
    configure("terminal:\n  backend: local\n")
    with Guard.load(workspace) as guard:
        guard.run("seq 20 > first; echo last > second")
    text = owner.open("checkpoints").text
    assert "+last" in text and "herma diff" not in text
    monkeypatch.setattr("herma.web.dashboard.checkpoints._MOST_LINES", 10)
    text = owner.open("checkpoints").text
    assert "+last" not in text and "herma diff" in text


def test_undo_does_only_what_was_shown(owner, plan, workspace):
    shown = plan()
    (workspace / "notes").write_text("mine\n")
    assert "nothing was undone" in owner.submit(shown, "checkpoints/undo").text
    assert "Kept" in owner.submit(plan(), "checkpoints/undo").text
    assert (workspace / "notes").read_text() == "mine\n"
    owner.submit(plan(), "checkpoints/undo", overwrite="0")
    assert (workspace / "notes").read_text() == "before\n"


def test_pairing_is_approved_revoked_and_audited_without_its_code(owner, home, trail):
    store = Pairing(home / ".herma")
    code = store.request_code("telegram", "1001", MARKUP)
    store.request_code("telegram", "1002")
    page = owner.open("pairing")
    assert SPELLED in page.text and "img" not in page.tags and code not in page.html
    assert "No request has" in owner.submit(page, "pairing/approve", platform="telegram", code="WRONG").text
    page = owner.submit(page, "pairing/approve", platform="telegram", code=code.lower())
    assert list(store.paired("telegram")) == ["1001"]
    owner.submit(owner.submit(page, "pairing/revoke"), "pairing/clear")
    assert not store.users() and not store.pending()
    assert [(entry.user, entry.text, entry.note) for entry in trail(outcome="finished")] == [
        (ME, "pairing: approve on telegram", "user 1001"),
        (ME, "pairing: revoke 1001 on telegram", ""),
        (ME, "pairing: clear pending", ""),
    ]
    assert code not in str(trail()).upper()


@pytest.mark.parametrize("blocklist", ["", ".domains"])
def test_dials_change_what_was_turned_and_nothing_else(configure, owner, home, trail, blocklist):
    kept = "# mine\napprovals:\n  deny: ['git push*', 'echo \"<a>\"  *', \"a\\u200bb\"]\n"
    configure(kept + "security:\n  website_blocklist:\n    domains: [old.test]\n" * bool(blocklist))
    page = owner.open("dials")
    assert "Nothing was changed" in owner.submit(page, "dials").text
    changes = {
        "terminal.backend": "docker",
        "agent.toolsets": [],
        "security.allow_private_urls": "on",
        f"security.website_blocklist{blocklist}": "one.test\r\n\r\n *.two.test ",
        "security.redact_secrets": [],
    }
    owner.submit(page, "dials", **changes, **{"model.base_url": "http://x.test", "was:model.base_url": '""'})
    settings = load_config(home).settings
    assert (settings.terminal.backend, settings.agent.toolsets, settings.model.base_url) == ("docker", (), "")
    assert (settings.security.allow_private_urls, settings.security.redact_secrets) == (True, False)
    sites = settings.security.website_blocklist
    assert (sites.domains if blocklist else sites) == ("one.test", "*.two.test")
    assert kept in (home / ".herma" / "config.yaml").read_text()
    assert [(entry.user, entry.text.split()[1]) for entry in trail(outcome="finished")] == [(ME, k) for k in changes]


def test_a_bad_or_stale_form_changes_nothing(owner, home):
    page = owner.open("dials")
    set_setting(home / ".herma", "approvals.mode", "smart")
    for change, words in (
        ({"security.website_blocklist": "not a host"}, "is not a host"),
        ({"terminal.backend": "other"}, "takes sandbox"),
        ({"approvals.mode": "off"}, "changed elsewhere"),
    ):
        assert words in owner.submit(page, "dials", **change, **{"approvals.cron_mode": "approve"}).text
    assert load_config(home).settings.approvals.cron_mode == "deny"
    owner.submit(page, "dials", **{"approvals.cron_mode": "approve"})
    approvals = load_config(home).settings.approvals
    assert (approvals.mode, approvals.cron_mode) == ("smart", "approve")


def test_only_the_default_profiles_dashboard_reaches_other_profiles(owner, start, visit, home):
    create_profile(Home.find(), "support")
    guest = visit(start("support"), by_link=True)
    assert guest.open("dials").status == 200
    assert guest.http.get(guest.home.replace("support", "default") + "dials").status_code == 404
    owner.home = owner.home.replace("default", "support")
    owner.submit(owner.open("dials"), "dials", **{"approvals.mode": "smart"})
    assert [load_config(home, name).settings.approvals.mode for name in ("default", "support")] == ["manual", "smart"]


def test_broken_settings_are_named_and_the_trail_still_shows(owner, configure):
    configure("approvals:\n  mode: sometimes\n")
    assert "config.yaml" in owner.open("dials").text
    assert owner.open("audit").status == 200
