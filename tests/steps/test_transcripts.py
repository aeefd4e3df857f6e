import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.agents.adapter import answer_in
from loopd.agents.adapters import ADAPTERS

WORDS = """type result assistant user message content tool_use item.completed item turn.completed usage error
    part state step_finish tokens init model status tool_result tool_id text"""
words = st.sampled_from(WORDS.split())
values = st.recursive(
    words | st.integers() | st.none(),
    lambda each: st.lists(each) | st.dictionaries(words, each),
    max_leaves=6,
)
events = st.builds(
    lambda kind, rest: rest | {"type": kind}, words, st.dictionaries(words, values, max_size=4)
)


@given(st.lists(events, max_size=4), st.text(max_size=20))
def test_no_transcript_crashes_a_reader(lines, noise):
    for adapter in ADAPTERS.values():
        record, _ = adapter.record("\n".join([*map(json.dumps, lines), noise]))
        assert len(record.commands) == len(record.exit_codes)


@pytest.mark.parametrize("agent", ADAPTERS)
@pytest.mark.parametrize("transcript", ["", "Hello", '{"type": "result"', '{"a":' * 5000])
def test_a_broken_transcript_is_incomplete(agent, transcript):
    assert not ADAPTERS[agent].record(transcript + "\n")[1]


@given(
    st.dictionaries(st.text(), st.text() | st.lists(st.booleans()), max_size=3),
    st.sampled_from(["%s", "My verdict: %s\n", "See `f({x})` [1].\n```json\n%s\n```", '{"a": 1}, so\r\n%s']),
    st.sampled_from([None, 2]),
)
def test_the_answer_is_the_json_that_a_message_ends_with(answer, message, indent):
    assert answer_in(message % json.dumps(answer, indent=indent)) == answer


@pytest.mark.parametrize(
    "message", ["Fine.", 'The diff says {"ok": true}, so I object.', '{"a": {"ok": true}']
)
def test_other_messages_hold_no_answer(message):
    assert answer_in(message) is None
