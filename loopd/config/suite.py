"""A file in evals/."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loopd.config import prompt_files, yaml
from loopd.config.fixture import Check, File, Fixture, Fixtures, Inside, discover, is_hidden, read_files
from loopd.config.schema import Count, Dollars, Many, Model, Name, Seconds, Text, invalid, validate
from loopd.config.step import AgentName, Sandbox, SandboxField, Step
from loopd.errors import ConfigError, LoopdError, Problem, choices

_FILLER = "Background, of no use for the task: the shop sold tea, cups and trays, and kept a list of each.\n"
_CHARACTERS_A_TOKEN = 4
_NO_TEMPLATE = "An eval has no finding to fill in. This goes before PROMPT.md as it is."


def _as_measured(step: Step) -> Step:
    if step.fallback:
        raise invalid("An eval measures one agent. Make the other a variant.", "fallback")
    if "{{" in step.prompt:
        raise invalid(_NO_TEMPLATE, "prompt")
    return step


def _short_for(key: str, model: type[Model]) -> BeforeValidator:
    def long_form(value: Any) -> Any:
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(long_form, json_schema_input_type=model | str)


class Override(Model):
    """What a variant changes about the worker."""

    agent: AgentName | None = None
    run: Text | None = None
    model: Text | None = None
    prompt: str | None = None

    def over(self, step: Step) -> dict[str, Any]:
        is_other = self.run or self.agent not in (None, step.agent)
        kept = step.model_dump(mode="json", include={"prompt", "timeout"} if is_other else None)
        if not self.run:
            kept["tools"] = step.tools
        if self.prompt is not None:
            kept.pop("prompt_file", None)
        return kept | self.model_dump(exclude_unset=True)


class Preamble(Model):
    file: Text | None = None
    """Text to put before the prompt. Default: filler."""
    tokens: Annotated[int, Field(ge=1, le=2_000_000)] | None = None
    """Repeat or cut the text to about this many tokens."""

    def text(self, root: Path) -> str:
        text = (root / self.file).read_text("utf-8-sig", errors="replace") if self.file else _FILLER
        size = self.tokens * _CHARACTERS_A_TOKEN if self.tokens else len(text)
        return (text * (size // max(len(text), 1) + 1))[:size]


class Variant(Model):
    files: dict[Inside, Text | None] = {}
    """By path in the workspace: the file or folder to put there, or null to delete what is there."""
    worker: Override = Override()
    preamble: Annotated[Preamble, _short_for("file", Preamble)] | None = None
    gate: bool = True
    """False for a variant that is only there to compare with. It gets no baseline."""


class Limits(Model):
    timeout: Annotated[Seconds, Field(gt=0)] = 20 * 60
    """For each step."""
    dollars: Dollars = 100
    """For one running of the suite."""
    tokens: Count | None = None
    """Likewise, where it is set."""


class Suite(Model):
    description: str = ""
    fixtures: Annotated[Many[Annotated[Fixtures, _short_for("path", Fixtures)]], Field(min_length=1)]
    """Folders that hold PROMPT.md and EVAL.yaml, EVAL.py or EVAL.ts."""
    worker: Annotated[Step, AfterValidator(_as_measured)]
    checks: dict[str, Check] = {}
    """As in an EVAL.yaml, for every fixture."""
    judge: Annotated[Step, AfterValidator(_as_measured)] | None = None
    """Answers `judge` checks and EVAL.ts's judged matchers. Default: the worker's agent and model."""
    trials: Annotated[int, Field(ge=1, le=1000)] = 5
    """For each fixture and variant."""
    variants: Annotated[dict[Name, Variant], Field(min_length=1)] = {"default": Variant()}
    """Each is compared with the first."""
    min_pass_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    """The gate also fails a fixture whose pass rate is under this, such as 0.8."""
    concurrency: Annotated[int, Field(ge=1, le=256)] | None = None
    """Default: the one in loopd.yaml."""
    limits: Limits = Limits()
    sandbox: SandboxField = Sandbox()

    @property
    def judged_by(self) -> Step | None:
        if self.judge or not self.worker.agent:
            return self.judge
        return Step(agent=self.worker.agent, model=self.worker.model)

    @model_validator(mode="after")
    def _overrides_fit(self) -> Self:
        for name, variant in self.variants.items():
            worker = variant.worker.over(self.worker)
            if worker.get("run") and (worker.get("agent") or worker.get("model")):
                raise invalid("A command has no agent or model. Give one or the other.", "variants", name)
            try:
                _as_measured(Step(**worker))
            except ValueError:
                raise invalid("Name an agent or a command, with a plain prompt.", "variants", name) from None
        return self


class Loaded(NamedTuple):
    """A suite, with every file that it names read."""

    name: str
    suite: Suite
    fixtures: list[Fixture]
    files: dict[str, dict[str, File]]
    """What each variant adds."""
    preambles: dict[str, str]
    replaces_rules: bool = False
    """Whether the variants' rule files stand in for those of each fixture's repository."""


def paths(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("evals/[!.#~]*") if path.suffix in (".yaml", ".yml"))


def parse(root: Path, name: str) -> tuple[Suite, yaml.Document]:
    """The suite's own file, without those that it names."""
    found = [path for path in paths(root) if name in (path.stem, path.name, f"evals/{path.name}")]
    if not found:
        known = [path.stem for path in paths(root)]
        raise LoopdError(f"There is no suite named {name} in {root}/evals. {choices(name, known)}")
    file = f"evals/{found[-1].name}"
    if found[1:]:
        raise ConfigError(Problem(file, 1, "Another suite has this name. Rename one file."))
    document = yaml.parse(yaml.read(root / file, file), file)
    return validate(Suite, document), document


