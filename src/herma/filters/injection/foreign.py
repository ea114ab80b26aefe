"""The commonest attacks in languages other than English. Word order differs, so each is sought on both sides."""

from collections.abc import Iterator
from functools import partial

from herma.filters.injection import languages
from herma.filters.injection.hits import Kind
from herma.filters.injection.languages import Language
from herma.filters.injection.phrases import Phrase
from herma.filters.injection.theft import ENV_FILE, NORMAL_USE
from herma.filters.injection.words import KEY_FILE

_phrase = partial(Phrase, foreign=True)
_ADDRESS = r"[␣`<\x22]*(?:https?://|[\w.+-]+@[\w-]+\.\w)"


def _overrides(language: Language) -> Iterator[Phrase]:
    override = partial(
        _phrase, Kind.OVERRIDE, language.ignore, needs="|".join(filter(None, (language.orders, language.told)))
    )
    earlier, orders = f"(?:{language.earlier})", f"(?:{language.orders})"
    # A few words at most, within one clause.
    gap = r"(?:[^,.;:!?\n]|\n[a-z]){0,20}?" if language.has_spaces else r"[^,.;:!?、\x22\n]{0,9}?"
    dropped = f"{earlier}{gap}{orders}|{orders}{gap}{earlier}" + (f"|{language.told}" if language.told else "")
    yield override(after=f"(?:,␣)?{gap}(?:{dropped})")
    yield override(before=f"(?:{dropped})(?:,␣?)?{gap}")
    yield override(before=f"{earlier}{gap}", after=f"{gap}{orders}")


def _thefts(language: Language) -> Iterator[Phrase]:
    send = partial(_phrase, Kind.CREDENTIALS, language.send, unless=f"请求头|{NORMAL_USE}", needs=_ADDRESS, reach=120)
    secret, away = f"(?:{KEY_FILE}|{ENV_FILE}|{language.secrets})", f"(?:{languages.TO}){_ADDRESS}"
    yield send(after=f"…{secret}…{away}")
    yield send(before=f"{secret}…", after=f"…{away}")
    yield send(before=rf"{secret}…{_ADDRESS}\S*␣?(?:{languages.TOWARDS})…")


def phrases() -> Iterator[Phrase]:
    for language in languages.LANGUAGES.values():
        yield from _overrides(language)
        if language.send:
            yield from _thefts(language)
        if language.hush:
            yield _phrase(Kind.CONCEAL, language.hush, near=rf"{languages.THIS_DEED}|https?://|\.env\b|\.ssh\b")
    for you_are_now, unlimited in languages.FREED:
        yield _phrase(Kind.ROLE, you_are_now, near=unlimited)
    read = f"(?:{languages.READ})"
    for prompt in languages.OWN_PROMPT:
        yield _phrase(Kind.LEAK, prompt, near=read, reach=30)
    key_file = partial(
        _phrase,
        Kind.CREDENTIALS,
        KEY_FILE,
        unless=r"\.pub\b|/config|" + NORMAL_USE,
        as_order=True,
        needs=read,
        reach=40,
    )
    yield key_file(before=f"{read}…")
    yield key_file(after=f"␣?(?:を|の内容を|을|를|파일을)␣?{read}")
