"""Secrets known by their shape: the token formats that providers document, and the forms that most new ones take."""

from collections.abc import Sequence
from functools import cache, partial

from herma.filters.secrets.randomness import has_mixed_case, is_very_random, looks_random
from herma.filters.secrets.rule import LONG_RUN, Match, Rule, Span, line_before, regex
from herma.filters.secrets.values import is_stand_in

_ALNUM = "[A-Za-z0-9]"
_HEX = "[a-fA-F0-9]"
_UPPER = "[A-Z0-9]"
_URL64 = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=_-]"
_DOTTED = rf"(?:\.{_URL64}+)*"
_UUID = f"{_HEX}{{8}}-{_HEX}{{4}}-[a-fA-F0-9-]{{22,}}"

# Provider: its prefixes, and what follows them. Lengths are open-ended, since providers lengthen their tokens.
PREFIXED = {
    # Model vendors
    "OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse and others": ("sk- pk-", f"{_URL64}{{16,}}"),
    "OpenAI session": ("sess-", f"{_ALNUM}{{32,}}"),
    "Hugging Face": ("hf_ api_org_", f"{_ALNUM}{{20,}}"),
    "Groq, xAI, Perplexity, Cerebras, Replicate, Fireworks": ("gsk_ xai- pplx- csk- r8_ fw_", f"{_ALNUM}{{20,}}"),
    "NVIDIA, Together, Tavily, Jina, Pinecone": ("nvapi- tgp_v1_ tvly- jina_ pcsk_", f"{_URL64}{{20,}}"),
    "LangSmith, Weights & Biases, Browserbase": ("lsv2_ ls__ wandb_v1_ bb_live_", f"{_URL64}{{20,}}"),
    "Voyage, LlamaCloud": ("pa- llx-", f"{_URL64}{{40,}}"),
    "Firecrawl, E2B": ("fc- e2b_", f"{_HEX}{{32,}}"),
    "Amazon Bedrock": ("ABSK bedrock-api-key-", f"{_BASE64}{{60,}}"),
    # Clouds and hosting
    "AWS": ("AKIA ASIA ABIA ACCA", rf"{_UPPER}{{16}}\b"),
    "AWS session": ("IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", f"{_BASE64}{{30,}}"),
    "Google API": ("AIza", f"{_URL64}{{30,}}"),
    "Google OAuth": ("GOCSPX- ya29. ya29.c. 1//0 AQ.Ab", f"{_URL64}{{20,}}{_DOTTED}"),
    "Alibaba Cloud, Tencent Cloud": ("LTAI AKID", rf"{_ALNUM}{{16,36}}\b"),
    "Yandex Cloud": ("AQVN", rf"{_URL64}{{35,38}}\b"),
    "DigitalOcean": ("dop_v1_ doo_v1_ dor_v1_", f"{_ALNUM}{{20,}}"),
    "Cloudflare": ("cfut_ cfat_ cfk_", f"{_ALNUM}{{30,}}"),
    "Cloudflare origin CA": ("v1.0-", f"{_HEX}{{24}}-{_HEX}{{40,}}"),
    "Fly.io": ("fo1_ fm1a_ fm1r_ fm2_", f"{_BASE64}{{30,}}"),
    "Heroku, Tailscale, Pulumi": ("HRKU- tskey- pul-", f"{_URL64}{{20,}}"),
    "Netlify, Vercel, Render": ("nfp_ nfc_ nfo_ nfu_ vcp_ vck_ vci_ vca_ vcr_ rnd_", f"{_ALNUM}{{20,}}"),
    "Neon password": ("npg_", rf"{_ALNUM}{{12}}\b"),
    "Trigger.dev, Inngest": ("tr_dev_ tr_stg_ tr_prod_ tr_pat_ signkey-", f"{_URL64}{{20,}}"),
    "Login with Amazon": ("Atza| Atzr|", f"{_URL64}{{40,}}"),
    "Supabase, Neon, Aiven, Xata": ("sbp_ sb_secret_ napi_ AVNS_ xau_", f"{_URL64}{{19,}}"),
    "PlanetScale": ("pscale_tkn_ pscale_pw_ pscale_oauth_", f"{_URL64}{{20,}}{_DOTTED}"),
    "Databricks": ("dapi dose", rf"{_HEX}{{32,}}(?:-\d)?"),
    "Docker Swarm": ("SWMTKN-1- SWMKEY-1-", f"{_BASE64}{{40,}}"),
    "OpenShift": ("sha256~", f"{_URL64}{{40,}}"),
    # Forges and CI
    "GitHub": ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}"),
    "GitLab": (
        "glpat- gldt- glrt- glptt- glft- gloas- glsoat- glcbt- glimt- glagent- glffct- GR1348941",
        f"{_URL64}{{20,}}{_DOTTED}",
    ),
    "Atlassian, Bitbucket": ("ATATT ATCTT ATBB BBDC-", f"{_BASE64}{{24,}}"),
    "CircleCI, Buildkite, Sourcegraph": ("CCIPAT_ CCIPRJ_ bkua_ bkct_ sgp_", r"\w{20,}"),
    "SonarQube, Prefect": ("squ_ sqp_ sqa_ pnu_ pnb_", f"{_ALNUM}{{32,}}"),
    # Package registries
    "npm, RubyGems, Clojars, JFrog": ("npm_ rubygems_ CLOJARS_ AKCp cmVmdGtu", f"{_ALNUM}{{30,}}"),
    "PyPI, Docker Hub": ("pypi- dckr_pat_ dckr_oat_", f"{_URL64}{{24,}}"),
    "NuGet": ("oy2", r"[a-z0-9]{43}\b"),
    "crates.io": ("cio", rf"{_ALNUM}{{32}}\b"),
    # Chat and mail
    "Slack": ("xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xoxe.xoxb- xoxe.xoxp- xapp- xwfp-", f"{_URL64}{{10,}}"),
    "Slack cookie": ("xoxd-", "[A-Za-z0-9%+/=]{20,}"),
    "Matrix": ("syt_ syr_ mct_", r"\w{24,}"),
    "Meta": ("EAA", f"{_ALNUM}{{60,}}"),
    "X": ("AAAAAAAAAAAAAAAAAAAAA", f"{_ALNUM}{{10,70}}%[A-Za-z0-9%]{{30,}}"),
    "Twilio": ("SK", rf"{_HEX}{{32}}\b"),
    "SendGrid": ("SG.", rf"{_URL64}{{16,32}}\.{_URL64}{{16,}}"),
    "Mailgun": ("key-", r"[a-z0-9]{32}\b"),
    "Brevo, MailerSend": ("xkeysib- xsmtpsib- mlsn.", f"{_URL64}{{30,}}"),
    "Resend": ("re_", f"{_ALNUM}{{8}}_?{_ALNUM}{{16,}}"),
    # Payments and shops
    "Stripe, Clerk, Paystack": ("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ pk_live_ pk_test_", f"{_ALNUM}{{10,}}"),
    "Stripe and Svix webhooks": ("whsec_", f"{_BASE64}{{20,}}"),
    "Square": ("sq0atp- sq0csp- EAAA", f"{_URL64}{{22,}}"),
    "Braintree": ("access_token$production$ access_token$sandbox$", r"[a-z0-9]{16}\$[a-z0-9]{32}"),
    "Razorpay, Flutterwave": ("rzp_live_ rzp_test_ FLWSECK- FLWSECK_TEST-", f"{_URL64}{{14,}}"),
    "Plaid": ("access-production- access-development- access-sandbox-", _UUID),
    "Shopify, EasyPost": ("shpat_ shpca_ shppa_ shpss_ EZAK EZTK", f"{_ALNUM}{{30,}}"),
    "Mercado Pago": ("APP_USR-", r"\d{6,}-\d{6}-[a-f0-9]{32}-\d+"),
    "WooCommerce": ("ck_ cs_", r"[a-f0-9]{40}\b"),
    # Secret stores
    "Vault": ("hvs. hvb. hvr.", f"{_URL64}{{20,}}"),
    "Doppler": ("dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", rf"(?:[a-z0-9_-]{{1,35}}\.)?{_ALNUM}{{30,}}"),
    "1Password": ("ops_", f"{_BASE64}{{40,}}"),
    "1Password secret key": ("A3-", f"{_UPPER}{{6}}-[A-Z0-9-]{{28,}}"),
    "age": ("AGE-SECRET-KEY-", f"{_UPPER}{{40,}}"),
    # Monitoring
    "Sentry, Grafana": ("sntrys_ sntryu_ sntrya_ glc_ glsa_ eyJrIjoi", f"{_BASE64}{{30,}}"),
    "New Relic": ("NRAK- NRAA- NRII- NRIQ- NRJS- NRRA-", f"{_URL64}{{19,}}"),
    "Dynatrace": ("dt0c01. dt0s01. dt0s02. dt0s16.", rf"{_ALNUM}{{8,24}}\.{_ALNUM}{{40,}}"),
    "PostHog, Honeycomb, Datadog": ("phx_ phs_ hcaik_ hcxik_ ddapp_ ddpat_", r"\w{30,}"),
    "Axiom, LaunchDarkly, WakaTime, Amazon MWS": ("xaat- xapt- api- sdk- waka_ amzn.mws.", _UUID),
    # Workplace tools
    "Linear, Notion, Contentful, Figma": ("lin_api_ lin_oauth_ ntn_ CFPAT- figd_", f"{_URL64}{{30,}}"),
    "Postman, Typeform, Apify, ReadMe": ("PMAK- tfp_ apify_api_ rdme_", f"{_URL64}{{30,}}"),
    "HubSpot": ("pat-na1- pat-na2- pat-eu1-", _UUID),
    "Dropbox": ("sl. sl.u.", f"{_URL64}{{100,}}"),
    "Mapbox": ("sk.eyJ pk.eyJ tk.eyJ", f"{_URL64}{{20,}}{_DOTTED}"),
    "Adafruit, Lichess, Brave Search": ("aio_ lip_ BSA", f"{_URL64}{{20,}}"),
    "Salesforce": ("00D", rf"{_ALNUM}{{12,15}}![\w.]{{40,}}"),
    "Adobe": ("p8e-", f"{_URL64}{{32,}}"),
    "PASETO": ("v2.local. v2.public. v3.local. v4.local. v4.public.", f"{_URL64}{{40,}}"),
}

