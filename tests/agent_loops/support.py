from loopd.store.tables import StepLog
from tests.support.agents import Answer, Shell, in_turn
from tests.support.team import HARMLESS

REVIEW = "Mind the spelling."
WORK = in_turn(Shell(HARMLESS))


def worker(agent="claude-code", **keys):
    return {"agent": agent, "prompt": "Tidy the shop."} | keys


def reviewer(agent="claude-code", **keys):
    return {"agent": agent, "prompt": REVIEW} | keys


def verdict(*objections):
    word = "object" if objections else "pass"
    return Answer(
        {"verdict": word, "summary": "Read.", "objections": list(objections), "notes": [], "domains": []}
    )


def roles(work, review):
    return lambda request: (review if REVIEW in request.text else work)(request)


def steps(team):
    """But for the classifier's."""
    return [(each.role, each.name, each.outcome) for each in team.rows(StepLog, StepLog.role != "classifier")]
