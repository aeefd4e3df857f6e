"""Where an agent looks for skills, and what makes it drop one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from loopd.agents.rule_files import Repository

SHARED_SKILLS = ".agents/skills"
ANY_UNQUOTED = r"[^\"'|>].*"
"""For `SkillFormat.mends`."""


class Skill(NamedTuple):
    path: str
    """Of its SKILL.md."""
    front_matter: dict[str, Any]

    @property
    def folder(self) -> str:
        return self.path.split("/")[-2]

    @property
    def name(self) -> str:
        return str(self.front_matter.get("name") or self.folder).strip()


@dataclass(frozen=True)
class SkillFormat:
    folders: tuple[str, ...]
    nested: bool = True
    """Whether it finds a skill that is more than one folder down."""
    needs: tuple[Literal["name", "description"], ...] = ()
    """Without these in its front matter, a skill is dropped."""
    allows_bom: bool = True
    mends: str = ""
    """A pattern for the values that it puts in quotes when the YAML is not valid.

    With none, it takes from such YAML the lines that it needs.
    """
    longest_name: int | None = None
    one_to_a_name: bool = False
    """Whether a skill hides another of the same name."""
    is_held_back: Callable[[Skill, Repository], bool] | None = None
    """Whether a skill's author keeps it out of the first request."""
    listed_as: str = ""
    """A pattern for how a request offers a skill, with its {name} or {folder}."""
