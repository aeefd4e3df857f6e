"""`detect.lessons`: objections that recur and have no rule yet."""

from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.lessons.recurring import Lesson, lessons
from loopd.text import one_line


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect and runner.loop.detect.lessons
    with runner.engine.db.read() as session:
        recurring = lessons(session, runner.config, runner.loop.detect.lessons)
    return Detection([_found(each) for each in recurring if not each.rule])


def _found(lesson: Lesson) -> Found:
    title = f"A rule for: {one_line(lesson.text, 120)}"
    return Found(lesson.key, title, data={"objections": lesson.examples, "times": lesson.before})
