"""`herma config`. The commands that write never load the settings first, so they can mend broken ones."""

import json
import os
import sys
import tempfile
from typing import Any

import click
import msgspec

from herma.config import editing
from herma.config.files import ensure_private_dir, read_bytes
from herma.config.home import CONFIG_FILE, ENV_FILE, Home
from herma.config.keys import flatten
from herma.config.loading import Config, load_config
from herma.config.variables import is_variable_name
from herma.filters.secrets.redactor import Redactor
from herma.filters.visible import visible
from herma.guard.secret_settings import HIDDEN, is_secret_setting, secret_values, without_secrets
from herma.model import HermaError

# So that a value may start with a dash.
_FREE_VALUE = {"allow_interspersed_args": False}


@click.group()
def config() -> None:
    """Read and change settings. An UPPER_CASE name is a variable in the profile's .env."""


@config.command()
@click.argument("key")
@click.pass_obj
def get(profile: str | None, key: str) -> None:
    """Print a setting's effective value, or whether a variable is set."""
    loaded = load_config(profile=profile)
    if not _is_variable(key):
        click.echo(_shown(_effective(loaded, key)))
    elif loaded.variable(key) is None:
        raise HermaError(f"{key} is not set.")
    else:
        in_file = key in map(str.upper, loaded.dotenv)
        source = os.path.join(loaded.profile_dir, ENV_FILE) if in_file else "the environment"
        click.echo(f"{HIDDEN} set in {visible(source)}")


@config.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.pass_obj
def show(profile: str | None, as_json: bool) -> None:
    """Print every effective value, and where it came from."""
    loaded = load_config(profile=profile)
    values = flatten(_printable(loaded))
    rows = [(key, value, loaded.origins.get(key, "default")) for key, value in values.items()]
    if loaded.yolo:
        rows.append(("yolo", True, "HERMA_YOLO_MODE"))
    if loaded.write_safe_roots:
        rows.append(("write_safe_roots", loaded.write_safe_roots, "HERMA_WRITE_SAFE_ROOT"))
    rows += [(name, HIDDEN, os.path.join(loaded.profile_dir, ENV_FILE)) for name in loaded.dotenv]
    if as_json:
        click.echo(json.dumps({key: {"value": value, "source": source} for key, value, source in rows}, indent=2))
        return
    click.echo(f"Profile {loaded.profile}, in {visible(loaded.profile_dir)}\n")
    width = max(len(key) for key, _, _ in rows)
    for key, value, source in rows:
        origin = click.style(visible(source), dim=source == "default")
        click.echo(f"{visible(key):{width}}  {_shown(value):12}  {origin}")


@config.command("set", context_settings=_FREE_VALUE)
@click.argument("key")
@click.argument("value", required=False)
@click.pass_obj
def set_(profile: str | None, key: str, value: str | None) -> None:
    """Change a setting. Leave out a variable's or a secret's value to keep it out of your shell's history."""
    folder = _folder(profile)
    if _is_variable(key):
        editing.set_variable(folder, key, _ask_secret(key) if value is None else value)
        click.echo(f"Saved {key} in {visible(os.path.join(folder, ENV_FILE))}")
    elif value is None and not is_secret_setting(tuple(editing.resolve_key(key)[0])):
        raise click.UsageError("Give a value: herma config set KEY VALUE")
    else:
        editing.set_setting(folder, key, _ask_secret(key) if value is None else value)
        click.echo(f"Saved {visible(key)} in {visible(os.path.join(folder, CONFIG_FILE))}")
    _warn_of_what_remains(profile, key)


@config.command()
@click.argument("key")
@click.pass_obj
def unset(profile: str | None, key: str) -> None:
    """Return a setting to its default, or remove a variable or a mistyped key."""
    if _is_variable(key):
        editing.set_variable(_folder(profile), key, None)
    elif not editing.unset_setting(_folder(profile), key):
        editing.resolve_key(key)
    click.echo(f"{visible(key)} is not set in this profile now.")
    _warn_of_what_remains(profile, key)


