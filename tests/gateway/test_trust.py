import itertools

import pytest

from herma.config.loading import load_config
from herma.gateway.pairing import PairedUser
from herma.gateway.trust import Trust, admit, admits_chat, check_is_confined, read_trust, trust_warnings, who
from herma.model import HermaError

LINKS = ("TELEGRAM_ALLOW_ALL_USERS", "paired", "TELEGRAM_ALLOWED_USERS", "GATEWAY_ALLOWED_USERS")


@pytest.fixture
def config(home):
    return lambda **variables: load_config(home, environ={"HOME": str(home), "TELEGRAM_BOT_TOKEN": "t", **variables})


@pytest.fixture
def trust(config):
    return lambda platform="telegram", **variables: read_trust(config(**variables), platform)


def test_the_first_link_that_holds_lets_a_user_in(trust):
    for held in itertools.product((False, True), repeat=5):
        names = list(itertools.compress((*LINKS, "GATEWAY_ALLOW_ALL_USERS"), held))
        admission = admit(trust(**dict.fromkeys(names, "1")), "1", ["1"] * held[1])
        assert (admission and admission.why) == (names[0] if names else None)


@pytest.mark.parametrize("name", ["TELEGRAM_ALLOWED_USERS", "GATEWAY_ALLOWED_USERS", "SLACK_ALLOWED_USERS"])
@pytest.mark.parametrize("value", ["1", "@a_name"])
def test_any_allowlist_switches_the_gateways_allow_all_off(trust, name, value):
    assert admit(trust(GATEWAY_ALLOW_ALL_USERS="true"), "2", ())
    assert not admit(trust(GATEWAY_ALLOW_ALL_USERS="true", **{name: value}), "2", ())


@pytest.mark.parametrize("typed", ["1,2", " 1 , 2, ", "1;2", "1 2", '["1", "2"]', "'1','2'", "1\n2", "<@1>,<@!2>"])
def test_lists_are_read_as_people_type_them(trust, typed):
    assert trust("discord", DISCORD_ALLOWED_USERS=typed).users == {"1", "2"}


def test_only_a_whole_id_matches(trust):
    matrix = trust("matrix", GATEWAY_ALLOWED_USERS="@ann:example.org, ann, telegram:5")
    assert admit(matrix, "@ann:example.org", ())
    assert not any(admit(matrix, user, ()) for user in ("@ann:example.com", "@Ann:example.org", "ann", "5", ""))
    assert admit(trust(GATEWAY_ALLOWED_USERS="telegram:5"), "5", ())
    assert not admit(trust("discord", GATEWAY_ALLOWED_USERS="telegram:5"), "5", ())


@pytest.mark.parametrize(
    ("variables", "paired", "owners"),
    [
        ({"TELEGRAM_ALLOWED_USERS": "1"}, "2", "1"),
        ({"GATEWAY_ALLOWED_USERS": "1"}, "", "1"),
        ({"TELEGRAM_ALLOWED_USERS": "1,2"}, "", ""),
        ({"TELEGRAM_ALLOWED_USERS": "1", "GATEWAY_ALLOWED_USERS": "2"}, "", ""),
        ({"TELEGRAM_ALLOWED_USERS": "1,@a_name"}, "", ""),
        ({}, "1", ""),
        ({"TELEGRAM_OWNERS": "2"}, "12", "2"),
        ({"TELEGRAM_ALLOW_ALL_USERS": "yes", "TELEGRAM_OWNERS": "1,*"}, "", ""),
        ({"TELEGRAM_ALLOWED_USERS": "*", "TELEGRAM_OWNERS": "*"}, "", ""),
        ({"TELEGRAM_ALLOW_ALL_USERS": "yes", "TELEGRAM_ALLOWED_USERS": "1"}, "", "1"),
    ],
)
def test_who_is_an_owner(trust, variables, paired, owners):
    admissions = {user: admit(trust(**variables), user, list(paired)) for user in "123*"}
    assert [user for user, admission in admissions.items() if admission and admission.is_owner] == list(owners)


