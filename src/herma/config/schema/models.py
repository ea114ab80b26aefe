from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section

ProviderName = Literal["custom", "openai", "openrouter", "anthropic", "ollama"]


class Auxiliary(Section, frozen=True):
    provider: Annotated[ProviderName, Meta(description="As model.provider, for the smart reviewer.")] = "custom"
    base_url: Annotated[str, Meta(description="Its endpoint, if that is not the main one.")] = ""
    default: Annotated[str, Meta(description="Its model, if that is not the main one.")] = ""
    timeout: Annotated[float, Meta(gt=0, description="Seconds that a review may take in all.")] = 15


class Model(Section, frozen=True):
    provider: Annotated[
        ProviderName, Meta(description="Gives the default endpoint. All but anthropic speak OpenAI's protocol.")
    ] = "custom"
    base_url: Annotated[str, Meta(description="The endpoint, such as http://localhost:8080/v1.")] = ""
    default: Annotated[str, Meta(description="The model's name.")] = ""
    context_length: Annotated[int, Meta(ge=1024, description="Tokens that a conversation is trimmed to.")] = 128_000
    max_tokens: Annotated[int, Meta(ge=0, description="The longest answer. 0 leaves it to the provider.")] = 0
    timeout: Annotated[float, Meta(gt=0, description="Seconds that the endpoint may stay silent.")] = 300
    auxiliary: Auxiliary = Auxiliary()
