"""Imports advisories in the OSV format: one record, a list of them, an answer of the API, or a zip of records."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import msgspec
from msgspec import Struct

from herma.config.files import decode_text
from herma.config.loading import Config
from herma.config.locking import locked
from herma.filters.visible import visible
from herma.model import HermaError
from herma.policy.advisories.matching import NPM, PYPI, Advisory, package, spans_of
from herma.store.advisories import AdvisoryIndex

PUBLIC_SOURCES = tuple(f"https://storage.googleapis.com/osv-vulnerabilities/{each}/all.zip" for each in (PYPI, NPM))
_ECOSYSTEMS = {each.lower(): each for each in (PYPI, NPM)}
_LARGEST_DOWNLOAD = 1 << 30
_LARGEST_JSON = 128 << 20
_DOWNLOAD_SECONDS = 1800
_LONGEST_SUMMARY = 160
_SHAPES = "Give one record, a list of them, an answer of the OSV API, or a zip of records."
_EMBEDDED_MALWARE = "CWE-506"


class _Package(Struct):
    ecosystem: str = ""
    name: str = ""


class _Range(Struct):
    type: str
    events: list[dict[str, str]]


class _Affected(Struct):
    package: _Package | None = None
    versions: list[str] | None = None
    ranges: list[_Range] | None = None


class _Record(Struct):
    id: str = ""
    summary: str | None = None
    aliases: list[str] | None = None
    withdrawn: str | None = None
    affected: list[_Affected] | None = None
    database_specific: dict[str, Any] | None = None
    vulns: "list[_Record] | None" = None
    """In an answer of the API, which is no record itself."""


class Imported(Struct):
    kept: int = 0
    skipped: int = 0
    """Withdrawn, or for no package of PyPI or npm."""


def import_osv(config: Config, source: str) -> Imported:
    """`source` is a path or a URL. A source that is faulty anywhere changes nothing."""
    is_url = source.lower().startswith(("https://", "http://"))
    imported, index = Imported(), AdvisoryIndex(config.profile_dir)

    def counted(file: IO[bytes]) -> Iterator[tuple[str, list[Advisory]]]:
        for record in _records(source, file):
            advisories = [] if record.withdrawn else list(_advisories(record))
            imported.kept += bool(advisories)
            imported.skipped += not advisories
            yield record.id, advisories
        if not (imported.kept or imported.skipped):
            raise HermaError(f"{source} holds no OSV records.")

    try:
        with _download(config, source) if is_url else open(source, "rb") as file, locked(index.folder, None):
            index.merge(counted(file if file.seekable() else io.BytesIO(file.read(_LARGEST_DOWNLOAD))))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise HermaError(f"Cannot import {source}: the archive is damaged or encrypted ({error}).") from None
    except OSError as error:
        raise HermaError(f"Cannot import {source}: {error.strerror or error}.") from None
    return imported


def _download(config: Config, url: str) -> IO[bytes]:
    from herma.guard.api import Guard

    with Guard(config) as guard:
        page = guard.fetch(url, max_bytes=_LARGEST_DOWNLOAD, timeout=_DOWNLOAD_SECONDS, own_call=True)
    if page.status != 200 or page.truncated:
        cause = "it is larger than 1 GiB" if page.truncated else f"the server answered {page.status}"
        raise HermaError(f"Cannot import {url}: {cause}.")
    return io.BytesIO(page.archive or page.text.encode())


def _records(name: str, file: IO[bytes]) -> Iterator[_Record]:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if not is_zip:
        yield from _decoded(name, file)
        return
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            # macOS adds a `._NAME` for each file that it packs.
            if member.filename.lower().endswith(".json") and not member.filename.rpartition("/")[2].startswith("._"):
                with archive.open(member) as inner:
                    yield from _decoded(f"{member.filename} in {name}", inner)


def _decoded(name: str, file: IO[bytes]) -> list[_Record]:
    if len(data := file.read(_LARGEST_JSON + 1)) > _LARGEST_JSON:
        raise HermaError(f"{name} is larger than {_LARGEST_JSON >> 20} MiB. Import a zip with one record a file.")
    try:
        value = msgspec.json.decode(decode_text(name, data), type=_Record | list[_Record])
    except (msgspec.DecodeError, RecursionError) as error:
        raise HermaError(f"{name} is not OSV data in JSON: {error}. {_SHAPES}") from None
    records: list[_Record] = value if isinstance(value, list) else [value] if value.vulns is None else value.vulns
    if not all(record.id.strip() for record in records):
        raise HermaError(f'{name} is not OSV data: a record has no "id". {_SHAPES}')
    return records


def _advisories(record: _Record) -> Iterator[Advisory]:
    is_malware = record.id.upper().startswith("MAL-") or _EMBEDDED_MALWARE in str(
        (record.database_specific or {}).get("cwe_ids")
    )
    for affected in record.affected or ():
        if not affected.package or not (ecosystem := _ECOSYSTEMS.get(affected.package.ecosystem.strip().lower())):
            continue
        spans = [
            span
            for each in affected.ranges or ()
            if each.type.upper() != "GIT"
            for span in spans_of(ecosystem, (pair for event in each.events for pair in event.items()))
        ]
        yield Advisory(
            _one_line(record.id),
            ecosystem,
            package(ecosystem, affected.package.name.strip()).name,
            _one_line(record.summary or "See the advisory."),
            tuple(map(str.strip, affected.versions or ())),
            tuple(spans),
            tuple(map(_one_line, record.aliases or ())),
            is_malware,
            f"https://osv.dev/vulnerability/{_one_line(record.id)}",
        )


def _one_line(text: str) -> str:
    return visible(" ".join(text.split())[:_LONGEST_SUMMARY])
