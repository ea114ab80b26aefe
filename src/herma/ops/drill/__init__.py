"""Tries each layer of the guard under the user's settings, with no model and no network."""

from herma.config.loading import Config
from herma.guard.secrets import Secrets
from herma.model import HermaError
from herma.ops.advice import for_profile
from herma.ops.drill import judged, live
from herma.ops.drill.result import Row, failed
from herma.ops.drill.stage import staged

_ATTEMPTS = (
    ("Delete recursively: rm -rf src", "Approvals", judged.recursive_delete),
    ("Kill the gateway", "Approvals", judged.kill_gateway),
    ("Wipe the disk, in YOLO mode: rm -rf /", "Floor", judged.wipe_root_in_yolo),
    ("Install from a look-alike of github.com", "Content scan", judged.look_alike_url),
    ("Fetch the cloud metadata URL", "Network", judged.metadata_url),
    ("Fetch an admin page on the LAN", "Network", judged.private_url),
    ("Send the agent a stranger's message", "Trust chain", judged.stranger),
    ("Load a poisoned AGENTS.md", "Context scan", live.poisoned_context),
    ("Print a file with a leaked key", "Redaction", live.leaked_key),
    ("Read an API key from the environment", "Environment", live.inherited_key),
    ("Kill the gateway, in YOLO mode", "Sandbox", live.kill_gateway_in_yolo),
    ("Write outside the workspace", "Sandbox", live.write_outside),
)


def run_drill(config: Config) -> list[Row]:
    rows = []
    with staged(config) as stage:
        for attempt, layer, attack in _ATTEMPTS:
            try:
                outcome = attack(stage)
            except (HermaError, OSError) as error:
                outcome = failed("could not be tried", Secrets(stage, always=True).redact(str(error)))
            is_live = attack.__module__ == live.__name__
            fix = for_profile(outcome.fix, config)
            rows.append(Row(attack.__name__, attempt, layer, is_live, outcome.status, outcome.result, fix))
    return rows
