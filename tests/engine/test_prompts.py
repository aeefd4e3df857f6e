"""What a worker is told."""

from loopd.config.loop import Loop
from loopd.engine.work import prompts


def test_an_agent_that_is_sent_back_is_asked_for_an_account_of_the_whole_work():
    """Its last message becomes the pull request's description, and the approvers' summary."""
    loop = Loop.model_validate({"repo": "../shop", "worker": {"agent": "claude-code", "prompt": "Tidy."}})
    (step,) = loop.worker
    first = prompts.for_worker(loop, step, "Tidy.", None, "")
    second = prompts.for_worker(loop, step, "Tidy.", None, "", prompts.SoFar(objections=["Keep the alias."]))
    assert "describe the whole work" not in first
    assert "describe the whole work" in second
