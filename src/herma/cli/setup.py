"""`herma setup`."""

from collections.abc import Callable, Mapping

import click
from msgspec.structs import replace

from herma.cli.auth import read_key
from herma.config.editing import set_setting, unset_setting
from herma.config.keys import get_setting, with_setting
from herma.config.loading import Config, load_config
from herma.config.postures import POSTURES
from herma.model import HermaError
from herma.models.endpoints import PROVIDERS, main_endpoint, normal_url, provider_of
from herma.models.keys import KeyPool, clean_key


@click.command()
@click.pass_obj
def setup(profile: str | None) -> None:
    """Choose a model provider, store its key and pick a security posture."""
    walk_through(load_config(".", profile))
    click.echo("`herma` opens the chat.")


def walk_through(config: Config) -> None:
    """Nothing is written until every question has been answered."""
    model = _ask_for_model(config)
    settings = config.settings
    for name, value in model.items():
        settings = with_setting(settings, name, value)
    endpoint = main_endpoint(replace(config, settings=settings))
    pool = KeyPool(config.profile_dir)
    fallbacks = (
        ["the stored keys"] if pool.stored(endpoint.base_url) else [*filter(config.variable, endpoint.variables)]
    )
    key = _ask_for_key(f"API key (not shown; Enter for {fallbacks[0] if fallbacks else 'none'})")
    posture = _ask_for_posture(config)

    # The posture comes first, so that a failure cannot leave a working model with half of one.
    if posture in POSTURES:
        _take_posture(config, posture)
    if key:
        pool.add(endpoint.base_url, key)
    for name, value in model.items():
        if value:
            set_setting(config, name, value)
        elif name in config.origins:
            unset_setting(config, name)
    click.echo(f"\nSaved in {config.profile_dir}.")


def _ask_for_model(config: Config) -> dict[str, str]:
    current = config.settings.model
    choices = {name: provider.base_url for name, provider in PROVIDERS.items()}
    choices["custom"] = "any other OpenAI-compatible endpoint"
    is_same = current.base_url or current.provider != "custom"
    known = current.provider if current.provider != "custom" else provider_of(current.base_url)
    provider = _choose("Provider", choices, known if is_same else "openai")
    # A provider's usual address is not written down, or a later change of provider would send its key there.
    url = current.base_url if provider == known and provider_of(current.base_url) != provider else ""
    if provider == "custom":
        check = _asking_again(lambda text: normal_url(text, "The endpoint"))
        url = click.prompt("Endpoint", current.base_url if known == "custom" and is_same else None, value_proc=check)
    name = ""
    while not name:
        name = click.prompt("Model", current.default if provider == known and current.default else None).strip()
    return {"model.provider": provider, "model.base_url": url, "model.default": name}


def _ask_for_key(question: str) -> str:
    while key := read_key(question):
        try:
            return clean_key(key, "The key")
        except HermaError as error:
            click.echo(f"Error: {error}", err=True)
    return ""


def _ask_for_posture(config: Config) -> str:
    choices = {name: posture.summary for name, posture in POSTURES.items()}
    if any(name in config.origins for posture in POSTURES.values() for name in posture.settings):
        choices = {"keep": "Leave the security settings as they are.", **choices}
    click.echo()
    return _choose("Posture", choices, next(iter(choices)))


def _take_posture(config: Config, chosen: str) -> None:
    """What another posture set is taken out again, unless the user has changed it since."""
    wanted = POSTURES[chosen].settings
    for name, value in wanted.items():
        set_setting(config, name, value)
    for name, value in {name: value for each in POSTURES.values() for name, value in each.settings.items()}.items():
        if name not in wanted and get_setting(config.settings, name) == value:
            unset_setting(config, name)


def _choose(question: str, choices: Mapping[str, str], default: str) -> str:
    numbered = {str(number): name for number, name in enumerate(choices, 1)}
    for number, name in numbered.items():
        click.echo(f"  {number}  {name:11} {click.style(choices[name], dim=True)}")

    def choice(text: str) -> str:
        if (name := numbered.get(text.strip(), text.strip().lower())) not in choices:
            raise click.BadParameter(f"Give a number or one of {', '.join(choices)}.")
        return name

    chosen: str = click.prompt(question, default, value_proc=choice)
    return chosen


def _asking_again(check: Callable[[str], str]) -> Callable[[str], str]:
    def checked(text: str) -> str:
        try:
            return check(text)
        except HermaError as error:
            raise click.BadParameter(str(error)) from None

    return checked
