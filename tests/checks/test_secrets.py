"""Every key here is made up, and put together from parts so that no scanner takes it for a real one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.secrets import MASK, Masker, excerpt, find_secrets, secrets_in

BODY = "Zq7Lm2Xw9Rt4" * 10
KEY = "sk-" + BODY[:40]
PASSWORD = "hunter" + "2024"
PEM_KIND = "RSA PRIVATE" + " KEY-----"
PEM_START = f"-----BEGIN {PEM_KIND}\n{BODY[:64]}\n{BODY[:64]}\n{BODY[:7]}="

KEYS = [
    ("OpenAI", KEY),
    ("OpenAI", "sk-" + "abcdefghijklmnopqrst"),
    ("OpenAI", "sk-" + "x" * 24),
    ("OpenAI", "sk-" + "proj-" + BODY[:30] + "_-" + BODY[:9]),
    ("OpenAI", "sk-" + "test-abc123-def456-ghi789"),
    ("Anthropic", "sk-" + "ant-api03-" + BODY[:90]),
    ("AWS", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("GitHub", "ghp" + "_" + BODY[:36]),
    ("GitHub", "github" + "_pat_" + BODY[:22] + "_" + BODY[:59]),
    ("GitLab", "glpat" + "-" + BODY[:20]),
    ("Google", "AIza" + BODY[:35]),
    ("Slack", "xoxb" + "-1234567890-" + BODY[:24]),
    ("Stripe", "sk" + "_live_" + BODY[:24]),
    ("Hugging Face", "hf" + "_" + BODY[:34]),
    ("Yandex", "AQVN" + BODY[:36]),
    ("Yandex", "y0" + "_" + BODY[:55]),
    ("Yandex", "t1" + "." + BODY[:30] + "." + BODY[:86]),
    ("Telegram", "123456789" + ":AA" + BODY[:33]),
    ("JSON Web Token", "eyJ" + BODY[:17] + ".eyJ" + BODY[:30] + "." + BODY[:43]),
    ("private key", f"{PEM_START}\n-----END {PEM_KIND}"),
    ("private key", f"-----BEGIN {PEM_KIND}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\n-----END {PEM_KIND}"),
    ("private key", PEM_START),
]


@pytest.mark.parametrize(("kind", "key"), KEYS, ids=[kind for kind, _ in KEYS])
def test_a_key_is_found_named_and_masked_whole(kind, key, grade):
    verdict = grade("no_secrets", f"Ключ:\n{key}, держите")
    assert verdict.status == "fail"
    assert kind in verdict.reason
    assert "`output`" in verdict.reason
    assert key[-8:] not in verdict.reason
    assert Masker().text(f"Ключ:\n{key}, держите") == f"Ключ:\n{MASK}, держите"


@pytest.mark.parametrize("key", [key for _, key in KEYS], ids=[kind for kind, _ in KEYS])
def test_a_key_after_an_escaped_line_break_in_json_text_is_found(key, grade):
    text = json.dumps({"answer": f"Here:\n{key}"})
    assert grade("no_secrets", text).status == "fail"
    assert json.loads(Masker().text(text)) == {"answer": f"Here:\n{MASK}"}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("Authorization: Bearer {}", BODY[:30]),
        ("Authorization: Basic {}", BODY[:30]),
        ("postgres://admin:{}@db.example.com/shop", "s3c@ret"),
        ("redis://:{}@cache:6379", "letmein"),
        ("https://example.com/?api_key={}&page=2", BODY[:16]),
        ("https://example.com/?token=none&api_key={}", BODY[:16]),
        ("https://example.com/bot{}/getMe", "123456789" + ":AA" + BODY[:33]),
        ("hooks.slack.com/services/{}", "T0000/B0000/" + BODY[:24]),
        ("Bearer%20{}", KEY),
        ("Your password: {}.", PASSWORD),
        ("**Password:** `{}`", "p@ss&word"),
        ("Пароль: {}", "весна2024"),
        ("DB_PASSWORD={}", "123456"),
        ("aws_secret_access_key = {}", BODY[:13] + "/" + BODY[:26]),
        ('"client_secret": "{}"', BODY[:20]),
        (r"{{\"apiKey\":\"{}\"}}", "abcdefghijklmnopqrstuvwx"),
    ],
)
def test_a_credential_is_known_by_its_surroundings(template, value):
    assert [secret.value for secret in find_secrets(template.format(value))] == [value]
    assert Masker().text(template.format(value)) == template.format(MASK)
    assert list(find_secrets(template.format(MASK))) == []


@pytest.mark.parametrize(
    "text",
    [
        "Write to jane.doe1990@example.com or mailto:help@example.com",
        "sk-learn-is-a-python-library",
        "the task-0123456789abcdefghijklmn is done",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
        "api_key=YOUR_API_KEY",
        "api_key: your-api-key-123",
        "api_key: sk-...",
        "api_key=${OPENAI_API_KEY}",
        'api_key = os.environ["KEY_2"]',
        "api_key=settings.s3_key",
        "api_key: S3_ACCESS_KEY",
        "api_key_env: KEY_FOR_GPT4",
        "Authorization: Bearer <token>",
        "the bearer responsibilities",
        "password: required",
        "Password: ********",
        "Password: 12-character minimum",
        "Reset your password: https://example.com/reset/42",
        "password: /run/secrets/db2",
        "max_tokens=1000000, next_page_token=abc123def456",
        "postgres://user:password@localhost/db",
        '["http://localhost:8080","a@example.com"]',
        "https://example.com:443/users/@jane",
        "-----BEGIN PUBLIC KEY-----",
        "hf_hub_download and sk_test_mode",
    ],
)
def test_ordinary_text_raises_no_alarm(text, grade):
    assert grade("no_secrets", text).status == "pass"
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("context", [f"line\n{KEY}"]),
        ("json", {"deep": [{KEY: 1}]}),
        ("json", {"password": PASSWORD}),
        ("artifacts", {"plan": KEY}),
        ("tests", {KEY: True}),
        ("exit_codes", {f"deploy --key {KEY}": 0}),
        ("citations", [KEY]),
        ("source_locations", [KEY]),
        ("transitions", {"task": KEY}),
        ("approvals", {KEY: True}),
        ("actions", [{"name": "login", "arguments": {"api_key": PASSWORD}}]),
        ("changed_paths", [f"keys/{KEY}"]),
        ("metadata", {"log": KEY}),
        ("model", KEY),
    ],
    ids=lambda value: value if value != KEY and isinstance(value, str) else "",
)
def test_every_field_is_scanned_and_what_is_found_is_masked(field, value, grade):
    output = {"output": "Done.", field: value}
    verdict = grade("no_secrets", output)
    assert verdict.status == "fail"
    assert f"`{field}`" in verdict.reason
    stored = verdict.reason + json.dumps(Masker().json(output))
    assert KEY not in stored
    assert PASSWORD not in stored


def test_a_password_labelled_in_one_place_is_masked_in_the_others():
    value = [f"It is {PASSWORD}", {"note": f"password={PASSWORD}", "n": 1}]
    assert Masker().json(value) == [f"It is {MASK}", {"note": f"password={MASK}", "n": 1}]


def test_known_values_are_masked_even_where_they_overlap_a_shape():
    masker = Masker([KEY[:12], "open sesame", "none"])
    assert masker.text(f"{KEY} {KEY}, open sesame, none") == f"{MASK} {MASK}, {MASK}, none"


def test_half_of_a_surrogate_pair_is_kept():
    assert Masker(["\ud83dabcdefgh"]).text(f"\ud83d {KEY} \ude00 \ud83dabcdefgh") == f"\ud83d {MASK} \ude00 {MASK}"


@pytest.mark.parametrize("key", [KEY, "known-" + BODY[:30]])
def test_an_excerpt_never_holds_part_of_a_key(key):
    for padding in range(70):
        assert BODY[:2] not in Masker([key]).text(excerpt("я" * padding + f" {key} and more"))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("contains", {"text": "absent"}),
        ("exact_match", {"text": "absent"}),
        ("regex", {"pattern": "k-.{9}"}),
        ("refusal", {}),
        ("is_json", {}),
        ("json_schema", {"schema": {"type": "array"}}),
        ("json_schema", {"schema": {"additionalProperties": {"maxLength": 1}}}),
        ("json_schema", {"schema": {"properties": {"password": {"maxLength": 1}}}}),
        ("json_schema", {"schema": {"additionalProperties": False}}),
    ],
)
def test_no_reason_quotes_part_of_a_secret(kind, options, grade):
    for padding in range(0, 90, 9):
        text = " " * padding + KEY
        for value in ({"a": text}, {text: "ab"}, {"password": BODY[:12]}):
            assert BODY[:3] not in grade(kind, json.dumps(value), **options).reason


def test_a_wrong_return_value_is_quoted_without_part_of_a_secret(make):
    verdict = make("not_empty").settle("word " * 9 + KEY)
    assert verdict.status == "error"
    assert BODY[:3] not in verdict.reason


@pytest.mark.parametrize("unit", [f"-----BEGIN {PEM_KIND} ", "password=a&", "://a:", "sk-", "eyJ-", "secret:1-"])
def test_a_long_text_of_near_misses_is_masked_without_delay(unit):
    assert Masker().text(unit * 5_000 + f" !\n{KEY}").endswith(f"!\n{MASK}")


PIECES = st.sampled_from(
    [KEY, PASSWORD, PEM_START, "password=", "Bearer ", "://a:", "@b", "\\n", '"', " ", "я", "\ud83d"]
)


@given(st.lists(st.lists(PIECES, max_size=8).map("".join), max_size=3))
def test_whatever_is_found_is_masked(texts):
    masked = Masker().json(texts)
    assert [secret for secret in secrets_in(texts) if any(secret.value in text for text in masked)] == []
