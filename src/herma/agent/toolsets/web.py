"""The `web_search` and `web_extract` tools."""

from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.guard.api import Guard
from herma.guard.gate import Interrupted
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.guard.web import Page

_BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
_BRAVE_VARIABLES = ("BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY")
_MOST_RESULTS = 20
_MOST_URLS = 5
_PAGE_BYTES = 5 << 20
_SHOWN_CHARACTERS = 50_000
_TEXT_TYPES = ("text/", "json", "xml", "javascript", "yaml", "toml")


class _Search(Struct):
    query: Annotated[str, Meta(min_length=1, max_length=2000)]
    limit: Annotated[int, Meta(ge=1)] = 8


class _Extract(Struct):
    url: str = ""
    urls: Annotated[list[str], Meta(max_length=_MOST_URLS, description="Several pages at once.")] = []
    offset: Annotated[int, Meta(ge=0, description="Where to go on in a long page, in characters.")] = 0


class _Result(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Results(Struct):
    """SearXNG lists them at the top, and Brave under `web`."""

    results: list[_Result] = []
    web: "_Results | None" = None


def open_toolset(guard: Guard) -> Toolset:
    tools = [typed_tool("web_extract", "Read a web page as Markdown.", _Extract, lambda given: _extract(guard, given))]
    web = guard.config.settings.web
    if web.search_url.strip() or web.search_provider == "brave":
        tools.append(typed_tool("web_search", "Search the web.", _Search, lambda given: _search(guard, given)))
    return Toolset(*tools)


def _search(guard: Guard, given: _Search) -> str:
    from herma.guard.search import open_links

    web = guard.config.settings.web
    endpoint = urlsplit(web.search_url.strip() or _BRAVE_URL)
    query, headers = {"q": guard.redact(given.query)}, {"accept": "application/json"}
    if web.search_provider == "brave" or endpoint.hostname == urlsplit(_BRAVE_URL).hostname:
        key = next(filter(None, map(guard.config.variable, _BRAVE_VARIABLES)), None)
        if not key:
            raise HermaError(f"Brave needs a key in {_BRAVE_VARIABLES[0]}. Tell the user.")
        headers["x-subscription-token"] = key
    else:
        query["format"] = "json"
        endpoint = endpoint._replace(path=endpoint.path.rstrip("/").removesuffix("/search") + "/search")
    url = endpoint._replace(query="&".join(filter(None, (endpoint.query, urlencode(query))))).geturl()
    page = guard.fetch(url, headers=headers, max_bytes=_PAGE_BYTES, own_call=True)
    if page.status != 200:
        raise HermaError(f"The search endpoint answered {page.status}.")
    try:
        found = msgspec.json.decode(page.text, type=_Results)
    except (msgspec.DecodeError, RecursionError):
        raise HermaError("The search endpoint did not answer with a list of results in JSON.") from None
    results = {each.url: each for each in (found.web or found).results[: 2 * _MOST_RESULTS] if each.url}
    links = open_links(guard.gate, list(results))[: min(given.limit, _MOST_RESULTS)]
    if not links:
        return "No results that can be opened." if results else "No results."
    entries = [
        f"{_line(results[link].title)}\n{link}\n{_line(results[link].content or results[link].description)}"
        for link in links
    ]
    return guard.admit("\n\n".join(entries), "a web search", links)


def _line(text: str | None) -> str:
    return " ".join((text or "").split())[:1000]


def _extract(guard: Guard, given: _Extract) -> str:
    urls = list(dict.fromkeys(filter(None, (given.url, *given.urls))))
    if not urls:
        raise HermaError("Give a url.")
    if len(urls) == 1:
        return _shown(guard, *_read(guard, urls[0]), given.offset, _SHOWN_CHARACTERS)
    pages, parts = {}, dict.fromkeys(urls, "")
    # All are fetched before any is admitted, since none of these addresses can have come from one of these pages.
    for url in urls:
        try:
            pages[url] = _read(guard, url)
        except Interrupted:
            raise
        except HermaError as error:
            parts[url] = f"{url[:200]}: {error}"
    for url, (page, text) in pages.items():
        parts[url] = _shown(guard, page, text, given.offset, _SHOWN_CHARACTERS // len(urls))
    return "\n\n".join(parts.values())


def _read(guard: Guard, url: str) -> "tuple[Page, str]":
    page = guard.fetch(url, max_bytes=_PAGE_BYTES)
    # Redacted again before it is cut: markup can split a secret, and half of one is not recognised.
    return page, guard.redact(_text_of(page))


def _shown(guard: Guard, page: "Page", text: str, offset: int, length: int) -> str:
    notes = [] if page.status == 200 else [f"The server answered {page.status}."]
    if not text.strip():
        notes.append("The page has no text that can be read without a browser.")
    elif len(text) > offset + length:
        notes.append(f"The page has {len(text):,} characters; go on with offset {offset + length}.")
    elif page.truncated:
        notes.append(f"Only the first {_PAGE_BYTES >> 20} MiB were read.")
    shown = guard.admit(text[offset : offset + length], page.url)
    return f"{shown}\n[{' '.join(notes)}]" if notes else shown


def _text_of(page: "Page") -> str:
    kind = page.content_type.partition(";")[0].strip().lower()
    if "\0" in page.text[:1024] or (kind and not any(mark in kind for mark in _TEXT_TYPES)):
        raise HermaError("That address holds no text: only HTML and other text can be read.")
    if "html" not in kind and (kind or not page.text.lstrip().startswith("<")):
        return page.text
    from herma.agent.markup import as_markdown

    return as_markdown(page.text, page.url)