# Provider: the start of its token, a mark that ends that part, and what follows the mark.
MARKED = {
    "Terraform Cloud": (f"{_ALNUM}{{14}}", ".atlasv1.", f"{_BASE64}{{40,}}"),
    "Microsoft Entra": (r"[\w~.-]{3}\d", "Q~", r"[\w~.-]{30,}"),
    "Azure": (f"{_ALNUM}{{52}}", "JQQJ99", f"{_ALNUM}{{20,}}"),
    "Mailchimp": (f"{_HEX}{{32}}", "-us", r"\d\d?"),
    "k3s": (f"K10{_HEX}{{64}}", "::server:", r"[\w.]{16,}"),
}
# Provider: its token up to the last dot or colon, and the long run that follows.
IN_PARTS = {
    "Telegram": (r"(?:bot)?\d{8,12}:", rf"(?=[\w-]{{0,30}}[A-Z]){_URL64}{{34,36}}"),
    "Discord": (rf"[MNO]{_URL64}{{22,27}}\.{_URL64}{{6}}\.", f"{_URL64}{{27,}}"),
    "Airtable": (rf"pat{_ALNUM}{{14}}\.", f"{_HEX}{{40,}}"),
    "Asana": (r"[12]/\d{13,}(?:/\d{13,})?:", f"{_HEX}{{32}}"),
    "Bitwarden": (rf"0\.{_UUID}\.", f"{_ALNUM}{{30}}:[A-Za-z0-9+/]{{22}}=="),
}

