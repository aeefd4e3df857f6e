"""`doctor --live`: one cheap call to each real model and forge."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopd.agents import vendors
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.step import Step
from loopd.doctor.forges import repos_on_forges
from loopd.doctor.report import LiveCall
from loopd.errors import LoopdError
from loopd.forges import hosting
from loopd.steps.run import run_step
from loopd.steps.task import Amount, Result, Task
from loopd.text import money, plural

PROMPT = "loopd is checking that it can reach you. Answer with the one word OK."
TIMEOUT = 120
ALLOWANCE = Amount(tokens=200_000, dollars=1)


def call_models(config: Config, agents: Sequence[str]) -> Iterator[LiveCall]:
    """The agent and model decide the upstream. The sandbox decides the CLI and its login."""
    tried = set()
    for _, loop in sorted(config.loops.items()):
        sandbox = config.settings.sandbox_for(loop.sandbox)
        for step in _agent_steps(config, loop):
            route = (step.agent, step.model, sandbox.kind, sandbox.image)
            if route in tried or (agents and step.agent not in agents):
                continue
            tried.add(route)
            task = Task(
                step,
                Path(),
                sandbox,
                config.settings,
                config.policy,
                TIMEOUT,
                PROMPT,
                blind=True,
                allowance=ALLOWANCE,
            )
            yield _call_model(task)


def _agent_steps(config: Config, loop: Loop) -> list[Step]:
    steps = loop.agent_steps
    classifier = config.classifier(loop)
    if classifier and classifier.agent and (loop.worker or loop.gates_others):
        steps.append(Step(agent=classifier.agent, model=classifier.model))
        steps += [Step(agent=each.agent, model=each.model) for each in classifier.fallback]
    return steps


def _call_model(task: Task) -> LiveCall:
    model = task.step.model or "its default model"
    name = f"{task.step.agent} with {model} under {task.sandbox.kind}"
    result = run_step(task)
    record = result.record
    if result.outcome != "done":
        return LiveCall("model", name, False, f"{result.detail} {_fix(result)}".strip(), record.cost)
    if not record.text:
        cause = "The step ended with no answer. Check `model`, and upstreams in loopd.yaml."
        return LiveCall("model", name, False, cause, record.cost)
    used = plural(record.tokens, "token")
    message = f"{record.model or 'It'} answered, for {used} and {money(record.cost or 0)}."
    if record.unpriced:
        message += " Its price is not known, so that is a high guess. Give it under prices in loopd.yaml."
    return LiveCall("model", name, True, message, record.cost)


def _fix(result: Result) -> str:
    """Where the step's own words name none, since a run would wait or quote the CLI."""
    if result.outcome == "out-of-quota":
        return "Add credit or raise the limit with the vendor, or try again later."
    if result.outcome == "timed-out":
        return "Check the network, and upstreams in loopd.yaml."
    if vendors.is_unknown_model(" ".join(result.record.errors)):
        return "Name a model that this key may use under `model`, and check upstreams in loopd.yaml."
    return ""


def call_forges(config: Config) -> Iterator[LiveCall]:
    for repo in repos_on_forges(config):
        try:
            user = hosting.require(repo, config.settings).me()
        except LoopdError as error:
            yield LiveCall("forge", repo, False, str(error))
        else:
            yield LiveCall("forge", repo, True, f"The forge answered, and knows loopd as {user.login}.")
