"""One short question to the auxiliary model, which is the main one unless the settings name another."""

from herma.config.loading import Config
from herma.model import HermaError
from herma.models.client import Model
from herma.models.endpoints import auxiliary_endpoint
from herma.models.messages import Message, Prompt
from herma.models.stopping import Stop


def complete(config: Config, system: str, user: str, stop: Stop) -> str:
    """Both texts must be redacted already. A deadline of `stop` covers every attempt together."""
    model = Model(config, auxiliary_endpoint(config))
    completion = model.complete(Prompt(system, [Message("user", user)]), stop=stop)
    if completion.cut_short:
        raise HermaError(completion.cut_short)
    return completion.text