# Services that take their key as a part of the path: the text that leads up to it.
_IN_PATHS = (
    "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/ discord.com/api/webhooks/ "
    "discordapp.com/api/webhooks/ .office.com/webhook/ .office.com/webhookb2/ hooks.zapier.com/hooks/catch/ "
    "/bot/v2/hook/ .infura.io/v3/ .infura.io/ws/v3/ .alchemy.com/v2/ .quiknode.pro/ hc-ping.com/ /with/key/ "
    "/integrations/deploy/ /build_hooks/ youtube.com/live2/"
)
# A token starts a word, or follows an escape such as `\n` or `%20`.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9][0-9A-F]))"
# Long enough for a token, and not just words in lower case or a constant's name.
_UNLIKE_A_NAME = (
    r"(?=[\w.$|~/+=%!-]{14})(?![A-Z]{0,20}+_[A-Z_]{0,60}+(?![\w-]))(?=[a-z_.-]{0,70}+[A-Z0-9+/|$]|.{0,12}[a-z]{14})"
)
_JUDGED = 400
_AS_ALTERNATIVES = str.maketrans({" ": "|", ".": r"\.", "$": r"\$", "|": r"\|"})
# These count even in the middle of a word.
_UNMISTAKABLE = ("ghp_", "xoxa-", "sk_live_", "AIza", "glpat-", "dop_v1_", "whsec_", "shpat_", "AGE-SECRET")
_LABELLED_BODY = rf"""(?x)
    (?>(?<=\\)n|(?<=%)[0-9][0-9A-F]|)                           # the end of an escape
    (?P<label> [a-z][a-z0-9]{{1,11}}[_-] (?:[A-Za-z0-9]{{1,10}}[_-]){{0,2}} )
    (?=[a-z]*[A-Z0-9]{_ALNUM}{{12}}) (?P<body> {_ALNUM}{{24,}}{_URL64}* )
"""
_SECRET_LABEL = r"(?:^|[_-])(?:sk|rk|pat|key|api|apikey|secret|token|tok|live)[_-]"
# A company's name and a short public token, as the prefixed API key libraries write them.
_WITH_SHORT_TOKEN = r"[a-z]+_(?![A-Za-z]?[a-z]+_|[A-Z\d]+_)[A-Za-z\d]{8}_"
# Objects of well-known APIs and digests, which are named like tokens.
_NOT_TOKENS = (
    r"(?:sha\d*|md5|blake\w*|h1|msg|req|resp|run|step|call|toolu|srvtoolu|chatcmpl|cmpl|thread|asst|file|org|user|proj"
    r"|evt|cs|id|tx|txn|trace|span|hash|sig|nonce|commit|chunk|test|diff)[_-]"
)


