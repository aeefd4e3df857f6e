"""What people ask for on a pull request. Only those with write access are heard, and bots only if listed."""

from functools import cache
from typing import NamedTuple

from loopd.engine.apply.pull_requests.look import Look
from loopd.engine.state.pulls import CONVERSATION
from loopd.forges import markdown
from loopd.forges.values import Comment, Review, User
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.pull_tables import Thread
from loopd.text import clip, scrub

MAX_TEXT = 4000
NO_WORDS = "Changes were requested."


class Ask(NamedTuple):
    id: str
    author: str
    text: str
    thread: Thread

    @property
    def objection(self) -> str:
        line = f":{self.thread.line}" if self.thread.line else ""
        place = f", at {self.thread.path}{line}" if self.thread.path else ""
        return f"{self.author} asked on the pull request{place}: {self.text}"


class Heard(NamedTuple):
    asks: list[Ask]
    """Those that no round has answered."""
    blocks_merge: bool
    """Someone's request for changes still stands."""


def hear(look: Look) -> Heard:
    @cache
    def is_heard(user: User) -> bool:
        if user.login in look.options.bots:
            return True
        return bool(user.login) and not user.is_bot and look.host.can_write(user)

    answered = set(look.pull.heard)
    standing = [each for each in look.feedback.standing("changes-requested") if is_heard(each.author)]
    asks = []
    for comment in look.feedback.comments:
        if comment.id in answered or markdown.is_loopds(comment.text):
            continue
        is_command = markdown.is_command(comment.text)
        if any(_is_part_of(comment, each) for each in standing) or (is_command and is_heard(comment.author)):
            asks.append(Ask(comment.id, comment.author.login, _text(look, comment.text), _thread(comment)))
    for review in look.feedback.reviews:
        if review.id in answered:
            continue
        is_command = markdown.is_command(review.text) and not review.is_dismissed
        if review in standing or (is_command and is_heard(review.author)):
            text = _text(look, review.text) or NO_WORDS
            asks.append(Ask(review.id, review.author.login, text, CONVERSATION))
    return Heard(asks, blocks_merge=bool(standing))


def _is_part_of(comment: Comment, review: Review) -> bool:
    if comment.place is None or comment.author != review.author:
        return False
    # GitLab does not tie a line comment to a review.
    return comment.place.review in (review.id, "")


def _thread(comment: Comment) -> Thread:
    place = comment.place
    if place is None:
        return CONVERSATION
    return Thread(place.thread, scrub(place.path), place.line, place.review)


def _text(look: Look, text: str) -> str:
    visible = scrub(markdown.visible(markdown.without_command(text)))
    return clip(mask_secrets(visible, look.config.policy), MAX_TEXT).strip()
