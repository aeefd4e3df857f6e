"""The manual has every key, command and option, and names nothing that is not there."""

import pkgutil
import re
import typing
from functools import cache

import click
import pytest
from pydantic import BaseModel, RootModel

from loopd import shipped
from loopd.cli.main import loopd
from loopd.config import yaml
from loopd.config.fixture import Check, Checks
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.config.schema import validate
from loopd.config.settings import Settings
from loopd.config.suite import Suite

ROOT = shipped.PACKAGE.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = sorted({*MANUAL, *ROOT.glob("*.md")})
REFERENCE = ROOT / "docs/reference"
COMMANDS = REFERENCE / "commands.md"
MODELS = {
    r"loopd\.yaml": Settings,
    r"loops/.*": Loop,
    r"policies/.*": Policy,
    r".*/EVAL\.yaml": Checks,
    r"evals/.*": Suite,
}
KEY_TABLES = {
    Settings: ["settings.md", "sandboxes.md", "loop-file.md"],
    Loop: ["loop-file.md", "sandboxes.md", "settings.md"],
    Policy: ["policy-files.md"],
    Checks: ["eval-files.md"],
    Suite: ["eval-files.md", "sandboxes.md", "loop-file.md"],
}
"""Each file's own page of the reference, and then the pages of the sections that it shares."""
SAID_ONCE_FOR_ALL = {"--json"}


def name_of(page):
    return str(page.relative_to(ROOT))


every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def code(page):
    """Each `span`, and each line of a fenced block, in order."""
    for block, span in re.findall(r"(?s)```\w*\n(.*?)```|`([^`]+)`", page.read_text()):
        yield from block.splitlines()
        if span:
            yield " ".join(span.split())


@cache
def examples(page):
    """Each YAML block's text, and its value as the file that its first line names."""
    found = []
    for block in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()):
        file = re.match(r" *# ([\w./-]+)", block)[1]
        model = next(model for pattern, model in MODELS.items() if re.fullmatch(pattern, file))
        found.append((block, validate(model, yaml.parse(block.encode(), file))))
    return found


@every_page
def test_every_example_loads_and_every_link_leads_somewhere(page):
    examples(page)
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def keys(annotation, parent=""):
    """Every key that a file can hold: its section's model, its section's name, and its own name."""
    for argument in typing.get_args(annotation):
        yield from keys(argument, parent)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if not issubclass(annotation, RootModel):
                yield annotation, parent, field.alias or name
            yield from keys(field.annotation, field.alias or name)


def sections(value):
    """The models that an example sets, at any depth."""
    if isinstance(value, BaseModel):
        yield value
        value = [getattr(value, name) for name in value.model_fields_set]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from sections(each)


def keys_on(page):
    """A key counts if an example sets it, or if it stands in code on a page that shows its section."""
    in_code = set(re.findall(r"`(\w+)(?:: [^`]*)?`", re.sub(r"(?s)```.*?```", "", page.read_text())))
    for block, value in examples(page):
        written = set(re.findall(r"([\w-]+):", block))
        for section in sections(value):
            for name, field in type(section).model_fields.items():
                key = field.alias or name
                if key in in_code or (key in written and name in section.model_fields_set):
                    yield type(section), key


@pytest.mark.parametrize("model", MODELS.values())
def test_every_key_is_documented(model):
    shown = {pair for page in MANUAL for pair in keys_on(page)}
    in_code = {each.partition(":")[0] for page in MANUAL for each in code(page)}
    missing = set()
    for section, parent, key in keys(model):
        if (section, key) not in shown and f"{parent}.{key}" not in in_code:
            missing.add(f"{parent}.{key}".lstrip("."))
    assert not missing, f"Show each in a YAML block of its file, or as `section.key`: {sorted(missing)}"


def rows(page):
    """The code spans in the first column of a page's tables."""
    cells = re.findall(r"(?m)^\| (.*?) \|", (REFERENCE / page).read_text())
    return {span.partition(":")[0] for cell in cells for span in re.findall(r"`([^`]+)`", cell)}


