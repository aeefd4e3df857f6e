"""A file in loops/."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loopd.config import schedule
from loopd.config.classifier import LoopsClassifier
from loopd.config.commit import Commit
from loopd.config.environment import Environment
from loopd.config.eval_check import EvalCheck, LoopCheck
from loopd.config.pull_request import ApplyPullRequest, PullRequestOptions
from loopd.config.schema import (
    Channel,
    Count,
    Day,
    Dollars,
    Many,
    Model,
    Name,
    Seconds,
    Text,
    Variable,
    Zone,
    invalid,
    matching,
)
from loopd.config.severity import Deadlines, one_for_all
from loopd.config.step import Agent, Sandbox, SandboxField, Step


def _no_password(repo: str) -> str:
    if re.match(r"\w+://[^/@]*:[^/@]*@|https?://[^/@]{20,}@", repo):
        raise ValueError("A password here would be stored and shown. Use a git credential helper, or forges.")
    return repo


Repo = Annotated[str, AfterValidator(_no_password), matching(r"[^-\s].*", "is not a path or a git URL.")]
Branch = Annotated[str, matching(r"(?!.*(\.\.|@\{))[^-\s~^:?*\[\\][^\s~^:?*\[\\]*", "is not a branch name.")]
Schedule = Annotated[str, AfterValidator(schedule.checked)]
DoctorAgent = Literal["claude-code", "codex", "gemini", "opencode", "antigravity", "cursor", "copilot"]
Destination = Literal["branch", "pull-request", "merge", "report", "status"]
_NEED_A_WORKER = (
    *("checks", "catalogue", "reviewer", "classifier", "max_attempts"),
    *("approval", "depends_on", "apply"),
)


_GATE_LIMITS = {"open_runs": 1000, "runs_per_day": 1000, "cooldown": "0s"}


def _switched_on(value: bool) -> bool:
    if not value:
        raise ValueError("Write true, or remove the key.")
    return value


class Detect(Model):
    run: Text | None = None
    """A command, run on the host, that prints one finding a line."""
    env: Environment = []
    """Variables that `run` may read."""
    check: Text | None = None
    """A command, run in the sandbox. There is one finding while it fails."""
    catalogue: Many[Name] | None = None
    """Scan the whole repository with the entries that have these tags or names; [] for all."""
    eval: Name | None = None
    """An eval suite. A regression is a finding."""
    find: Literal["regressions", "failures"] | None = None
    """With failures, a finding is a fixture that keeps failing under the repository's own rule files."""
    only_when_changed: bool = False
    """Skip `eval` while its rules, skills, model and CLI are as they were."""
    doctor: Many[DoctorAgent] | None = None
    """Agents whose rule and hook files are examined."""
    lessons: Annotated[int, Field(ge=2)] | None = None
    """An objection is a finding once it has come up this many times."""
    issues: Annotated[str, matching(r"[^,\s][^,]*", "is not one label.")] | None = None
    """A label. Each open issue that someone with write access gave it to is a finding."""
    pull_requests: Annotated[bool, AfterValidator(_switched_on)] | None = None
    """Each head of each open pull request into the branch is a proposal. Goes with `apply: status`."""
    run_forks: bool = False
    """Run checks and reviewers on pull requests from forks too."""
    unapproved: Annotated[Many[Name], Field(min_length=1)] | None = None
    """Domains. A commit on the branch that touches one, and that nobody approved, is a finding."""
    since: Day | None = None
    """The first day of commits for `unapproved`. Default: from when the loop was added."""

    @model_validator(mode="after")
    def _one_detector(self) -> Self:
        self.exactly_one(
            "run", "check", "catalogue", "eval", "doctor", "lessons", "issues", "pull_requests", "unapproved"
        )
        companions = {
            "env": "run",
            "find": "eval",
            "only_when_changed": "eval",
            "run_forks": "pull_requests",
            "since": "unapproved",
        }
        for key, needs in companions.items():
            if getattr(self, key) and not getattr(self, needs):
                raise invalid(f"This goes with {needs} only. Remove it.", key)
        return self


class ApplyCommand(Model):
    run: Text
    """A command, run on the host once the proposal is through the gate."""
    env: Environment = []
    """Variables that it may read."""


