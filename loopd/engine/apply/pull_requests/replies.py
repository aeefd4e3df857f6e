"""Posting loopd's comments, each once."""

from collections.abc import Sequence

from loopd.engine.apply.pull_requests.look import Look
from loopd.errors import Refused
from loopd.forges import markdown
from loopd.forges.values import Place
from loopd.store.pull_tables import Pull, Reply


def post_waiting(look: Look) -> None:
    waiting = look.pull.replies
    if not waiting or not post(look, waiting):
        return
    with look.claim.transaction() as session:
        pull = session.get_one(Pull, look.pull.id)
        pull.replies = [each for each in pull.replies if each not in waiting]


def post(look: Look, replies: Sequence[Reply]) -> bool:
    """Those that the forge does not show yet. False if it refuses, as for a locked conversation."""
    said = "\n".join(each.text for each in look.feedback.comments)
    for reply in replies:
        mark = markdown.mark(reply.mark)
        if mark in said:
            continue
        look.claim.check()
        try:
            _post(look, reply, f"{reply.text}\n\n{mark}")
        except Refused as refusal:
            look.tell_of(refusal)
            return False
    return True


def _post(look: Look, reply: Reply, text: str) -> None:
    if reply.thread_id:
        place = Place(reply.path, reply.line, "", reply.thread_id, reply.review)
        try:
            look.host.reply(look.number, place, text)
            return
        except Refused:
            pass  # The thread has been deleted, or its line is gone.
    look.host.comment(look.number, text)
