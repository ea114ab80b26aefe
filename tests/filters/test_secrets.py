import base64
import json
import random
import re
import textwrap

import pytest

from benchmarks.redaction_samples import by_setting, by_shape, fill, is_gone, private_key, spellings
from herma.filters.secrets import finder
from herma.filters.secrets.placeholder import find_placeholder
from herma.filters.secrets.redactor import Redactor

ORDINARY = """\
needsApiKey: provider.isRemote,
curl -H "Authorization: Bearer $SERVICE_TOKEN" "$BASE/items"
max_tokens: 4096
sudo mkdir -p $javaUsrLib
find / -perm -u+rw,g+r,o+r
date -u +%Y-%m-%dT%H:%M:%SZ
export PGPASSWORD=$(pwgen 20 1)
pass=$(LC_CTYPE=C tr -cd a-z)
mutation ($password: String! $email: String!)
systemd-cryptenroll --password path/to/luks2_device
_TOKEN: Final[str] = rf"[{_TCHAR}]+"
podman run --userns=auto:size=65536 image
guest-0:*:20119552:65534:guest-0:/:/usr/sbin/nologin
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
9fceb02d0ae598e95dc970b74767f19372d61af8 Fix the token parser
api_key = os.environ["OPENAI_API_KEY"]
token = b64encode(userpass).decode()
password = auth[1]
const token = await getAccessTokenV2(user);
private_key: ed25519.Ed25519PrivateKey,
password: string;
CO_E_FAILEDTOOPENTHREADTOKEN: Final = -2147417819
const PASS8 = 0x08000000;
gpg --recv-keys 5BE8A3F6C8A5C01D106C0AD820B1A390B168D356
"password": "Enter your password",
API_KEY=your-api-key-here
API_KEY=${API_KEY}
DB_PASSWORD=$(cat /run/secrets/db)
DB_PASSWORD_FILE=/run/secrets/db_password
POSTGRES_PASSWORD=postgres
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_db_password }}"
headers = {"Authorization": f"Bearer {token}"}
postgres://user:password@localhost:5432/app
postgres://app:${DB_PASSWORD}@db/app
http://localhost:8080/users/sam@example.com
git@github.com:someone/project.git
PWD=/home/sam/project
docker run -u 1000:1000 -p 8080:80 image
pip install scikit-learn sk-video-tools-for-everyone
"integrity": "sha512-lJ0YQn0rVz7Yc3qNq1Zk9m2Vb8Xw4Tt6Rr5Ee3Ww1Qq0Pp9Oo8Ii7Uu6Yy5Tt4Rr3Ee2Ww1Qq0Aa9Ss8Dd7Ff6Gg==",
"js-tokens": "^3.0.0 || ^4.0.0",
auth/token.py,sha256=qaN-fw_htIgKUVXoAuAEVgKxQu3tZ9qE2eiKkWIS7LA,160
key: linux-node-9fceb02d0ae598e95dc970b74767f19372d61af8
password_hash = "5f4dcc3b5aa765d61d8327deb882cf99"
"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"
eos_token = "<|endoftext|>"
id: 3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9c21
if key.startswith("-----BEGIN PRIVATE KEY-----"):
    return parse(key)
Secrets are shown as [REDACTED] in logs.
"ClientToken": "3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9c21",
"S3Key": "867139942017-Entities-9fceb02d0ae598e95dc970b74767f193/"
"activeSessionId": "st-a1b2c3d4e5f6g",
password: hashedPassword,
echo "$TOKEN" | docker login --password-stdin
kind: ConfigMap
data:
  strategy: RollingUpdate
  revision: 9fceb02d0ae598e95dc970b74767f19372d61af8
variable "region" {
  default = "eu-central-1"
}
Merge token refresh (9fceb02d0ae598e95dc970b74767f19372d61af8)
Cache restored from key: Linux-npm-9fceb02d0ae598e95dc970b74767f19372d61af8
Failed password for invalid user admin2024 from 10.0.0.1
github.com/golang-jwt/jwt v0.0.0-20170104182250-a601269ab70c/go.mod
KEY = d480429666d48b400633921c5407d1d1
class S3ExpressAuth(S3SigV4Auth):
ps("SecretKeyFactory", "PBEWithMD5AndTripleDES",
let key = SessionKey::new(256);
let psk: SessionKey = vec![0u8; length];
if password != password2:
const PREV_TOKEN = /^[)>]$/u;
image_token = "<|unused_200054|>"
Sec-WebSocket-Key: x3JJHMbDL1EzLkh9GBhXDw==
user: { name: 'john', password: 'secret123' },
engine = create_engine("postgresql://scott:tiger@localhost/test")
mkdir -p build/Release2024
mysql -u root -p inventory2024x
"""


@pytest.fixture(params=["cue by cue", "automaton"])
def make(request, monkeypatch):
    """Cues are found in one way in a process's first texts, and in another after that."""
    monkeypatch.setattr(finder, "AUTOMATON_PAYS_AFTER", 0 if request.param == "automaton" else 10**12)
    return lambda *known: Redactor(b"key", known)


