"""What is shown of a step while it runs."""

import json
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.agents.adapters import ADAPTERS, readable
from loopd.config.folder import load_policy
from loopd.policy.catalogue.entries import mask_secrets
from loopd.steps import readable as limits
from loopd.steps.readable import ReadableOutput
from loopd.text import redact
from tests.steps.test_transcripts import events

TOKEN = 'Qz7"hunter-41-Xw\\9'
PHRASE = "first Kv83 half\nsecond Jd55 half"
KEY_LINES = ["Tq8x" * 16, "Zr4m" * 16, "Wy6n"]
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])
TELLING = ["Qz7", "Xw", "Kv83", "Jd55", "Tq8x", "Zr4m", "Wy6n"]


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_TOKEN", TOKEN)
        patch.setenv("SHOP_SECRET", PHRASE)
        yield partial(mask_secrets, policy=load_policy(tmp_path_factory.mktemp("policy")))


def in_pieces(whole, cuts):
    edges = [0, *sorted(cuts), len(whole)]
    return [whole[start:end] for start, end in pairwise(edges)]


def every_view(output, chunks):
    for chunk in chunks:
        output.add("stdout", chunk)
        output.catch_up()
        yield output.tail().text
        yield output.tail(80).text
    output.end()
    yield output.tail().text


@given(st.lists(st.integers(0, 260), max_size=8))
def test_no_part_of_a_secret_shows_wherever_the_reads_fall(mask, cuts):
    printed = f"é {TOKEN} then\n{PHRASE}\n{KEY}\nthe end".encode()
    views = list(every_view(ReadableOutput(mask, []), in_pieces(printed, cuts)))
    assert not [part for part in TELLING for view in views if part in view]
    assert views[-1].startswith("é [secret] then\n") and views[-1].endswith("the end\n")


@given(st.lists(st.integers(0, 30), max_size=4))
def test_nor_when_an_agent_says_it_in_several_events(mask, cuts):
    pieces = in_pieces(f"It is {TOKEN}.", cuts)
    lines = [json.dumps({"type": "message", "role": "assistant", "content": each}) + "\n" for each in pieces]
    output = ReadableOutput(mask, [], ADAPTERS["gemini"].narrate)
    assert set(every_view(output, map(str.encode, lines))) == {"", "> It is [secret].\n"}
    stored = redact(ADAPTERS["gemini"].joined("".join(lines)))
    assert readable("gemini", stored) == "> It is [secret].\n"


def test_a_flood_and_an_endless_line_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNREAD", 100)
    output = ReadableOutput(str, [])
    for chunk in [b"flood\n"] * 1000 + [b"x" * 60] * 9 + [b"x\nlast\n"]:
        output.add("stdout", chunk)
    output.end()
    text = output.tail().text
    assert len(text) < 300 and "x" not in text and text.endswith("left out here.]\nlast\n")
    assert output.tail(5) == ("last\n", text.count("\n") - 1)


def test_an_agents_words_cannot_pass_for_a_command():
    event = {"type": "text", "part": {"text": "Done.\n$ pytest\r\x1b[2K"}}
    assert readable("opencode", json.dumps(event)) == "> Done.\n> $ pytest\\r\\x1b[2K\n"


@given(st.lists(events, min_size=1, max_size=4), st.text(max_size=20))
def test_any_transcript_is_narrated_in_marked_lines(lines, noise):
    for agent in ADAPTERS:
        text = readable(agent, "\n".join([*map(json.dumps, lines), noise]))
        assert all(line[1] == " " for line in text.split("\n")[:-1])
