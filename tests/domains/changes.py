"""Changes and policies to try the detector on."""

import difflib

from loopd.change import Change
from loopd.config import yaml
from loopd.config.policy import Policy, built_in, combine
from loopd.config.schema import validate
from loopd.policy.domains.detect import detect


def edit(path, old, new):
    before, after = ([] if text is None else text.split("\n") for text in (old, new))
    edits = [
        each for each in difflib.SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"
    ]
    removed = [n + 1 for _, start, end, _, _ in edits for n in range(start, end)]
    added = [n + 1 for _, _, _, start, end in edits for n in range(start, end)]
    return Change(path, old, new, removed, added)


def added(path, text):
    return Change(path, None, text, [], list(range(1, text.count("\n") + 2)))


def domains(*changed, policy=None):
    return {hit.domain for hit in detect(changed, policy or built_in())}


def team(text):
    document = yaml.parse(text.encode(), "policies/team.yaml")
    policy, problems = combine([(document, validate(Policy, document))])
    assert not problems
    return policy
