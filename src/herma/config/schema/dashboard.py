from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class BasicAuth(Section, frozen=True):
    username: Annotated[str, Meta(description="The name to log in with.")] = ""
    password: Annotated[str, Meta(description="Its password. Prefer the hash.")] = ""
    password_hash: Annotated[str, Meta(description="As `herma dashboard password` writes it.")] = ""
    secret: Annotated[str, Meta(description="Accepted and unused: log-ins are kept in memory, not signed.")] = ""
    session_ttl_seconds: Annotated[int, Meta(ge=0, description="How long any log-in lasts. 0 means 12 hours.")] = 0


class Oidc(Section, frozen=True):
    issuer: Annotated[str, Meta(description="The OpenID Connect provider's URL.")] = ""
    client_id: Annotated[str, Meta(description="The dashboard's id at the provider.")] = ""
    client_secret: Annotated[str, Meta(description="Its secret, unless it is a public client.")] = ""
    scopes: Annotated[str, Meta(description="What to ask for. With an issuer, `openid email` by default.")] = ""
    allowed_users: Annotated[
        tuple[str, ...], Meta(description="Verified e-mail addresses and subject ids that may log in.")
    ] = ()
    authorize_url: Annotated[str, Meta(description="For plain OAuth 2, in place of an issuer.")] = ""
    token_url: Annotated[str, Meta(description="The same.")] = ""
    userinfo_url: Annotated[str, Meta(description="The same. It must answer with a `sub` or an `id`.")] = ""


class Dashboard(Section, frozen=True):
    public_url: Annotated[str, Meta(description="Where browsers reach it, if that is by a name or a proxy.")] = ""
    basic_auth: BasicAuth = BasicAuth()
    oidc: Oidc = Oidc()
