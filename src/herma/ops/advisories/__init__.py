"""Which installed packages an advisory lists, and which of those the operator has acknowledged."""

import os
from collections.abc import Collection

from msgspec import Struct

from herma.config.cache import cached
from herma.config.loading import Config
from herma.filters.visible import visible
from herma.model import HermaError
from herma.ops.advisories.installed import own_packages
from herma.policy.advisories.catalogue import CATALOGUE
from herma.policy.advisories.matching import Advisory, Package, matches
from herma.store.advisories import AdvisoryIndex
from herma.store.records import Records


class _Acknowledged(Struct):
    ids: list[str] = []


def _acknowledged(profile_dir: str) -> Records[_Acknowledged]:
    return Records(os.path.join(AdvisoryIndex(profile_dir).folder, "acknowledged.json"), _Acknowledged)


def acknowledged_ids(profile_dir: str) -> set[str]:
    return {each.strip().upper() for each in _acknowledged(profile_dir).read().ids}


def acknowledge(profile_dir: str, typed_id: str) -> Advisory:
    """Quiets `doctor` and the start-up line. Installing the version still asks."""
    wanted = typed_id.strip().upper()
    index = AdvisoryIndex(profile_dir)
    known = [*CATALOGUE, *index.named(wanted), *index.look_up(own_packages())]
    if (advisory := next((each for each in known if wanted in each.ids), None)) is None:
        raise HermaError(f"There is no advisory {typed_id[:80]!a}. `herma doctor` shows the ids.")
    with _acknowledged(profile_dir).changing() as file:
        file.ids = sorted({*file.ids, advisory.id})
    return advisory


def affecting(profile_dir: str, packages: Collection[Package]) -> dict[Package, list[Advisory]]:
    return matches(packages, (*CATALOGUE, *AdvisoryIndex(profile_dir).look_up(packages)))


def startup_lines(config: Config) -> list[str]:
    """One line if an unacknowledged advisory lists a package that is installed beside Herma, and otherwise none."""
    folder = config.profile_dir
    try:
        packages, quiet = own_packages(), acknowledged_ids(folder)
        inputs = repr((packages, sorted(quiet), AdvisoryIndex(folder).updated(), CATALOGUE))
        return cached(folder, "advisories", inputs.encode(), lambda: _lines(affecting(folder, packages), quiet))
    except (HermaError, OSError) as error:
        return [visible(f"Advisories were not checked. {error}")]


def _lines(found: dict[Package, list[Advisory]], quiet: set[str]) -> list[str]:
    open_ = [(package, each) for package, listed in found.items() for each in listed if quiet.isdisjoint(each.ids)]
    if not open_:
        return []
    package, advisory = min(open_, key=lambda pair: not pair[1].is_malware)
    kind = "holds malware" if advisory.is_malware else "is vulnerable"
    more = f", and {len(open_) - 1} more" if open_[1:] else ""
    return [visible(f"Security advisory: the installed {package} {kind} ({advisory.id}{more}). Run `herma doctor`.")]
