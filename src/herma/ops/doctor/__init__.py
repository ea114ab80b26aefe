"""Examines a profile's whole posture. A check that cannot be made is itself a problem."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from herma.config.files import read_bytes
from herma.config.home import ENV_FILE, Home
from herma.config.loading import Config, load_config
from herma.config.schema import Settings
from herma.config.variables import read_variables
from herma.filters.visible import visible
from herma.guard.secrets import Secrets
from herma.model import HermaError
from herma.ops.advice import for_profile
from herma.ops.doctor import dials, doors, files, reach, summary, upkeep
from herma.ops.doctor.finding import Finding, problem

Check = Callable[[Config], Iterator[Finding]]
_WITHOUT_SETTINGS: tuple[Check, ...] = (
    *(files.modes, files.room, files.secrets_in_settings, files.audit_chain),
    *(upkeep.advisories, upkeep.backups, upkeep.incident_lock, doors.chats, doors.root, reach.host_hooks),
)
_WITH_SETTINGS: tuple[Check, ...] = (
    *(dials.switches, dials.guardrails, dials.network, dials.forwarded_variables, dials.grants),
    *(doors.api_server, doors.webhooks, doors.dashboard, doors.model),
    *(reach.backend, reach.opened_paths, reach.working_directory, reach.extensions),
)
_QUESTIONS = (summary.who_can_talk, summary.what_it_can_reach, summary.what_can_leave)
_UNKNOWN = "Not known, until the problems below are put right."


class Report(Struct, frozen=True):
    """Every text in it is redacted, and safe for a terminal."""

    profile: str
    ok: bool
    summary: dict[str, list[str]]
    findings: list[Finding]
    """Problems first."""
    repaired: list[str]


def examine(profile: str | None, *, repair: bool = False) -> Report:
    config, findings = _without_settings(profile)
    repaired = files.repair_modes(config) if repair else []
    checks = _WITHOUT_SETTINGS
    try:
        config, checks = load_config(profile=config.profile, as_written=True), _WITH_SETTINGS + checks
    except HermaError as error:
        fix = "Correct that, with `herma config edit` if it is in config.yaml. Until then, nothing runs."
        findings.append(problem("settings", f"The settings cannot be read. {error}", fix))
    answers = {ask.__name__: [_UNKNOWN] for ask in _QUESTIONS}
    for ask in _QUESTIONS if checks != _WITHOUT_SETTINGS else ():
        with suppress(HermaError, ValueError):  # the check of the same part says why
            answers[ask.__name__] = list(ask(config))
    findings += [finding for check in checks for finding in _run(check, config)]
    shown = _showing(config)
    findings = [
        Finding(each.check, each.level, shown(each.message), shown(each.fix), tuple(map(shown, each.details)))
        for each in sorted(findings, key=lambda each: each.level != "problem")
    ]
    return Report(
        config.profile,
        all(each.level != "problem" for each in findings),
        {question: list(map(shown, lines)) for question, lines in answers.items()},
        findings,
        list(map(shown, repaired)),
    )


def _without_settings(profile: str | None) -> tuple[Config, list[Finding]]:
    """As much as is known however broken the files are. Only a `profile` that does not exist is an error."""
    home, findings = Home.find(), []
    try:
        name, folder = home.choose(profile)
    except HermaError as error:
        if profile is not None:
            raise
        findings.append(problem("settings", str(error), "The default profile was examined instead."))
        name, folder = home.choose("default")
    dotenv = {}
    with suppress(HermaError):
        dotenv = read_variables(path := os.path.join(folder, ENV_FILE), read_bytes(path) or b"")
    workspace = os.path.realpath(".")
    return Config(Settings(), workspace, home.user_home, home.path, name, folder, dict(os.environ), dotenv), findings


def _run(check: Check, config: Config) -> Iterator[Finding]:
    try:
        yield from check(config)
    except (HermaError, OSError, ValueError) as error:
        yield problem(check.__name__.replace("_", "-"), str(error), "Correct that, and run `herma doctor` again.")


def _showing(config: Config) -> Callable[[str], str]:
    # With nowhere to keep the key of its placeholders, it writes nothing.
    secrets = Secrets(replace(config, profile_dir=os.devnull), always=True)
    for value in files.secrets_written_in_settings(config):
        secrets.add(value)
    return lambda text: visible(secrets.redact(for_profile(text, config))).replace("\n", " ")