def _destination(value: Any) -> Any:
    if isinstance(value, dict) and any("pull" in str(key) for key in value):
        return ApplyPullRequest.model_validate(value)
    if isinstance(value, dict):
        return ApplyCommand.model_validate(value)
    if value not in Destination.__args__:  # type: ignore[attr-defined]
        raise ValueError("Use branch, pull-request, merge, report, status or {run: COMMAND}.")
    return value


class Limits(Model):
    timeout: Annotated[Seconds, Field(gt=0)] = 20 * 60
    """For each step."""
    open_runs: Count = 3
    """Runs that are live, or whose pull request is still open."""
    runs_per_day: Count = 20
    dollars_per_run: Dollars = 10
    """A run that passes this keeps its work, and asks a person."""
    dollars_per_day: Dollars = 50
    tokens_per_day: Count | None = None
    """Applies only where it is set. Tokens read from the cache count in full."""
    cooldown: Seconds = 3600
    """How long after it closed a finding that reopens waits for a new run."""
    overdue: Annotated[
        Deadlines, BeforeValidator(one_for_all, json_schema_input_type=Deadlines | Seconds)
    ] = Deadlines()
    """How long a monitor's finding may stay open: one time for all, or one for each severity."""


class Loop(Model):
    description: str = ""
    schedule: Schedule | None = None
    """Crontab, @daily, or "every 15m". Omitted: the loop runs only when asked."""
    timezone: Zone | None = None
    hook_secret_env: Variable | None = None
    """The variable that holds the secret of POST /hooks/LOOP. Omitted: the loop has no hook."""
    repo: Many[Repo] = []
    """A path or git URL, or a list of them."""
    branch: Branch | None = None
    """Default: the repository's own default."""
    detect: Detect | None = None
    worker: Many[Step] = []
    """One step or a list. A loop without a worker is a monitor."""
    checks: Many[LoopCheck] = []
    """Commands that must pass on the proposal, and {eval: SUITE} to measure a change to rule files."""
    catalogue: Many[Name] = ["secrets"]
    """Tags of the built-in entries that proposals must pass. The team's own entries always apply."""
    reviewer: Many[Step] = []
    """One step or a list, all of which must pass."""
    classifier: LoopsClassifier | None = None
    """Default: the one in loopd.yaml, or else this loop's first agent."""
    max_attempts: Annotated[int, Field(ge=1, le=50)] = 3
    approval: Literal["sensitive", "always"] | None = None
    """Default: always for merge and run, and otherwise sensitive."""
    depends_on: Name | None = None
    """An eval suite. While it has regressed, or has no verdict, every change needs approval."""
    apply: Annotated[Destination | ApplyPullRequest | ApplyCommand, BeforeValidator(_destination)] = "branch"
    commit: Commit = Commit()
    """Each key that is given replaces the one in loopd.yaml."""
    limits: Limits = Limits()
    sandbox: SandboxField = Sandbox()
    channel: Channel | None = None
    """The Slack channel for this loop's messages."""

    @model_validator(mode="before")
    @classmethod
    def _room_for_everyone(cls, data: Any) -> Any:
        """One pull request that waits for approval must not hold up the others."""
        if (
            isinstance(data, dict)
            and data.get("apply") == "status"
            and isinstance(data.get("limits", {}), dict)
        ):
            return data | {"limits": _GATE_LIMITS | data.get("limits", {})}
        return data

    @model_validator(mode="after")
    def _gates_properly(self) -> Self:
        if self.apply == "status" and not self.gates_others:
            raise invalid("This goes with `detect: {pull_requests: true}`. Add that.", "apply")
        if not self.gates_others:
            return self
        if self.apply != "status":
            raise invalid("This goes with `apply: status`. Add that.", "detect", "pull_requests")
        for key in ("worker", "max_attempts", "commit"):
            if key in self.model_fields_set:
                raise invalid("loopd does not change other people's pull requests. Remove this.", key)
        if not self.repo or any(":" not in repo for repo in self.repo):
            raise invalid(
                "This needs the URL of a repository on a forge, as repo.", "detect", "pull_requests"
            )
        return self

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.worker and not self.detect:
            raise ValueError("This loop does nothing. Add a worker, a detect, or both.")
        for key in _NEED_A_WORKER:
            if key in self.model_fields_set and self.is_monitor:
                raise invalid("This has no effect without a worker. Add one, or remove the key.", key)
        for index, step in enumerate(self.worker):
            if step.agent and not step.prompt.strip() and not step.prompt_file:
                raise invalid("An agent needs a prompt. Add one, or a prompt_file.", "worker", index)
        if self.destination == "pull-request" and any(":" not in repo for repo in self.repo):
            raise invalid("A pull request needs the repository's URL, not a path.", "apply")
        if self.detect and self.detect.issues:
            self._can_work_from_issues()
        if not self.repo:
            self._works_without_repo()
        return self

    def _can_work_from_issues(self) -> None:
        if any(":" not in repo for repo in self.places):
            raise invalid("Issues are on a forge. Set repo to the repository's URL.", "detect", "issues")
        if not self.worker:
            raise invalid("Nothing would work on these issues. Add a worker.", "detect", "issues")

    def _works_without_repo(self) -> None:
        if self.worker and self.destination in ("branch", "pull-request", "merge"):
            raise invalid(f"{self.destination} needs a repo. Add one, or use apply: report.", "apply")
        if self.detect and any(
            getattr(self.detect, key) is not None for key in ("catalogue", "doctor", "unapproved")
        ):
            raise invalid("This detector reads a repository. Add repo.", "detect")
        if self.detect and self.detect.find == "failures":
            raise invalid("This reads a repository's rule files. Add repo.", "detect", "find")
        if self.eval_checks:
            raise invalid("An eval check compares a repository's rule files. Add repo.", "checks")
        if self.branch:
            raise invalid("This needs a repo. Add one, or remove the key.", "branch")

    @property
    def gates_others(self) -> bool:
        """Its proposals are other people's pull requests."""
        return bool(self.detect and self.detect.pull_requests)

    @property
    def is_monitor(self) -> bool:
        """Its findings get no runs."""
        return not self.worker and not self.gates_others

    @property
    def places(self) -> list[str]:
        """Its repositories. A loop with none works in one empty folder, whose name is empty."""
        return self.repo or [""]

    @property
    def check_commands(self) -> list[str]:
        return [each for each in self.checks if isinstance(each, str)]

    @property
    def eval_checks(self) -> list[EvalCheck]:
        return list(dict.fromkeys(each for each in self.checks if isinstance(each, EvalCheck)))

    @property
    def destination(self) -> Destination | ApplyCommand:
        """`apply`, without a pull request's options."""
        return "pull-request" if isinstance(self.apply, ApplyPullRequest) else self.apply

    @property
    def pull_request(self) -> PullRequestOptions:
        return self.apply.options if isinstance(self.apply, ApplyPullRequest) else PullRequestOptions()

    @property
    def where_it_goes(self) -> object:
        """The part of `apply` that an approver says yes to."""
        return self.destination, self.pull_request.merge

    @property
    def applies_output(self) -> bool:
        """Whether a proposal that changes no file still has something to apply."""
        return self.apply == "report" or isinstance(self.apply, ApplyCommand)

    @property
    def steps(self) -> list[tuple[str, int, Step]]:
        """Each after its key, and its place in that list."""
        workers = [("worker", index, step) for index, step in enumerate(self.worker)]
        return workers + [("reviewer", index, step) for index, step in enumerate(self.reviewer)]

    @property
    def agent_steps(self) -> list[Step]:
        """Each agent and model that the loop may run, once."""
        steps = self.worker + self.reviewer
        choices: list[Step | Agent] = [*steps, *(each for step in steps for each in step.fallback)]
        pairs = dict.fromkeys((each.agent, each.model) for each in choices if each.agent)
        return [Step(agent=agent, model=model) for agent, model in pairs]

    @property
    def takes_effect(self) -> bool:
        """Whether what it applies has its effect with no further step by a person."""
        merges = self.apply == "merge" or self.pull_request.merge == "when-green"
        return merges or isinstance(self.apply, ApplyCommand)

    @property
    def always_asks(self) -> bool:
        return self.approval == "always" if self.approval else self.takes_effect
