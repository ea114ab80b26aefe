"""Who may talk to the agent, and who is in charge of it. Nothing here does I/O."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from herma.config.loading import Config
from herma.config.variables import switch
from herma.gateway.pairing import PairedUser
from herma.gateway.platforms import PLATFORMS, Platform, listed, platform_named
from herma.model import HermaError

ANYONE = "*"
PAIRED = "paired"
_LIST = "GATEWAY_ALLOWED_USERS"
_ALLOW_ALL = "GATEWAY_ALLOW_ALL_USERS"


class Admission(Struct, frozen=True):
    why: str
    """The link of the chain that let the user in: a variable's name, or "paired"."""
    is_owner: bool = False


class Trust(Struct, frozen=True):
    """One platform's settings."""

    platform: str
    allows_all: bool = False
    users: frozenset[str] = frozenset()
    gateway_users: frozenset[str] = frozenset()
    gateway_allows_all: bool = False
    """False when any allowlist exists."""
    owners: frozenset[str] = frozenset()
    chats: frozenset[str] = frozenset()
    home_channel: str = ""
    pairs: bool = True

    @property
    def owner_chat(self) -> str:
        """The sole owner's direct chat, where a chat has its user's id. It stands in for a home channel."""
        owners = self.owners & (self.users | self.gateway_users)
        is_known = PLATFORMS[self.platform].chat_has_users_id and len(owners) == len(self.owners) == 1
        return next(filter(PLATFORMS[self.platform].is_user, owners), "") if is_known else ""


class Entrant(Struct, frozen=True):
    platform: str
    user_id: str
    """`ANYONE` where the door is open."""
    name: str
    why: str
    is_owner: bool


def admit(trust: Trust, user_id: str, paired: Collection[str]) -> Admission | None:
    """The ordered chain. None refuses."""
    prefix = trust.platform.upper()
    chain = (
        (f"{prefix}_ALLOW_ALL_USERS", trust.allows_all),
        (PAIRED, user_id in paired),
        (f"{prefix}_ALLOWED_USERS", user_id in trust.users or ANYONE in trust.users),
        (_LIST, user_id in trust.gateway_users or ANYONE in trust.gateway_users),
        (_ALLOW_ALL, trust.gateway_allows_all),
    )
    why = next((name for name, passes in chain if passes), None)
    is_known = user_id != ANYONE and (user_id in paired or user_id in trust.users or user_id in trust.gateway_users)
    return Admission(why, is_known and user_id in trust.owners) if why else None


def admits_chat(trust: Trust, chats: Iterable[str], is_direct: bool) -> bool:
    """`chats` are a chat and what it lies in. Direct chats are narrowed only by a list that names one."""
    if not trust.chats or not trust.chats.isdisjoint((*chats, ANYONE)):
        return True
    pattern = PLATFORMS[trust.platform].direct_chat_pattern
    return is_direct and not any(re.fullmatch(pattern, chat) for chat in trust.chats)


def read_trust(config: Config, platform: str) -> Trust:
    kind, prefix = PLATFORMS[platform], platform.upper()
    section = kind.settings(config)

    def ids(value: str | Iterable[str] | None) -> frozenset[str]:
        return frozenset(map(kind.spelled, listed(value)))

    def is_on(name: str) -> bool:
        return bool(switch(name, config.variable(name)))

    users = ids(config.variable(f"{prefix}_ALLOWED_USERS"))
    shared = frozenset(_share_of(kind, listed(config.variable(_LIST))))
    named = (users | shared) - {ANYONE}
    behaviour = section.unauthorized_dm_behavior or config.settings.gateway.unauthorized_dm_behavior
    home = config.variable(f"{prefix}_HOME_CHANNEL") or config.variable(f"{prefix}_HOME_ROOM") or ""
    return Trust(
        platform,
        is_on(f"{prefix}_ALLOW_ALL_USERS"),
        users,
        shared,
        is_on(_ALLOW_ALL) and not _allowlists(config),
        ids(config.variable(f"{prefix}_OWNERS")) or (named if len(named) == 1 else frozenset()),
        ids(config.variable(f"{prefix}_{kind.chats_key.upper()}")) | ids(getattr(section, kind.chats_key)),
        kind.spelled(", ".join(listed(home))),
        (behaviour or config.settings.unauthorized_dm_behavior) == "pair",
    )


def configured_trust(config: Config) -> dict[str, Trust]:
    """For each platform that has a token."""
    return {name: read_trust(config, name) for name, kind in PLATFORMS.items() if kind.is_configured(config)}


def destination(trust: Mapping[str, Trust], target: str) -> tuple[str, str]:
    """The platform and chat that "platform" or "platform:chat" means. `trust` is `configured_trust`."""
    name, _, chat = target.partition(":")
    platform = platform_named(name)
    if platform.name not in trust:
        raise HermaError(f"Cannot deliver to {platform.name}: {platform.tokens[0]} is not set.")
    if not (chat := platform.spelled(chat) or trust[platform.name].home_channel or trust[platform.name].owner_chat):
        raise HermaError(f"Cannot deliver to {platform.name}: {platform.name.upper()}_HOME_CHANNEL is not set.")
    if not platform.is_chat(chat):
        raise HermaError(f"Cannot deliver to {chat[:80]!a}: it is not the id of a {platform.name} chat.")
    return platform.name, chat


def entrants(trust: Trust, paired: Mapping[str, PairedUser]) -> list[Entrant]:
    """Someone who is named is listed with what names them, since allow-all makes nobody an owner."""
    by_name = replace(trust, allows_all=False, users=trust.users - {ANYONE})
    named = filter(PLATFORMS[trust.platform].is_user, sorted({*paired, *trust.users, *trust.gateway_users}))
    return [
        Entrant(trust.platform, user, paired[user].name if user in paired else "", admission.why, admission.is_owner)
        for user in (ANYONE, *named)
        if (admission := admit(trust if user == ANYONE else by_name, user, paired))
    ]


