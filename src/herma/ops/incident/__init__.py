"""Incident response: `responding` locks, stops, preserves and reports. `config.lock` holds what the lock does."""

from herma.config.loading import Config
from herma.config.lockdown import current_lock


def is_locked(config: Config) -> bool:
    return bool(current_lock(config.home, config.profile))
