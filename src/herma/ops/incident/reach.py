"""What the agent could reach by its settings, and what the audit trail says that it did."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from herma.agent.toolbox import enabled_toolsets
from herma.config.loading import Config
from herma.config.ports import API_PORT
from herma.gateway import trust
from herma.gateway.pairing import Pairing
from herma.ops.listening import api_host
from herma.store.audit import MIGRATIONS, Audit

MOST_LISTED = 1000
_WENT_AHEAD = "outcome IN ('allowed', 'approved', 'granted', 'yolo', 'unprompted', 'undoable', 'asked')"
_WAS_STOPPED = "outcome IN ('refused', 'denied', 'expired')"


class Setup(Struct, frozen=True):
    backend: str
    approvals: str
    toolsets: tuple[str, ...]
    opened_paths: tuple[str, ...]
    ports: tuple[str, ...]
    admitted: tuple[str, ...]
    grants: int


class Listing(Struct, frozen=True):
    total: int
    """How many different ones there were."""
    latest: tuple[str, ...]


class Activity(Struct, frozen=True):
    users: Listing
    folders: Listing
    commands: Listing
    files_read: Listing
    files_written: Listing
    hosts: Listing
    tools: Listing
    refused: Listing


def read_setup(config: Config) -> Setup:
    settings = config.settings
    entrants = trust.who(config, Pairing(config.profile_dir).users())
    return Setup(
        settings.terminal.backend,
        settings.approvals.mode + ", with YOLO" * config.yolo,
        tuple(enabled_toolsets(config)),
        (*settings.sandbox.read_paths, *settings.sandbox.write_paths, *settings.terminal.docker_volumes),
        tuple(_ports(config)),
        tuple(f"{each.platform} {each.user_id.replace(trust.ANYONE, 'anyone')} ({each.why})" for each in entrants),
        len(settings.command_allowlist),
    )


def read_activity(audit: Audit, since: float) -> Activity:
    audit.database.ensure("audit", MIGRATIONS)
    with audit.database.snapshot() as connection:
        connection.create_function("host", 1, _host)

        def listing(what: str, where: str) -> Listing:
            rows = connection.execute(
                f"SELECT {what} AS it, count(*) OVER () FROM audit WHERE {where} AND time >= ? "
                f"GROUP BY it HAVING it != '' ORDER BY max(id) DESC LIMIT {MOST_LISTED}",
                (round(since * 1e6),),
            ).fetchall()
            return Listing(rows[0][1] if rows else 0, tuple(str(row[0]) for row in rows))

        return Activity(
            listing("user || ' (' || channel || ')'", "user != '' AND kind NOT IN ('incident', 'audit')"),
            listing("cwd", _WENT_AHEAD),
            listing("text", f"kind = 'command' AND {_WENT_AHEAD}"),
            listing("text", f"kind = 'read' AND {_WENT_AHEAD}"),
            listing("text", f"kind = 'write' AND {_WENT_AHEAD}"),
            listing("host(text)", f"kind IN ('fetch', 'connect') AND NOT {_WAS_STOPPED}"),
            listing("kind || ' ' || text", f"kind IN ('mcp', 'memory', 'skill', 'hook') AND {_WENT_AHEAD}"),
            listing("text", _WAS_STOPPED),
        )


def has_left_the_sandbox(audit: Audit) -> bool:
    """Whether another agent's hooked session ever ran here, or a person ever opened the sandbox."""
    from herma.guard.hosted.agents import AGENTS

    hosts = ", ".join("?" * len(AGENTS))
    opened = "id IN (SELECT id FROM audit_rules WHERE rule GLOB 'sandbox.*' AND rule != 'sandbox.destination')"
    sql = (
        f"SELECT 1 FROM audit WHERE (channel IN ({hosts}) AND {_WENT_AHEAD}) "
        f"OR (outcome IN ('approved', 'granted') AND {opened}) LIMIT 1"
    )
    return bool(audit.database.query(sql, tuple(AGENTS)))


def _ports(config: Config) -> Iterator[str]:
    settings = config.settings
    if host := api_host(config):
        yield f"{host}:{config.variable('API_SERVER_PORT') or API_PORT} (API)"
    if settings.webhook.routes:
        yield f"{settings.webhook.host}:{settings.webhook.port} (webhooks)"
    yield from (f"localhost:{port} (open to commands)" for port in settings.sandbox.ports)


def _host(destination: object) -> str:
    text = str(destination)
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or text
    except ValueError:
        return text
