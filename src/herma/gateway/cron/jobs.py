"""Adding, removing and running one profile's jobs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Timer

from herma.config.files import ensure_private_dir
from herma.config.loading import Config, load_config
from herma.config.locking import try_lock
from herma.gateway.cron.schedule import Schedule, local_zone, read_schedule
from herma.gateway.platforms import platform_named
from herma.gateway.unattended import Errand, recorded_change
from herma.guard.secrets import Secrets
from herma.model import Caller, Context, HermaError
from herma.policy.places import is_within
from herma.store.audit import storable_text
from herma.store.database import Database
from herma.store.jobs import Job, Jobs, Run

LATE_SECONDS = 2 * 3600
RUN_SECONDS = 3600
_LONGEST_PROMPT = 100_000
_LONGEST_NAME = 64


class Busy(HermaError):
    """The job's last run has not ended."""


class Cron:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.jobs = Jobs(Database(config.profile_dir))

    def close(self) -> None:
        self.jobs.database.close()

    def add(self, by: Caller, schedule: str, prompt: str, *, name: str = "", zone: str = "", deliver: str = "") -> Job:
        """The job works in the config's workspace."""
        now, config, name = time.time(), self.config, " ".join(name.split())
        when = read_schedule(schedule, zone or local_zone(config.environ), now)
        if not prompt.strip() or len(prompt) > _LONGEST_PROMPT:
            raise HermaError(f"A job needs a prompt, of at most {_LONGEST_PROMPT:,} characters.")
        if len(name) > _LONGEST_NAME or not name.isprintable():
            raise HermaError(f"A job's name is at most {_LONGEST_NAME} visible characters.")
        if any(storable_text(text) != text for text in (prompt, config.workspace)):
            raise HermaError("The prompt and the folder's name must be UTF-8 text.")
        _check_workspace(config)
        # The model would get it redacted anyway, so there is no reason to keep a secret.
        prompt = Secrets(config).redact(prompt.strip())
        job = Job(
            os.urandom(4).hex(), name, when.expression, when.zone, prompt, _target(deliver), config.workspace, now
        )
        with recorded_change(config, by, f"cron: add job {job.id} at {job.schedule} {job.zone}: {job.prompt}"):
            self.jobs.add(job)
        return job

    def remove(self, by: Caller, job: Job) -> None:
        with recorded_change(self.config, by, f"cron: remove job {job.id}"):
            self.jobs.remove(job)
        with suppress(FileNotFoundError):
            os.unlink(self._lock_path(job))

    def due(self, job: Job, now: float) -> float | None:
        """The job's latest moment, unless that has been claimed or is too long ago."""
        due = schedule_of(job).latest(max(now - LATE_SECONDS, job.since), now)
        return None if due is None or self.jobs.is_claimed(job, due) else due

    def next_due(self, job: Job, now: float) -> float | None:
        moments = schedule_of(job).after(max(now, job.since))
        return next((due for due in moments if not self.jobs.is_claimed(job, due)), None)

    def last_run(self, job: Job) -> tuple[Run, str] | None:
        """With its status, which for a run whose process was killed is not the one that is stored."""
        for run in self.jobs.runs(job, 1):
            if run.status == "running":
                with suppress(Busy), self._alone(job):
                    return run, "killed"
            return run, run.status
        return None

    def errand(self, job: Job, on_notice: Callable[[str], object]) -> Errand:
        """Under this profile's settings as they are now, tightened by the job's own project."""

        def settings() -> Config:
            config = load_config(job.workspace, self.config.profile, self.config.environ)
            _check_workspace(config)
            if config.workspace != job.workspace:
                raise HermaError(f"The job's folder {job.workspace} has become a link to somewhere else.")
            return config

        return Errand(settings, Caller(f"job {job.id}", "cron", Context.CRON), on_notice)

    def run(self, job: Job, due: float | None, errand: Errand) -> Run | None:
        """Blocks until the run ends. None if another process had it first. Raises `Busy`."""
        with self._alone(job):
            started = time.time()
            if (number := self.jobs.claim(job, due)) is None:
                return None
            limit = Timer(RUN_SECONDS, errand.cancel)
            limit.daemon = True
            limit.start()
            status, output = "failed", "It ended with an internal error."
            try:
                reply = errand.reply(job.prompt)
                status, output = reply.ending, "\n\n".join(filter(None, (reply.text, reply.notice)))
            except (HermaError, OSError) as error:
                output = Secrets(self.config).redact(str(error))
            finally:
                limit.cancel()
                try:
                    self.jobs.finish(job, number, status, output)
                except HermaError as error:  # the reply is still worth delivering
                    output += f"\n\nThis run could not be recorded. {error}"
            return Run(number, job.id, due, started, status, output)

    @contextmanager
    def _alone(self, job: Job) -> Iterator[None]:
        """The kernel drops the lock however its process ends."""
        ensure_private_dir(os.path.dirname(self._lock_path(job)))
        descriptor = os.open(self._lock_path(job), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if not try_lock(descriptor):
                raise Busy(f"Job {job.id} is still running.")
            yield
        finally:
            os.close(descriptor)

    def _lock_path(self, job: Job) -> str:
        return os.path.join(self.config.profile_dir, "cron", f"{job.id}.lock")


def schedule_of(job: Job) -> Schedule:
    return Schedule(job.schedule, job.zone)


def _check_workspace(config: Config) -> None:
    if not os.path.isdir(config.workspace):
        raise HermaError(f"The job's folder {config.workspace} does not exist.")
    if is_within(config.workspace, config.home):
        raise HermaError("A job cannot work inside Herma's home, which holds every profile. Choose another folder.")


def _target(typed: str) -> str:
    if typed.strip().lower() in ("", "local"):
        return ""
    name, has_chat, chat = typed.partition(":")
    platform = platform_named(name)
    if has_chat and not platform.is_chat(platform.spelled(chat)):
        raise HermaError(f"{chat[:80]!a} is not the id of a {platform.name} chat. Names are never matched.")
    return f"{platform.name}:{platform.spelled(chat)}" if has_chat else platform.name
