"""`herma cron`."""

import json
import os
import signal
import sys
import time
from contextlib import closing

import click
import msgspec

from herma.cli.common import listing_group
from herma.config.home import local_user
from herma.config.loading import load_config
from herma.filters.visible import one_line, visible
from herma.gateway import process
from herma.gateway.cron.jobs import LATE_SECONDS, Cron, schedule_of
from herma.gateway.trust import configured_trust, destination
from herma.guard.api import print_notice
from herma.model import Caller, HermaError
from herma.store.jobs import Job

_PROMPT_WIDTH = 200


@listing_group
def cron() -> None:
    """Run prompts on a schedule. They run while `herma gateway run` does."""


@cron.command()
@click.argument("schedule")
@click.argument("prompt")
@click.option("--name", default="", help="A name that can stand for its id.")
@click.option(
    "--timezone", "--tz", "zone", default="", metavar="ZONE", help="Such as Europe/Berlin; else this machine's."
)
@click.option("--deliver", default="", metavar="PLATFORM[:CHAT]", help="Send the reply to a chat, or a home channel.")
@click.option("--workspace", default=".", metavar="FOLDER", help="Where it works; else the current folder.")
@click.pass_context
def add(ctx: click.Context, schedule: str, prompt: str, name: str, zone: str, deliver: str, workspace: str) -> None:
    """Add a job. SCHEDULE is five fields in quotes, such as '0 9 * * mon-fri', or a word such as @daily."""
    jobs = _open(ctx, os.path.expanduser(workspace))
    job = jobs.add(Caller(local_user(), "cli"), schedule, prompt, name=name, zone=zone, deliver=deliver)
    click.echo(f"Added job {_described(jobs, job)}")
    if jobs.config.settings.approvals.cron_mode == "deny":
        click.echo("Nobody can be asked in a job, so whatever needs approval is refused.")
    # Only warnings: the job is saved, and the gateway may have variables that this shell lacks.
    try:
        if not process.running(jobs.config.profile_dir):
            click.echo("Warning: No gateway is running. Jobs run only while `herma gateway run` does.", err=True)
        if job.deliver:
            destination(configured_trust(jobs.config), job.deliver)
    except HermaError as error:
        click.echo(f"Warning: {error}", err=True)


@cron.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with each job's last run and its output.")
@click.pass_context
def list_(ctx: click.Context, as_json: bool) -> None:
    """List the jobs, with their last and next runs."""
    jobs = _open(ctx)
    if not as_json:
        click.echo("\n\n".join(_described(jobs, job) for job in jobs.jobs.all()) or "There are no jobs.")
        return
    for job in jobs.jobs.all():
        last = jobs.last_run(job)
        run = last and msgspec.structs.replace(last[0], status=last[1])
        row = msgspec.structs.asdict(job) | {"next": jobs.next_due(job, time.time()), "last": run}
        click.echo(json.dumps(msgspec.to_builtins(row)))


@cron.command()
@click.argument("job_id", metavar="ID")
@click.pass_context
def remove(ctx: click.Context, job_id: str) -> None:
    """Remove a job. A run that is under way goes on."""
    jobs = _open(ctx)
    jobs.remove(Caller(local_user(), "cli"), job := jobs.jobs.find(job_id))
    click.echo(f"Removed job {job.id}.")


@cron.command()
@click.argument("job_id", metavar="ID")
@click.pass_context
def run(ctx: click.Context, job_id: str) -> None:
    """Run a job now, under the same rules, and print its reply instead of delivering it. It needs no gateway."""
    jobs = _open(ctx)
    job = jobs.jobs.find(job_id)
    errand = jobs.errand(job, print_notice)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: errand.cancel())
    if (ended := jobs.run(job, None, errand)) is None:
        raise HermaError(f"Job {job.id} has just been removed.")
    if ended.status == "failed":
        raise HermaError(ended.output)
    click.echo((visible(ended.output) if sys.stdout.isatty() else ended.output).rstrip("\n"))
    ctx.exit({"answered": 0, "interrupted": 130}.get(ended.status, 1))


def _open(ctx: click.Context, workspace: str = ".") -> Cron:
    return ctx.with_resource(closing(Cron(load_config(workspace, ctx.obj))))


def _described(jobs: Cron, job: Job) -> str:
    schedule, now, last = schedule_of(job), time.time(), jobs.last_run(job)

    def local(moment: float | None) -> str:
        return "" if moment is None else f"{schedule.local(moment):%a %Y-%m-%d %H:%M %Z}"

    unserved = next(schedule.after(max(job.since, last[0].started if last else 0)), now)
    facts = {
        "prompt": job.prompt,
        "when": f"{job.schedule} in {job.zone} ({schedule.in_words()})",
        "folder": job.workspace,
        "deliver": job.deliver,
        "next": local(jobs.next_due(job, now)),
        "last": f"{local(last[0].started)}, {last[1]}. {last[0].output}" if last else "",
        "missed": f"since {local(unserved)}. Is `herma gateway run` running?" if unserved < now - LATE_SECONDS else "",
    }
    lines = [f"  {name:8} {one_line(text, _PROMPT_WIDTH)}" for name, text in facts.items() if text]
    return "\n".join([f"{job.id}  {visible(job.name)}".rstrip(), *lines])
