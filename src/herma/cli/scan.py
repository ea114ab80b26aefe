"""`herma scan`"""

import json
import os
from collections.abc import Iterator

import click
import msgspec

from herma.cli.app import ERROR_EXIT
from herma.config.loading import Config, load_config
from herma.filters.visible import one_line
from herma.guard.context import context_files, file_hash, scan_file
from herma.model import HermaError
from herma.wording import counted


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--all", "all_prose", is_flag=True, help="In folders, scan every Markdown and text file.")
@click.option("--trust", multiple=True, metavar="FILE", help="Let this reviewed file load unscanned until it changes.")
@click.pass_context
def scan(ctx: click.Context, paths: tuple[str, ...], as_json: bool, all_prose: bool, trust: tuple[str, ...]) -> None:
    """Look for prompt injection in files, or in the context files of folders.

    Exits with 0 when all is clean, 1 with findings, and 3 when something could not be read.
    """
    for path in trust:
        _trust(path, load_config(profile=ctx.obj))
    if trust and not paths:
        return
    config = load_config(profile=ctx.obj)
    scanned, errors, findings = 0, list[str](), []
    for path in dict.fromkeys(_files(paths or (".",), all_prose, errors)):
        try:
            findings += [{"file": path, **msgspec.to_builtins(found)} for found in scan_file(path, config).findings]
            scanned += 1
        except HermaError as error:
            errors.append(str(error))
    if as_json:
        click.echo(json.dumps({"scanned": scanned, "findings": findings, "errors": errors}))
    else:
        for found in findings:
            click.echo(f"{one_line(found['file'])}:{found['line']}: {found['reason']} [{found['rule']}]")
            click.echo(f"    {found['excerpt']}")
        unread = f"; {counted(len(errors), 'path')} could not be read" if errors else ""
        click.echo(f"{counted(len(findings), 'finding')} in {counted(scanned, 'file')}{unread}.")
    for message in errors:
        click.echo(f"herma: {message}", err=True)
    ctx.exit(ERROR_EXIT if errors else int(bool(findings)))


def _files(paths: tuple[str, ...], all_prose: bool, errors: list[str]) -> Iterator[str]:
    for path in paths:
        try:
            yield from context_files(path, all_prose) if os.path.isdir(path) else [path]
        except HermaError as error:
            errors.append(str(error))


def _trust(path: str, config: Config) -> None:
    from herma.config.editing import add_to_list

    digest = file_hash(path)
    add_to_list(config.profile_dir, "security.trusted_context_files", digest)
    click.echo(f"Trusted {one_line(path)} as it is now (SHA-256 {digest}).", err=True)