def load(root: Path, name: str) -> Loaded:
    suite, document = parse(root, name)
    suite = _with_prompts(root, suite, document)
    fixtures = discover(root, suite.fixtures, suite.checks, document)
    _require_judge(suite, fixtures, document)
    loaded = Loaded(Path(document.file).stem, suite, fixtures, {}, {})
    for label, variant in suite.variants.items():
        with _reading(document, ("variants", label, "preamble")):
            loaded.preambles[label] = variant.preamble.text(root) if variant.preamble else ""
        loaded.files[label] = _variant_files(root, label, variant, document)
    return loaded


def _with_prompts(root: Path, suite: Suite, document: yaml.Document) -> Suite:
    for role, step in ("worker", suite.worker), ("judge", suite.judge):
        if not (step and step.prompt_file):
            continue
        text = prompt_files.read(root, step.prompt_file, document, (role, "prompt_file"))
        if "{{" in text:
            raise ConfigError(document.problem((role, "prompt_file"), f"{step.prompt_file}: {_NO_TEMPLATE}"))
        suite = suite.model_copy(update={role: step.with_prompt(text)})
    return suite


def _require_judge(suite: Suite, fixtures: list[Fixture], document: yaml.Document) -> None:
    for fixture in fixtures:
        if not suite.judged_by and any(check.judge for check in fixture.checks.values()):
            cause = f"{fixture.name} has a judge check, and this worker is no agent."
            raise ConfigError(document.problem(("worker",), f"{cause} Add judge: {{agent: codex}}."))


def _variant_files(root: Path, label: str, variant: Variant, document: yaml.Document) -> dict[str, File]:
    files: dict[str, File] = {}
    for target, source in variant.files.items():
        at = ("variants", label, "files", target)
        with _reading(document, at):
            added = read_files(root / source, target) if source else {}
        for path in filter(is_hidden, [target, *added]):
            cause = f"A variant cannot change {path}: all variants get the same task and the same checks."
            fix = "Put it in the fixture, or use the suite's checks or the variant's worker.prompt."
            raise ConfigError(document.problem(at, f"{cause} {fix}"))
        files |= added
    return files


@contextmanager
def _reading(document: yaml.Document, at: yaml.Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot read {error.filename}: {error.strerror}. Paths start at the loopd folder."
        raise ConfigError(document.problem(at, cause)) from None


def problems(root: Path, tools: Collection[str] = ()) -> list[Problem]:
    """What is wrong with any suite, or with its fixtures. `tools` are those of loopd.yaml."""
    found: list[Problem] = []
    for path in paths(root):
        try:
            found += _unknown_tools(*parse(root, path.stem), tools)
            load(root, path.stem)
        except ConfigError as error:
            found += error.problems
    return list(dict.fromkeys(found))


def _unknown_tools(suite: Suite, document: yaml.Document, known: Collection[str]) -> Iterator[Problem]:
    for role, step in ("worker", suite.worker), ("judge", suite.judge):
        for name in step.tools if step else []:
            if name not in known:
                message = f"tools: loopd.yaml has no tools named {name}. {choices(name, known)}"
                yield document.problem((role, "tools"), message)