@pytest.mark.parametrize("samples", [by_shape, by_setting])
def test_synthetic_secrets_are_removed(make, samples):
    redact = make().redact
    cases = list(samples(random.Random(1)))
    missed = [text for text, secret in cases if not is_gone(secret, redact(text))]
    assert len(missed) <= len(cases) // 200, missed


def test_how_cues_are_found_makes_no_difference(monkeypatch):
    chance = random.Random(2)
    text = "\n".join(text for samples in (by_shape, by_setting) for text, _ in samples(chance)) + ORDINARY
    outputs = []
    for size in (1, 10**12):
        monkeypatch.setattr(finder, "_BLOCK", size)
        monkeypatch.setattr(finder, "AUTOMATON_PAYS_AFTER", size)
        outputs.append(Redactor(b"key").redact(text).splitlines())
    assert outputs[0] == outputs[1]


def test_ordinary_text_is_untouched(make):
    assert make().redact(ORDINARY).splitlines() == ORDINARY.splitlines()


@pytest.mark.parametrize(
    "template",
    [
        "export BILLING_API_KEY={}",
        "app.db.password={}",
        "origin https://sam:{}@git.example.com/a/b.git (fetch)",
        "GET /cb?code=1&access_token={} HTTP/1.1",
        '{{"token":"{}","n":1}}',
        "Server=db;Password={};Encrypt=true",
        "connect(password={})",
        "A=1\0SERVICE_TOKEN={}\0B=2",
    ],
)
def test_only_the_value_goes(make, template):
    output = make().redact(template.format(fill("<a24>", random.Random(3))))
    assert output == template.format(find_placeholder(output))


@pytest.mark.parametrize(
    "text", ["DB_PASSWORD=swordfish", "password: correct-horse-battery", "passwd = 'hunter2'", "PIN_PASSWORD=90417733"]
)
def test_passwords_that_people_choose(make, text):
    assert find_placeholder(make().redact(text))


@pytest.mark.parametrize(
    "template",
    [
        "A temporary password is generated for root@localhost: [<a5>#7<a5>]",
        "Invalid API key provided: [<a32>]",
        "Your new personal access token\n[<a40>]",
        "const token = process.env.TOKEN || '[<a32>]';",
        'DriverManager.getConnection(url, "root", "[Dragon#57]");',
        "BASIC_AUTH=sam:[Dragon#57]",
        "api_keys:\n  - [<a32>]\n  - [<a32>]\nport: 8080",
        "secrets:\n  mail: [<h32>]\n  commit: 9fceb02d0ae598e95dc970b74767f19372d61af8",
        '~ password = "[<a16>]" -> "[<a16>]"',
        "DB_PASSWORD=[<a16>]\nBUILD_2024=release2024",
        "COHERE=[<a40>]",
        '{"kty":"EC","d":"[<u43>]","x":"B_IYpimSvz2N0GFW0efyVZP0J5Ywq3SUV3eVpQgBTwK"}',
        "dsn=postgres%3A%2F%2Fapp%3A[<a16>]%40db",
    ],
)
def test_what_is_bracketed_goes_and_the_rest_stays(make, template):
    marked = fill(template, random.Random(13))
    output = make().redact(re.sub(r"[\[\]]", "", marked))
    assert re.sub(r"\[.*?\]", "[]", output) == re.sub(r"\[.*?\]", "[]", marked)


