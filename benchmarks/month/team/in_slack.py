"""What the team does about loopd's messages. It goes by their words and buttons alone."""

import re
from collections import Counter

from benchmarks.month.record import Message, Vote
from benchmarks.month.world import PEOPLE

ATTENTION = 0.6
"""The chance that someone deals with a waiting message at any one stop."""
NEGLECT = 0.06
"""The share of messages that nobody ever deals with."""


class InSlack:
    def __init__(self, world):
        self.world = world
        self.done_with = {}
        """By message."""
        self.retried = Counter()

    def read(self):
        dice = self.world.dice
        for message in sorted(self.world.slack.posted(), key=lambda each: _without_ids(each.text)):
            if not message.buttons:
                continue
            if message.ts not in self.done_with:
                self.done_with[message.ts] = dice.random() < NEGLECT
            if self.done_with[message.ts] or dice.random() > ATTENTION:
                continue
            if "retry" in message.buttons:
                self._retry(message)
            elif "resume" in message.buttons:
                self._click(self.world.someone(), message, "resume", "pressed Resume")
            elif "dismiss" in message.buttons:
                self._dismiss(message)
            else:
                self._decide(message)

    def _decide(self, message):
        dice = self.world.dice
        not_awaited = [name for name, user in PEOPLE.items() if user not in message.pinged]
        person = self.world.someone(but=not_awaited + re.findall(r"#\d+ by (\w+)", message.text))
        if person is None:
            return
        if "has a question" in message.text:
            self._answer(person, message)
            return
        weights = {"approve": 76, "revise": 12, "reject": 12}
        offered = [each for each in weights if each in message.buttons]
        (choice,) = dice.choices(offered, [weights[each] for each in offered])
        if choice == "approve":
            diff = "\n".join(text for _, text in self.world.slack.files(message))
            self.world.record.votes.append(Vote(self.world.now(), person, diff))
            self._click(person, message, "approve", "approved in Slack")
        elif choice == "revise":
            self._click(
                person, message, "revise", "asked for changes in Slack", "Say where the number is from."
            )
        else:
            self._click(person, message, "reject", "rejected in Slack", "We do not want this.")

    def _answer(self, person, message):
        issue = re.search(r"\(task (\d+)\)", message.text)
        if issue and self.world.dice.random() < 0.5 and not self.world.relay.is_down:
            self.world.forge.comment(self.world.issues[int(issue[1])], "The top shelf.", person)
            self.world.record.deeds["answered on an issue"] += 1
            self.done_with[message.ts] = True
        else:
            self._click(person, message, "revise", "answered in Slack", "The top shelf.")

    def _retry(self, message):
        """Once for each thing, and not always."""
        self.done_with[message.ts] = True
        if not self.retried[message.text] and self.world.dice.random() < 0.5:
            self.retried[message.text] += 1
            self._click(self.world.someone(), message, "retry", "pressed Retry")

    def _dismiss(self, message):
        self.done_with[message.ts] = True
        person = self.world.someone()
        form = self._click(person, message, "dismiss", "opened Dismiss")
        if isinstance(form, dict):
            finding = form["blocks"][0]["element"]["options"][0]["value"]
            self._submit(person, form, "We have looked at it.", finding=finding, kind="accepted")

    def _click(self, person, message, action, deed, reason=""):
        self.world.record.deeds[deed] += 1
        self.world.record.deeds["clicks"] += 1
        answer = self.world.slack.click(PEOPLE[person], message, action)
        if isinstance(answer, str):
            self._note(answer)
        elif reason:
            self._submit(person, answer, reason)
        self.world.daemon.settle()
        return answer

    def _submit(self, person, form, reason, **fields):
        self.world.record.deeds["clicks"] += 1
        self._note(self.world.slack.submit(PEOPLE[person], form, reason, **fields))

    def _note(self, answer):
        self.world.record.answers.append(Message("private", self.world.now(), answer))


def _without_ids(text):
    """Jobs run side by side, so the order of their messages is not the seed's."""
    return re.sub(r"[0-9a-f]{10}|#\d+", "", text)
