"""Synthetic secrets, made at run time so that nothing shaped like a live key is ever stored."""

import base64
import json
import random
import re
import string
import textwrap
import uuid
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "w": string.ascii_lowercase,
    "m": string.ascii_letters,
    "U": string.ascii_uppercase + string.digits,
    "d": string.digits,
    "p": string.ascii_letters + string.digits + "!@#$%^&*-_+",
}
# `<a36>` is 36 characters of alphabet `a`.
FORMATS = """
sk-<a48> sk-proj-<u120> sk-ant-api03-<u93>AA sk-or-v1-<h64> sk-<h32> pk-lf-<g> pk-<a32> hf_<m34> gsk_<a52> xai-<a80>
pplx-<a48> r8_<a37> nvapi-<u64> tvly-dev-<a32> fc-<h32> lsv2_pt_<h32>_<h10> pcsk_<a6>_<a63> csk-<l48> fw_<a24> sk_<h48>
AKIA<U16> ASIA<U16> AIza<u35> GOCSPX-<u28> ya29.<u120> 1//0<u60> LTAI<a20> dop_v1_<h64> fo1_<u43> HRKU-<g> nfp_<a36>
tskey-auth-<a12>-<a32> sbp_<h40> sb_secret_<u31> pscale_tkn_<u43> dapi<h32> <a3>8Q~<u34> <a14>.atlasv1.<a67> pul-<h40>
ghp_<a36> gho_<a36> ghs_<a36> github_pat_<a22>_<a59> glpat-<u20> glrt-<u20> ATATT3<u180> CCIPAT_<a22>_<h40> bkua_<h40>
npm_<a36> pypi-AgEIcHlwaS5vcmc<u70> rubygems_<h48> dckr_pat_<u27> oy2<l43> cio<a32> AKCp8<a68> squ_<h40>
xoxb-<d12>-<d13>-<a24> xoxp-<d12>-<d12>-<d13>-<h32> xapp-1-A<U10>-<d13>-<h64> <d10>:AA<u33> M<a25>.G<u5>.<u38>
https://hooks.slack.com/services/T<U8>/B<U10>/<a24> https://discord.com/api/webhooks/<d18>/<u68> syt_<a8>_<m20>_<a6>
SK<h32> SG.<u22>.<u43> key-<h32> <h32>-us14 xkeysib-<h64>-<a16> re_<a8>_<a24> EAA<a120>
sk_live_<a24> rk_test_<a99> whsec_<a32> sq0atp-<u22> sq0csp-<u43> shpat_<h32> rzp_live_<a14> access-production-<g>
hvs.<u90> dp.pt.<a43> dp.st.dev.<a43> ops_eyJ<a200> AGE-SECRET-KEY-1<U58> sntrys_<b120> sntryu_<h64> glsa_<a32>_<h8>
glc_<b90> NRAK-<U27> dt0c01.<U24>.<U64> phx_<a43> lin_api_<a40> ntn_<d11><a35> secret_<a43> figd_<u40> PMAK-<h24>-<h34>
pat<a14>.<h64> pat-na1-<g> sl.<u135> CFPAT-<u43> eyJhbGciOiJIUzI1NiJ9.eyJ<u60>.<u43> acme_<a40> zap_live_<a28>
npg_<a12> tr_prod_<a20> signkey-prod-<h64> Atzr|<u200> waka_<g> APP_USR-<d16>-<d6>-<h32>-<d9> cs_<h40> aio_<a28>
2/<d16>/<d16>:<h32> 0.<g>.<a30>:<b22>==
""".split()
SURROUNDINGS = ("{}", "using {} now", 'x = "{}"', "error: rejected ({}).", '["a\\n{}"]', "/v1?q=a%20{}&b", "12:\t{}")
VALUES = ("<a32>", "<a20>", "<h32>", "<h40>", "<u43>", "<b42>==", "<g>", "<l24>", "<U20>", "<m24>", "<w24>")
PASSWORDS = ("<a12>", "<a16>", "<p16>", "<p24>", "<h32>", "<l16>", "<u22>", "Winter<d4>!")
SETTINGS = (
    "export BILLING_API_KEY={}",
    "STRIPE_SECRET='{}'",
    'SERVICE_TOKEN="{}"  # rotated monthly',
    "MAPS_KEY={}",
    "GITHUB_TOKEN_CI={}",
    "      - JWT_SECRET={}",
    "aws_secret_access_key = {}",
    "  client_secret: {}",
    "secret_key_base: {}",
    '  "accessToken": "{}",',
    '{{"id":1,"api_key":"{}","n":2}}',
    '"{{\\"refresh_token\\":\\"{}\\"}}"',
    "{{'auth_token': '{}'}}",
    "const apiKey = '{}';",
    'api_key: str = "{}"',
    'token := "{}"',
    "'secret' => '{}',",
    'os.environ["SERVICE_KEY"] = "{}"',
    'os.getenv("API_TOKEN", "{}")',
    "API_KEY=${{API_KEY:-{}}}",
    "ENV SENTRY_TOKEN {}",
    "tool --api-key {} --verbose",
    "tool --token={} run",
    '<add key="ApiKey" value="{}" />',
    "<clientSecret>{}</clientSecret>",
    '{{"name": "API_TOKEN", "value": "{}"}}',
    "        - name: API_TOKEN\n          value: {}",
    "api_token: >-\n  {}",
    "//registry.example.org/:_authToken={}",
    "AccountName=shop;AccountKey={};EndpointSuffix=core.windows.net",
    "GET /cb?code=1&access_token={} HTTP/1.1",
    "https://maps.example.com/v1?key={}&q=1",
    "https://files.example.com/a?sv=2024&sig={}",
    "grant_type=x&client_secret={}&scope=read",
    "Authorization: Bearer {}",
    "> authorization: Basic {}",
    'curl -H "Authorization: token {}" https://example.com',
    "curl -H 'X-Api-Key: {}' https://example.com",
    "PRIVATE-TOKEN: {}",
    "Cookie: theme=dark; sid={}; lang=en",
    "Set-Cookie: session={}; Path=/; HttpOnly",
    'level=info msg="signed in" token={} user=sam',
    "Your API key is {}",
    "<key>APIToken</key>\n<string>{}</string>",
    "kind: Secret\nstringData:\n  user: sam\n  db: {}",
    "setx API_KEY {}",
    'new ApiKeyCredential("{}")',
    "gh secret set DEPLOY --body {}",
    'let secret = String::from("{}");',
    'static const char api_key[] = "{}";',
    'token <- "{}"',
    '<meta name="upload-token" content="{}">',
    '"api_token": {{\n  "sensitive": true,\n  "value": "{}"',
    "<name>fs.secret.key</name>\n<value>{}</value>",
    " id | api_token\n----+----------\n  1 | {}\n",
    "run --masterkey {}",
    "curl -u {}: https://example.com",
    "payload=%7B%22token%22%3A%22{}%22%7D",
)
PASSWORD_SETTINGS = (
    "DB_PASSWORD={}",
    "PGPASSWORD={} psql -h db",
    "SMTP_PASS={}",
    "app.db.password={}",
    "  password: {}",
    "password = {}",
    '"password": "{}"',
    "connect(user='sam', passwd='{}')",
    "define('DB_PASSWORD', '{}');",
    "<password>{}</password>",
    "Server=db;User Id=sa;Password={};Encrypt=true",
    "origin https://sam:{}@git.example.com/a/b.git (fetch)",
    "redis://:{}@cache:6379/0",
    "app:{}@tcp(db:3306)/shop",
    "db.example.com:5432:shop:sam:{}",
    "machine example.com login sam password {}",
    "requirepass {}",
    "mysql -u root -p{} shop",
    "curl -u sam:{} https://example.com",
    "docker login -u sam -p {} registry.example.com",
    "tool --password '{}'",
    "CREATE USER sam WITH PASSWORD '{}';",
    "CREATE USER sam IDENTIFIED BY '{}';",
    'variable "db_password" {{\n  type    = string\n  default = "{}"\n}}',
    "echo '{}' | docker login --password-stdin",
    "echo 'root:{}' | chpasswd",
    "keytool -storepass {} -list",
    "zip -P {} a.zip notes.txt",
    "htpasswd -b users sam {}",
    "lftp -u sam,{} files.example.com",
    "smbclient -U sam%{} //files/share",
    "bindpw {}",
    "Passwort: {}",
    'jwt.sign(payload, "{}")',
    "**Password:** `{}`",
    'smtp.login("sam@example.com", "{}")',
    'source.setPassword("{}");',
    'ConvertTo-SecureString "{}" -AsPlainText',
    "name,password,url\nsam,{},https://example.com\n",
    '{{"Name": "/prod/db/password", "Value": "{}"}}',
    "Command ['mysql', '-uroot', '-p{}'] failed",
    "ssh-keygen -N '{}' -f id",
    'if (password == "{}") {{',
)


