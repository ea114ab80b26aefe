"""`herma skills`."""

import os
import sys

import click
import msgspec

from herma.cli.common import echo_line, listing_group
from herma.guard.api import Guard
from herma.guard.skills.library import Library, Skill
from herma.guard.skills.review import Candidate
from herma.model import HermaError, Verdict

_EXIT_CODES = {Verdict.ALLOW: 0, Verdict.DENY: 1, Verdict.ASK: 2}
_path = click.option("--path", "folder", default="", help="The skill's folder, or that folder's name, in a collection.")
_ref = click.option("--ref", default="", help="A branch, a tag or a commit's full id.")
_yes = click.option("-y", "--yes", is_flag=True, help="Accept without asking. It grants no variable.")
_env = click.option("--env", "granted", multiple=True, metavar="NAME", help="Agree to pass this variable to commands.")


def _named(guard: Guard, name: str) -> Skill:
    if skill := Library(guard.gate.session).find(name):
        return skill
    raise HermaError(f"There is no skill {name!r}. `herma skills list` shows them.")


def _show(guard: Guard, candidate: Candidate) -> None:
    echo_line(guard.redact(f"{candidate.header.name} ({candidate.level}): {candidate.header.description}"))
    for sign in candidate.signs:
        echo_line(f"  {sign.severity.name.lower():7}  {sign.place}  {sign.reason} [{sign.rule}]")
        if sign.excerpt:
            echo_line(f"           │ {guard.redact(sign.excerpt)}")


def _accept(
    guard: Guard, candidate: Candidate, yes: bool, granted: tuple[str, ...], in_place: Skill | None = None
) -> bool:
    name, wanted, can_ask = candidate.header.name, candidate.header.variables, not yes and sys.stdin.isatty()
    _show(guard, candidate)
    if candidate.verdict is Verdict.DENY:
        try:
            candidate.accept(guard, (), in_place)
        except HermaError as error:
            echo_line(str(error))
        return False
    must_ask = candidate.verdict is Verdict.ASK or (in_place and can_ask)
    if must_ask and not yes and not (can_ask and click.confirm("Accept it?")):
        echo_line(f"{name} was not accepted." + " Once you have read it, add --yes." * (not can_ask))
        return False
    agreed = tuple(
        each for each in wanted if each in granted or (can_ask and click.confirm(f"Pass {each} to commands for it?"))
    )
    candidate.accept(guard, agreed, in_place)
    echo_line(f"{'Trusted' if in_place else 'Installed'} {name}.")
    if withheld := [each for each in wanted if each not in agreed]:
        echo_line(f"It does not get {', '.join(withheld)}. To agree: herma skills trust {name} --env {withheld[0]}")
    return True


@listing_group
def skills() -> None:
    """Procedures that the agent can load: folders with a SKILL.md."""


@skills.command("list")
@click.pass_obj
def list_(profile: str | None) -> None:
    """List the skills, with their trust level and state."""
    with Guard.load(profile=profile) as guard:
        for skill in Library(guard.gate.session).skills():
            about = guard.redact(skill.problem or (skill.header.description if skill.header else ""))
            echo_line(f"{skill.name:24}  {skill.level:9}  {skill.state:9}  {about[:200]}".rstrip())


@skills.command()
@click.argument("source")
@_path
@_ref
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.pass_context
def scan(ctx: click.Context, source: str, folder: str, ref: str, as_json: bool) -> None:
    """Scan a folder, a git URL or a skill by name. Exits with 0 to install, 1 to refuse and 2 to ask."""
    with Guard.load(profile=ctx.obj) as guard:
        is_name = "/" not in source and not os.path.exists(source)
        candidate = (
            Candidate.from_skill(_named(guard, source))
            if is_name
            else Candidate.from_source(guard, source, folder, ref)
        )
        if as_json:
            findings = [
                msgspec.structs.asdict(sign)
                | {"severity": sign.severity.name.lower(), "excerpt": guard.redact(sign.excerpt)}
                for sign in candidate.signs
            ]
            answer = {"name": candidate.header.name, "level": candidate.level, "verdict": candidate.verdict}
            click.echo(msgspec.json.encode({**answer, "findings": findings}))
        else:
            _show(guard, candidate)
            click.echo(f"Verdict: {candidate.verdict}")
    ctx.exit(_EXIT_CODES[candidate.verdict])


@skills.command()
@click.argument("source")
@_path
@_ref
@_yes
@_env
@click.option("--replace", is_flag=True, help="Take the place of an installed skill of the same name.")
@click.pass_context
def install(
    ctx: click.Context, source: str, folder: str, ref: str, yes: bool, granted: tuple[str, ...], replace: bool
) -> None:
    """Scan a skill from a folder or a git URL, and install it. Exits with 1 when it is not installed."""
    with Guard.load(profile=ctx.obj) as guard:
        candidate, library = Candidate.from_source(guard, source, folder, ref), Library(guard.gate.session)
        name = candidate.header.name
        existing = library.find(name)
        if existing and existing.level == "builtin":
            raise HermaError(f"{name} is the name of a built-in skill.")
        is_taken = (existing and existing.level != "project") or os.path.lexists(os.path.join(library.folder, name))
        if is_taken and not replace:
            raise HermaError(f"{name} is installed already. Add --replace to put this one in its place.")
        if unwanted := set(granted) - set(candidate.header.variables):
            asked = ", ".join(candidate.header.variables) or "none"
            raise HermaError(f"{name} does not ask for {min(unwanted)}. It asks for: {asked}.")
        ctx.exit(0 if _accept(guard, candidate, yes, granted) else 1)


@skills.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@_yes
@_env
@click.pass_context
def trust(ctx: click.Context, names: tuple[str, ...], yes: bool, granted: tuple[str, ...]) -> None:
    """Scan skills, and let them load as they are now. With no name: this project's, and any that have changed."""
    with Guard.load(profile=ctx.obj) as guard:
        waiting = [each for each in Library(guard.gate.session).skills() if each.state not in ("ready", "unscanned")]
        answers = []
        for skill in [_named(guard, name) for name in names] or waiting:
            try:
                answers.append(
                    skill.level == "builtin" or _accept(guard, Candidate.from_skill(skill), yes, granted, skill)
                )
            except HermaError as error:
                echo_line(f"{skill.folder}: {error}")
                answers.append(False)
    if not answers:
        click.echo("Nothing waits for your trust.")
    ctx.exit(0 if all(answers) else 1)


@skills.command()
@click.argument("name")
@click.pass_obj
def remove(profile: str | None, name: str) -> None:
    """Delete an installed skill, or withdraw your trust from a project's."""
    with Guard.load(profile=profile) as guard:
        Library(guard.gate.session).remove(skill := _named(guard, name))
    echo_line(f"{skill.name} is no longer trusted." if skill.level == "project" else f"Removed {skill.name}.")