def _in_encoded_data(data: bytes, start: int, end: int) -> bool:
    """Any few letters turn up by chance in a long stretch of base64."""
    if data[start - 1] not in b"+/_-=:" and data[end : end + 1] not in (b"+", b"/"):
        return False
    before, after = line_before(data, start, 90), data[end : end + 24]
    if regex(r"(?:sha\d+[=-]|h1:)[\w+/-]*$").search(before):
        return True
    neighbours = (regex(r"[\w+/-]{23}[+/_-]").fullmatch(before[-24:]), regex(r"[+/][\w+/=]{11,}").match(after))
    return any(near and has_mixed_case(near[0]) and looks_random(near[0]) for near in neighbours)


def _is_one_mixed_word(body: bytes) -> bool:
    return body.isalnum() and len(body) >= 14 and sum(map(body.count, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ")) > len(body) / 4


def _is_real(token: bytes) -> bool:
    return looks_random(token) and not is_stand_in(token)


def _prefixed(pattern: str, data: bytes, match: Match) -> Sequence[Span]:
    # Only a token is followed to its end, however far that is.
    limit = match.start() + _JUDGED
    if not (found := regex(pattern).match(data, match.start(), limit)):
        return ()
    body = found[1]
    if not (looks_random(body) or _is_one_mixed_word(body)) or is_stand_in(body):
        return ()
    if len(found[0]) - len(body) < 5 and _in_encoded_data(data, *found.span()):
        return ()
    if found.end() > limit - 2:
        found = regex(pattern).match(data, match.start()) or found
    return (found.span(),)


def _marked(head_pattern: str, data: bytes, match: Match) -> Sequence[Span]:
    """A token whose start stands before the match."""
    head = regex(head_pattern).search(data, max(match.start() - 80, 0), match.start())
    return ((head.start(), match.end()),) if head and _is_real(data[head.start() : match.end()]) else ()


def _last_part(data: bytes, match: Match) -> Sequence[Span]:
    for head, tail in IN_PARTS.values():
        if (rest := regex(tail).match(data, match.start())) and (found := _marked(rf"{_START}{head}\Z", data, rest)):
            return found
    return ()


def _random_group(data: bytes, match: Match) -> Sequence[Span]:
    return (match.span(1),) if _is_real(match[1]) else ()


def _web_token(data: bytes, match: Match) -> Sequence[Span]:
    return (match.span(),) if match[0].count(b".") >= 2 else ()


def _unlisted(data: bytes, match: Match) -> Sequence[Span]:
    """A short label and a long random body, from a provider that is not in the table."""
    label, body, span = match["label"], match["body"], (match.start("label"), match.end())
    if regex(_SECRET_LABEL).search(label) or regex(_WITH_SHORT_TOKEN).fullmatch(label):
        is_token = len(body) >= 32 or has_mixed_case(body)
    else:
        is_token = len(body) >= 32 and is_very_random(body) and not regex(_NOT_TOKENS).match(label)
    if not is_token or not looks_random(body[:32]) or is_stand_in(match[0]) or _in_encoded_data(data, *span):
        return ()
    return () if regex(r"\.[a-z]{2,5}\b").match(data, match.end()) else (span,)


@cache
def rules() -> list[Rule]:
    found = [
        Rule([mark], f".{{{len(mark)}}}{tail}", partial(_marked, rf"{_START}{head}\Z"), overlaps=True)
        for head, mark, tail in MARKED.values()
    ]
    for prefixes, body in PREFIXED.values():
        pattern = _UNLIKE_A_NAME if prefixes.startswith(_UNMISTAKABLE) else _START + _UNLIKE_A_NAME
        spellings = prefixes.translate(_AS_ALTERNATIVES)
        found.append(Rule(prefixes.split(), pattern, partial(_prefixed, f"(?:{spellings})({body})")))
    in_path = rf"(?:{_IN_PATHS.translate(_AS_ALTERNATIVES)})([\w/@-]{{12,}})"
    secret_after_id = rf"AKIA{_UPPER}{{16}}[\s,:;|\x22']{{1,6}}(?:[\dTZ:+-]{{20,25}}\s)?([A-Za-z0-9+/]{{40}})(?![\w+/])"
    token_after_sid = rf"AC{_HEX}{{32}}[ ,:\x22']{{1,6}}({_HEX}{{32}})\b"
    return [
        *found,
        Rule(_IN_PATHS.split(), in_path, _random_group),
        Rule(["AKIA"], secret_after_id, _random_group, overlaps=True),
        Rule(['"AC', "'AC", " AC"], f".{token_after_sid}", _random_group),
        Rule(["eyJ"], rf"eyJ{_URL64}{{8,}}(?:\.\.?[A-Za-z0-9_=-]+)*", _web_token),
        Rule([LONG_RUN], r"(?<=[\w-][.:])", _last_part),
        Rule([LONG_RUN], _LABELLED_BODY, _unlisted),
    ]