def fill(template: str, chance: random.Random) -> str:
    def part(found: re.Match[str]) -> str:
        if found[1] == "g":
            return str(uuid.UUID(int=chance.getrandbits(128), version=4))
        return "".join(chance.choices(ALPHABETS[found[1]], k=int(found[2])))

    return re.sub(r"<(\w)(\d*)>", part, template)


def private_key(chance: random.Random, kind: str = "RSA ", size: int = 1190, width: int = 64) -> str:
    body = textwrap.wrap(base64.b64encode(chance.randbytes(size)).decode(), width)
    header, footer = (f"-----{word} {kind}PRIVATE KEY-----" for word in ("BEGIN", "END"))
    return "\n".join((header, *body, footer, ""))


def by_shape(chance: random.Random) -> Iterator[tuple[str, str]]:
    """Pairs of a text and the secret in it."""
    for template in FORMATS:
        for surrounding in SURROUNDINGS:
            secret = fill(template, chance)
            yield surrounding.format(secret), secret.rpartition("/services/")[2].rpartition("/webhooks/")[2]
    for kind in ("", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "):
        key = private_key(chance, kind)
        for text in (key, key[:400], json.dumps({"pem": key}), key.replace("\n", " "), textwrap.indent(key, "    ")):
            yield text, key.splitlines()[3]


def by_setting(chance: random.Random) -> Iterator[tuple[str, str]]:
    for settings, values in ((SETTINGS, VALUES), (PASSWORD_SETTINGS, PASSWORDS)):
        for setting in settings:
            for template in values:
                secret = fill(template, chance)
                yield setting.format(secret), secret


def spellings(value: str) -> Iterator[tuple[str, str]]:
    """Pairs of a text that holds a known value in some encoding, and the part of it that must go."""
    data = value.encode()
    plain = (value, quote(value), quote(value, safe=""), quote_plus(value), json.dumps(value)[1:-1], data.hex())
    for form in (*plain, f"{value[:4]}\x1b[01;31m\x1b[K{value[4:]}"):
        yield f"saw {form} here", form
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for before in (b"", b"a", b"sam:"[:2], b"sam:"):
            form = encode(before + data + b"\n").decode()
            yield f"saw {form} here", form[(len(before) + 1) * 4 // 3 + 1 : -5]


def is_gone(secret: str, output: str) -> bool:
    """No ten characters in a row are left."""
    size = min(10, len(secret))
    output = re.sub(r"\[REDACTED:\w+\]|\x1b\[[\d;]*[mK]", "", output)
    return not any(secret[start : start + size] in output for start in range(len(secret) - size + 1))
