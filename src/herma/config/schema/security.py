from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class Blocklist(Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the list applies.")] = True
    domains: Annotated[tuple[str, ...], Meta(description="Names, globs or URLs; subdomains are covered.")] = ()
    shared_files: Annotated[tuple[str, ...], Meta(description="Files with one entry a line.")] = ()


class Guardrails(Section, frozen=True):
    input: Annotated[tuple[str, ...], Meta(description="Regular expressions that block a prompt.")] = ()
    output: Annotated[tuple[str, ...], Meta(description="Regular expressions that block a reply.")] = ()


class Security(Section, frozen=True):
    redact_secrets: Annotated[bool, Meta(description="Mask secrets in output, errors and the audit trail.")] = True
    allow_private_urls: Annotated[bool, Meta(description="Open the LAN and loopback, but never metadata.")] = False
    allowed_private_networks: Annotated[
        tuple[str, ...], Meta(description="Private hosts, host:port pairs or ranges to open.")
    ] = ()
    fake_ip_ranges: Annotated[
        tuple[str, ...], Meta(description="Ranges that a local proxy's resolver hands out for public names.")
    ] = ()
    website_blocklist: Annotated[
        Blocklist | tuple[str, ...], Meta(description="Sites that are refused: a list of domains, or a mapping.")
    ] = ()
    trusted_context_files: Annotated[
        tuple[str, ...], Meta(description="SHA-256 hashes of reviewed context files, which load unscanned.")
    ] = ()
    guardrails: Guardrails = Guardrails()
    tirith_enabled: Annotated[bool, Meta(description="Add the findings of a `tirith` program, if present.")] = True
    tirith_path: Annotated[str, Meta(description="Its name on PATH, or its path.")] = "tirith"
    tirith_timeout: Annotated[float, Meta(gt=0, description="Seconds that it may take.")] = 5
    tirith_fail_open: Annotated[bool, Meta(description="Carry on when it fails, instead of asking.")] = False


class Privacy(Section, frozen=True):
    redact_pii: Annotated[bool, Meta(description="Hash user ids; remove phone numbers and e-mail addresses.")] = False