@pytest.mark.parametrize("template", ["ghp_<a36>", "DB_PASSWORD=<a16>", "postgres://app:<a16>@db/app"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_an_unknown_secret_in_base64(make, template, encode):
    plain = b"Nothing to see on this first line, or on the next.\n"
    secret = encode(plain + fill(template, random.Random(14)).encode() + b"\n").decode()
    assert is_gone(secret[-26:-6], make().redact(f"data: {secret}"))
    assert make().redact(encode(plain * 3).decode()) == encode(plain * 3).decode()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_saved_as_utf16_is_masked_when_printed(make, encoding):
    value = fill("<a24>", random.Random(15))
    output = make().redact(f"API_KEY={value}\r\nDEBUG=1\r\n".encode(encoding).decode()).replace("\0", "")
    assert output == f"API_KEY={find_placeholder(output)}\r\nDEBUG=1\r\n"


@pytest.mark.parametrize("template", ["<w8>", "<m8>", "<a8>", "<w10>", "<m12>"])
def test_short_random_passwords(make, template):
    chance, redact = random.Random(10), make().redact
    assert sum(bool(find_placeholder(redact(f'password = "{fill(template, chance)}"'))) for _ in range(200)) >= 180


def test_a_kubernetes_secret_with_its_kind_last(make):
    value = base64.b64encode(fill("<a12>", random.Random(11)).encode()).decode()
    template = "data:\n  db: {}\nkind: Secret\n"
    output = make().redact(template.format(value))
    assert output == template.format(find_placeholder(output))


def test_the_secret_beside_an_aws_key_id(make):
    line = fill("AKIA<U16>,<b40>", random.Random(12))
    assert is_gone(line, make().redact(line))


@pytest.mark.parametrize(
    "template", ["<a8>9", "<p20>", "<h32>", "<b40>", 'wind <a6>/ü&"<a6>', "<a4500>", "é-ü.<a2>$ж%"]
)
def test_known_values_go_in_every_encoding(make, template):
    value = fill(template, random.Random(4))
    for text, form in spellings(value):
        assert is_gone(form, make(value).redact(text)), text[:80]
    assert make().redact(f"saw {value} here") == f"saw {value} here"


@pytest.mark.parametrize("offset", range(20, 60, 3))
def test_a_known_value_split_by_base64_line_wrapping(make, offset):
    value = fill("<a30>", random.Random(5))
    wrapped = base64.encodebytes(b"Some text. " * 6 + b"x" * offset + value.encode() + b"\n" * 60).decode()
    inner = wrapped.replace("\n", "")[(68 + offset) * 4 // 3 :][:34]
    output = make(value).redact(wrapped)
    assert not any(inner[start : start + 5] in output for start in range(30))
    assert make().redact(wrapped) == wrapped


def test_short_values_and_plain_words_are_not_hidden(make):
    text = "postgres runs in development on 5432, abc123"
    assert make("postgres", "development", "5432", "abc123", "").redact(text) == text


def test_values_can_be_added_later(make):
    redactor, value = make(), fill("<a20>", random.Random(6))
    assert redactor.redact(value) == value
    redactor.add(value)
    assert is_gone(value, redactor.redact(value))


def test_colour_codes_do_not_hide_a_token_and_survive(make):
    token = fill("ghp_<a36>", random.Random(7))
    output = make().redact(f"\x1b[31m{token[:2]}\x1b[0m{token[2:]}!")
    assert output == f"\x1b[31m{find_placeholder(output)}\x1b[0m!"


@pytest.mark.parametrize(
    "show",
    [
        lambda key: key,
        lambda key: key.replace("\n", "\r\n"),
        lambda key: key[:500] + "\nthe next command's output\n",
        lambda key: "".join(key.splitlines(keepends=True)[-6:]),
        lambda key: json.dumps(json.dumps({"private_key": key})),
        lambda key: textwrap.indent(key, "+"),
        lambda key: "".join(f"{n:6}\t{line}\n" for n, line in enumerate(key.splitlines())),
        lambda key: "".join(f'  "{line}\\n" +\n' for line in key.splitlines()),
        lambda key: key.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
        lambda key: base64.b64encode(key.encode()).decode(),
    ],
)
def test_private_keys_however_they_are_shown(make, show):
    key = private_key(random.Random(8))
    text = show(key)
    output = make().redact(text)
    assert all(is_gone(line, output) for line in key.splitlines()[1:-1])
    assert find_placeholder(output) and output.count("\n") == text.count("\n")
    assert ("next command's output" in output) == ("next command's output" in text)


def test_certificates_are_untouched(make):
    certificate = private_key(random.Random(9)).replace("RSA PRIVATE KEY", "CERTIFICATE")
    assert make().redact(certificate) == certificate


def test_placeholders_depend_on_the_value_and_the_key():
    first, second = (f"API_KEY={fill('<a24>', random.Random(seed))}" for seed in (1, 2))
    assert Redactor(b"a").redact(first) == Redactor(b"a").redact(first)
    assert len({Redactor(key).redact(text) for key in (b"a", b"b") for text in (first, second)}) == 4


def test_finding_placeholders():
    placeholder = Redactor(b"a").redact(fill("ghp_<a36>", random.Random(1)))
    assert find_placeholder(f"echo {placeholder} > .env") == placeholder
    assert find_placeholder(f"echo \\{placeholder[:-1]}\\] > .env")
    assert find_placeholder("sed s/x/[REDACTED]/ [REDACTED: see above]") is None


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("export BILLING_API_KEY=", "1VW" + "AES" + "WDHPPSPQH6HY2O"),
        ("client_secret = ", "6" + "RSA" + "W8ZVCA3CBDAG"),
        ("DB_PASSWORD=", "jOlivNdc" + "PInlkieX"),
        ("DB_PASSWORD=", "x7(Gh]2" + ";Lq,9zP"),
        ("password: ", "Z(6-(T8=" + "9#H@^45{"),
    ],
)
def test_a_random_value_that_resembles_a_name_or_code_by_chance_is_removed(make, setting, value):
    redact = make().redact
    assert is_gone(value, redact(setting + value))
    for text in ("TOKEN_CIPHER=PBEWithMD5AndDES", "password: e.A[0](t,n)", "password: ^(?=.*[A-Z])[^@#]{8,}$"):
        assert redact(text) == text