def test_a_list_of_chats_narrows_groups_and_direct_chats_if_it_names_one():
    groups, both = (Trust("telegram", chats=frozenset(chats)) for chats in (["-1"], ["-1", "5"]))
    assert admits_chat(groups, ["-1"], False) and not admits_chat(groups, ["-2"], False)
    assert admits_chat(groups, ["6"], True)
    assert admits_chat(both, ["5"], True) and not admits_chat(both, ["6"], True)


@pytest.mark.parametrize("typed", ["-1", "'-1, -2'", "[-1, -2]", "\n    - -1"])
def test_allowed_chats_are_read_in_every_form(trust, configure, typed):
    configure(f"telegram:\n  allowed_chats: {typed}\n")
    assert "-1" in trust().chats


@pytest.mark.parametrize(
    "door", ["TELEGRAM_ALLOW_ALL_USERS=1", "GATEWAY_ALLOW_ALL_USERS=1", "TELEGRAM_ALLOWED_USERS=*", f"{LINKS[3]}=1,*"]
)
def test_allow_all_is_refused_on_the_local_backend(config, trust, configure, door):
    name, value = door.split("=")
    check_is_confined(config(), trust(**{name: value}))
    configure("terminal:\n  backend: local\n")
    check_is_confined(config(), trust(TELEGRAM_ALLOWED_USERS="1"))
    with pytest.raises(HermaError, match=name):
        check_is_confined(config(), trust(**{name: value}))


def test_a_mistyped_switch_is_an_error(trust):
    with pytest.raises(HermaError, match="must be true or false"):
        trust(TELEGRAM_ALLOW_ALL_USERS="flase")


def test_who_and_the_warnings(config):
    assert who(config(), []) == [] and "Everyone on telegram is refused" in trust_warnings(config(), [])[0]
    assert trust_warnings(config(TELEGRAM_ALLOWED_USERS="1"), []) == []
    mixed, paired = config(TELEGRAM_ALLOWED_USERS="1,@bo", TELEGRAM_OWNERS="1"), [PairedUser("telegram", "2", "B", 0)]
    found = [(each.user_id, each.why, each.is_owner) for each in who(mixed, paired)]
    assert found == [("1", "TELEGRAM_ALLOWED_USERS", True), ("2", "paired", False)]
    (warning,) = trust_warnings(mixed, paired)
    assert "'@bo' is not a user id" in warning
    (warning,) = trust_warnings(config(TELEGRAM_ALLOWED_USERS="1,3", TELEGRAM_OWNERS="1,3"), paired)
    assert "TELEGRAM_HOME_CHANNEL" in warning


@pytest.mark.parametrize("typed", ["1 # was 2", "1, # 2, *", "1\n# 2", "1\n* 2"])
def test_a_comment_or_a_bullet_lets_nobody_in_and_is_reported(config, trust, typed):
    assert [user for user in "123" if admit(trust(TELEGRAM_ALLOWED_USERS=typed), user, ())] == ["1"]
    assert "is not a user id" in trust_warnings(config(TELEGRAM_ALLOWED_USERS=typed), [])[0]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("TELEGRAM_ALLOWED_CHAT", "TELEGRAM_ALLOWED_CHATS"),
        ("TELEGRAM_OWNER", "TELEGRAM_OWNERS"),
        ("TELGRAM_ALLOWED_USERS", "TELEGRAM_ALLOWED_USERS"),
        ("TELEGRAM_GROUP_ALLOWED_USERS", "TELEGRAM_ALLOWED_USERS"),
        ("SLACK_WEBHOOK_URL", None),
        ("GATEWAY_INTERFACE", None),
    ],
)
def test_a_misspelt_variable_is_reported(config, name, meant):
    warnings = trust_warnings(config(TELEGRAM_ALLOWED_USERS="telegram:1", **{name: "2"}), [])
    assert warnings == ([f"{name} is not read. The nearest that is: {meant}."] if meant else [])


def test_only_an_owner_who_is_let_in_stands_in_for_a_home_channel(trust):
    assert trust(TELEGRAM_ALLOWED_USERS="1").owner_chat == "1"
    assert not trust(TELEGRAM_ALLOWED_USERS="1", TELEGRAM_OWNERS="2").owner_chat
    assert not trust(TELEGRAM_ALLOWED_USERS="*", TELEGRAM_OWNERS="*").owner_chat
    assert not trust("discord", DISCORD_ALLOWED_USERS="1").owner_chat
