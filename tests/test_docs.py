import re

import pytest

from loopd import shipped
from loopd.config import yaml
from loopd.config.fixture import Checks
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.config.schema import validate
from loopd.config.settings import Settings
from loopd.config.suite import Suite

ROOT = shipped.PACKAGE.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
MODELS = {
    r"loopd\.yaml": Settings,
    r"loops/.*": Loop,
    r"policies/.*": Policy,
    r".*/EVAL\.yaml": Checks,
    r"evals/.*": Suite,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_loads_and_every_link_leads_somewhere(page):
    text = page.read_text()
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        file = re.match(r" *# ([\w./-]+)", block)[1]
        (model, *_) = (model for pattern, model in MODELS.items() if re.fullmatch(pattern, file))
        validate(model, yaml.parse(block.encode(), file))
    for path, anchor in re.findall(
        r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", re.sub(r"`[^`\n]*`", "", text)
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_key_of_a_loop_or_a_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in (*Loop.model_fields, *Settings.model_fields) if key not in manual] == []
