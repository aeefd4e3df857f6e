import pytest

from loopd.text import redact, secret_values
from tests.support.agents import need_sandbox

REAL = "k3Jx9-Qm27vTz"


@pytest.mark.parametrize("word", ["postgres", "Password", "CHANGEME", "administrator"])
def test_a_stock_word_is_masked_only_where_it_stands_as_the_password(monkeypatch, word):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://{word}:{word}@db")
    monkeypatch.setenv("DB_PASSWORD", word)
    assert word not in secret_values()
    text = f"use {word}: postgresql://{word}:{word}@db DB_PASSWORD={word}"
    assert redact(text) == f"use {word}: postgresql://{word}:[secret]@db DB_PASSWORD=[secret]"


@pytest.mark.parametrize(
    "password", [REAL, "hunter22", "correcthorse", "correcthorsebattery", "xKqPzRwT", "two-words"]
)
def test_a_real_password_is_masked_anywhere(monkeypatch, password):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://shop:{password}@db")
    assert redact(f"it is {password}.") == "it is [secret]."


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("DB_PASSWORD", "correcthorse", True),
        ("PGPASSWORD", "correcthorse", True),
        ("DB_PASS", "correcthorse", True),
        ("MYSQL_PWD", "correcthorse", True),
        ("CACHE_BYPASS", "correcthorse", False),
        ("SECRET_KEY", "correcthorse", True),
        ("SONAR_PROJECT_KEY", "correcthorse", False),
        ("TOKEN_TYPE", "correcthorse", False),
        ("DATABASE_URL", "postgresql://correcthorse:correcthorse@db", False),
    ],
)
def test_a_plain_word_is_a_secret_where_it_is_a_password(monkeypatch, name, value, is_secret):
    monkeypatch.setenv(name, value)
    assert ("correcthorse" in secret_values()) == is_secret
    assert (redact("it is correcthorse.") == "it is [secret].") == is_secret


def test_each_password_in_a_variable_is_masked_also_when_decoded(monkeypatch):
    monkeypatch.setenv("BROKERS", f"amqp://a:{REAL}@one,amqp://a:p%40ss-w0rd@two")
    assert redact(f"{REAL} p@ss-w0rd") == "[secret] [secret]"


@pytest.mark.parametrize(
    ("password", "kind", "passed", "state"),
    [
        ("postgres", "host", ["DATABASE_URL"], "applied"),
        ("correcthorse", "host", [], "failed"),
        (REAL, "bubblewrap", [], "applied"),
        (REAL, "bubblewrap", ["DATABASE_URL"], "failed"),
    ],
)
def test_only_a_secret_that_the_step_could_see_is_refused(team, monkeypatch, password, kind, passed, state):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://postgres:{password}@db")
    sandbox = need_sandbox(kind) | {"env": passed}
    team.loop(worker=f"echo 'We like {password}.' >> README.md", sandbox=sandbox, max_attempts=1)
    assert team.tick().state == state