@pytest.mark.parametrize("model", MODELS.values())
def test_every_key_has_a_row_in_the_reference(model):
    own, *shared = map(rows, KEY_TABLES[model])
    listed = own.union(*shared)
    same_keys = {"reviewer": "worker", "judge": "worker"}
    missing = set()
    for section, parent, key in keys(model):
        if section is Check or not parent:
            found = key in own or key in {row.partition(".")[0] for row in own}
        else:
            found = f"{same_keys.get(parent, parent)}.{key}" in listed
        if not found:
            missing.add(f"{parent}.{key}".lstrip("."))
    assert not missing, f"Give each a row in docs/reference/{KEY_TABLES[model][0]}: {sorted(missing)}"


def commands(group=loopd, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")


def listed_options(names):
    """Each command in the reference, with the options in its span, or in the lone spans that follow it."""
    longest_first = "|".join(sorted(names, key=len, reverse=True))
    name = ""
    for text in code(COMMANDS):
        if match := re.match(rf"({longest_first})(?![\w.:/-])(.*)", text):
            name, text = match.groups()
        elif not text.startswith("-"):
            continue
        yield name, set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text))


def test_every_command_and_option_is_documented():
    known = dict(commands())
    shown = {}
    for name, options in listed_options(known):
        shown.setdefault(name, set(SAID_ONCE_FOR_ALL)).update(options)
    missing = []
    for name, command in known.items():
        if name not in shown and not isinstance(command, click.Group):
            missing.append(name)
        for option in command.params:
            spellings = {*option.opts, *option.secondary_opts}
            if isinstance(option, click.Option) and not spellings & shown.get(name, set()):
                missing.append(f"{name} {option.opts[0]}")
    reference = " ".join(code(COMMANDS))
    missing += [each.opts[0] for each in loopd.params if each.opts[0] not in re.findall(r"--?\w+", reference)]
    assert not missing, f"Show each in docs/reference/commands.md, after its command: {missing}"


@every_page
def test_every_import_path_works(page):
    for text in code(page):
        if match := re.match(r" *from (loopd[\w.]*) import ([\w, ]+)", text):
            for name in match[2].split(","):
                pkgutil.resolve_name(f"{match[1]}.{name.split()[0]}")
        elif match := re.search(r"(?:^|-m |^import )(loopd\.(\w+)[\w.]*)", text):
            is_a_file = match[2] in ("yaml", "db", "service")
            assert is_a_file or pkgutil.resolve_name(match[1])


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CONTRIBUTING.md"], ids=name_of)
def test_every_file_of_this_repository_that_is_named_exists(page):
    """Elsewhere a path may be the reader's, so only these folders count. The architecture names only ours."""
    ours = r"(\.ci|benchmarks|deploy|examples|loopd|systemd)/|tests/.*\.py"
    is_architecture = page.name == "architecture.md"
    missing = []
    for path in re.findall(r"(?<!\S)[\w./*-]+(?:\.\w+|/)(?!\S)", "\n".join(code(page))):
        if re.match(ours, path):
            found = ROOT.glob(path)
        elif is_architecture and re.fullmatch(r"\w.*(\.py|/)", path):
            found = [*ROOT.glob(path), *shipped.PACKAGE.rglob(path)]
        else:
            continue
        if not any(found):
            missing.append(path)
    assert not missing


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\((docs/[\w./-]+)\)", (ROOT / "README.md").read_text()))
    assert not {name_of(page) for page in ROOT.glob("docs/**/*.md")} - linked


def test_every_page_that_the_source_names_exists():
    """Our pages have lower-case names. One such as docs/AGENTS.md is the reader's."""
    sources = ["loopd/**/*.py", "loopd/**/*.html", "loops/*", "policies/*", "systemd/*", "deploy/*"]
    named = set()
    for pattern in [*sources, "examples/*.y*ml", "Dockerfile"]:
        for file in ROOT.glob(pattern):
            named.update(re.findall(r"\bdocs/[a-z/-]+\.md", file.read_text()))
    assert named
    assert not [page for page in named if not (ROOT / page).exists()]
