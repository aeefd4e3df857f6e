"""`detect.lessons`: objections that recur and have no rule yet."""

from typing import Any

from sqlmodel import Session

from loopd.agents.adapter import answer_in
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.git.checkouts import workspace
from loopd.lessons import by_agent, material
from loopd.lessons.recurring import EXAMPLES, Lesson, lessons, loop_with_an_agent
from loopd.text import one_line


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect and runner.loop.detect.lessons
    group(runner.claim, runner.config, runner.loop_name)
    return as_grouped(runner.engine, runner.config, runner.loop.detect.lessons)


def as_grouped(engine: Engine, config: Config, at_least: int) -> Detection:
    with engine.db.read() as session:
        recurring = lessons(session, config, at_least)
        return Detection([_found(session, each) for each in recurring if not each.rule])


def group(claim: Claim, config: Config, preferred: str = "") -> int:
    """Have an agent sort the new remarks, in the sandbox and at the cost of the loop that it is from."""
    name = loop_with_an_agent(config, preferred)
    if name is None:
        return 0
    step = by_agent.agent_of(config, name)
    with workspace(claim.engine.state / "work") as space:
        runner = StepRunner(claim, config, name, config.loop(name), None, space)

        def ask(prompt: str) -> Any:
            result = runner.run("detect", step, prompt=prompt, read_only=True, blind=True)
            if result.outcome in ("refused", "timed-out"):
                return None
            if result.outcome != "done":
                raise LoopdError(f"The agent could not group the remarks. {result.detail}")
            return answer_in(result.record.text)

        return by_agent.group(claim.engine.db, config, ask)


def _found(session: Session, lesson: Lesson) -> Found:
    title = f"A rule for: {one_line(lesson.text, 120)}"
    objections = [material.objected(session, each).for_a_draft() for each in lesson.remarks[-EXAMPLES:]]
    data = {"point": lesson.text, "objections": objections, "times": lesson.before, "remarks": lesson.remarks}
    return Found(lesson.key, title, data=data)