def who(config: Config, paired: Iterable[PairedUser]) -> list[Entrant]:
    """Everyone who can get in, on any platform, with a token or not. `paired` is `Pairing.users()`."""
    users = list(paired)
    return [each for name in PLATFORMS for each in entrants(read_trust(config, name), _on(name, users))]


def check_is_confined(config: Config, trust: Trust) -> None:
    if config.settings.terminal.backend == "local" and (door := admit(trust, ANYONE, ())):
        raise HermaError(
            f"{door.why} lets anyone on {trust.platform} in, and `terminal.backend: local` would give them this "
            "machine. List who is allowed, or choose a backend that confines commands."
        )


def trust_warnings(config: Config, paired: Iterable[PairedUser]) -> list[str]:
    """What is probably not as the operator means it, on the platforms that have a token."""
    users = list(paired)
    found = [
        warning
        for name, trust in configured_trust(config).items()
        for warning in _warnings(config, trust, entrants(trust, _on(name, users)))
    ]
    if switch(_ALLOW_ALL, config.variable(_ALLOW_ALL)) and (lists := _allowlists(config)):
        found.append(f"{_ALLOW_ALL} is ignored, since {lists[0]} is set.")
    found += [
        f"{_LIST}: {entry[:80]!a} is no platform's user id, and lets nobody in."
        for entry in listed(config.variable(_LIST))
        if not any(_share_of(kind, [entry]) for kind in PLATFORMS.values())
    ]
    return [*found, *_unread_variables(config)]


def _warnings(config: Config, trust: Trust, inside: list[Entrant]) -> Iterator[str]:
    name, prefix, kind = trust.platform, trust.platform.upper(), PLATFORMS[trust.platform]
    for entry in sorted(trust.users - {ANYONE}):
        if not kind.is_user(entry):
            yield f"{prefix}_ALLOWED_USERS: {entry[:80]!a} is not a user id. Names are never matched."
        elif name == "matrix" and entry != entry.lower():
            yield f"{prefix}_ALLOWED_USERS: {entry[:80]!a} has capitals, and is matched exactly. Ids seldom have any."
    for entry in sorted({*trust.chats, trust.home_channel} - {ANYONE, ""}):
        if not kind.is_chat(entry):
            yield f"{entry[:80]!a} is not the id of a {name} chat. Names are never matched."
    if not inside:
        yield f"Everyone on {name} is refused. Set {prefix}_ALLOWED_USERS, or use `herma pairing approve`."
        return
    owners = {each.user_id for each in inside if each.is_owner}
    for entry in sorted(trust.owners - owners):
        yield f"{entry[:80]!a} is no owner on {name}: an owner must also be allowlisted by id, or paired."
    if inside[0].user_id == ANYONE:
        yield f"Anyone on {name} can use the agent, because of {inside[0].why}."
    has_guests = len(inside) > len(owners)
    if not owners:
        yield f"Nobody on {name} can approve anything. Set {prefix}_OWNERS."
    elif has_guests and not (trust.home_channel or trust.owner_chat):
        yield f"Guests' requests cannot reach the owners on {name}. Set {prefix}_HOME_CHANNEL to an id from /status."
    if inside[0].user_id == ANYONE and config.settings.terminal.backend == "local":
        yield f"The gateway does not start with both {inside[0].why} and the local backend."
    elif has_guests and config.settings.terminal.backend in ("local", "ssh"):
        yield f"On the {config.settings.terminal.backend} backend, users on {name} can read each other's files."
    if has_guests and config.settings.approvals.mode == "off":
        yield f"approvals.mode is off, so what guests on {name} do is not put to an owner."


def _unread_variables(config: Config) -> Iterator[str]:
    """A misspelt list would leave a door wider, or narrower, than it looks."""
    from difflib import get_close_matches

    known = [_LIST, _ALLOW_ALL, "MATRIX_HOMESERVER", *(token for kind in PLATFORMS.values() for token in kind.tokens)]
    for kind in PLATFORMS.values():
        endings = ("ALLOWED_USERS", "ALLOW_ALL_USERS", "OWNERS", "HOME_CHANNEL", "HOME_ROOM", kind.chats_key)
        known += [f"{kind.name}_{ending}".upper() for ending in endings]
    prefixes = tuple({name.partition("_")[0] + "_" for name in known})
    for name in sorted({*map(str.upper, config.dotenv), *config.environ} - {*known}):
        is_about_access = name.upper().startswith(prefixes) and re.search("(?i)ALLOW|OWNER|ADMIN", name)
        meant = get_close_matches(name.upper(), known, 1, 0.6 if is_about_access else 0.85)
        if meant or is_about_access:
            yield f"{name[:80]} is not read." + "".join(f" The nearest that is: {each}." for each in meant)


def _on(platform: str, users: Iterable[PairedUser]) -> dict[str, PairedUser]:
    return {user.user_id: user for user in users if user.platform == platform}


def _allowlists(config: Config) -> list[str]:
    names = (*(f"{platform.upper()}_ALLOWED_USERS" for platform in PLATFORMS), _LIST)
    return [name for name in names if listed(config.variable(name))]


def _share_of(kind: Platform, entries: Iterable[str]) -> list[str]:
    """The entries of the gateway's list that can be this platform's. `telegram:123` is Telegram's alone."""
    ids = (kind.spelled(entry) for entry in entries)
    return [each for each in ids if each == ANYONE or kind.is_user(each)]