@config.command(context_settings=_FREE_VALUE)
@click.argument("key")
@click.argument("item")
@click.pass_obj
def add(profile: str | None, key: str, item: str) -> None:
    """Add an item to a list, such as a glob to approvals.deny."""
    click.echo("Added." if editing.add_to_list(_folder(profile), key, item) else "It was there already.")
    _warn_of_what_remains(profile)


@config.command(context_settings=_FREE_VALUE)
@click.argument("key")
@click.argument("item")
@click.pass_obj
def remove(profile: str | None, key: str, item: str) -> None:
    """Remove an item from a list."""
    if not editing.remove_from_list(_folder(profile), key, item):
        raise HermaError(f"{item!r} is not in this profile's {key}.")
    click.echo("Removed.")
    _warn_of_what_remains(profile)


@config.command()
@click.option("--env", is_flag=True, help="Edit .env instead.")
@click.pass_obj
def edit(profile: str | None, env: bool) -> None:
    """Open config.yaml in $VISUAL or $EDITOR. It is saved only once it is valid."""
    folder, name = _folder(profile), ENV_FILE if env else CONFIG_FILE
    path = os.path.join(folder, name)
    before = read_bytes(path) or b""
    ensure_private_dir(folder)
    # In Herma's home, where no agent can read the draft or add to it.
    descriptor, draft = tempfile.mkstemp(prefix="draft-", suffix=f"-{name}", dir=folder)
    with open(descriptor, "wb") as file:
        file.write(before)
    after = before
    try:
        while True:
            click.edit(filename=draft)
            after = read_bytes(draft) or b""
            try:
                editing.replace_file(folder, name, before, after)
                break
            except HermaError as error:
                if not (sys.stdin.isatty() and click.confirm(f"{error}\nEdit again?", default=True, err=True)):
                    raise
    except BaseException:
        if read_bytes(draft) != before:
            click.echo(f"Nothing was saved. Your edit is in {visible(draft)}", err=True)
        else:
            os.unlink(draft)
        raise
    os.unlink(draft)
    click.echo("No change." if after == before else f"Saved {visible(path)}")


def _folder(profile: str | None) -> str:
    return Home.find().choose(profile)[1]


def _is_variable(key: str) -> bool:
    return is_variable_name(key) and key.isupper()


def _ask_secret(name: str) -> str:
    value: str = click.prompt(name, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read().strip()
    if not value:
        raise HermaError(f"No value was given for {name}.")
    return value


def _printable(loaded: Config) -> Any:
    """Agents run these commands too, so secrets are hidden whatever `security.redact_secrets` says."""
    values, redactor = msgspec.to_builtins(loaded.settings), Redactor(os.urandom(32))
    redactor.add(*secret_values(values))
    return without_secrets(values, redactor.redact)


def _effective(loaded: Config, key: str) -> Any:
    path, _ = editing.resolve_key(key)
    value = _printable(loaded)
    for name in path:
        if not isinstance(value, dict) or name not in value:
            raise HermaError(f"{'.'.join(path)} is not set.")
        value = value[name]
    return value


def _shown(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    bare = isinstance(value, str) and value and value.isprintable()
    return visible(value if bare else json.dumps(value, ensure_ascii=False))


def _warn_of_what_remains(profile: str | None, key: str = "") -> None:
    try:
        loaded = load_config(profile=profile)
        _check_patterns(loaded)
    except HermaError as error:
        click.echo(f"Herma will not start here until this is mended: {error}", err=True)
        return
    origin = loaded.origins.get(key.lower())
    if origin and not origin.startswith(os.path.join(loaded.profile_dir, CONFIG_FILE)):
        click.echo(f"Here, {visible(origin)} sets it to {_shown(_effective(loaded, key))}.", err=True)


def _check_patterns(loaded: Config) -> None:
    """Hosts, ranges and regular expressions are plain text to the schema."""
    from herma.guard.guardrails import patterns_of
    from herma.net.urls import UrlPolicy

    patterns_of(loaded)
    UrlPolicy(loaded)
