"""Which agents a repository is worked on with."""

from loopd.agents.adapters import AGENTS
from loopd.doctor.files import Files
from loopd.doctor.hooks import hook_files
from loopd.doctor.report import Advice
from loopd.doctor.rules import Rules


def agents_in_use(files: Files) -> tuple[list[str], list[Advice]]:
    """Also advice on each agent that is left out for having only a stray file."""
    own = {name: files.matching(f"(?i){agent.rules.own}") for name, agent in AGENTS.items()}
    rules = {name: Rules(name, files) for name in AGENTS if own[name]}
    certain = [name for name in rules if _is_set_up(rules[name], own[name])]
    if not certain:
        return list(rules), []

    read = set().union(*(rules[name].resolved for name in certain))
    agents = []
    advice = []
    for name in rules:
        signs = [path for path in own[name] if files.resolved(path) not in read]
        if name in certain or len(signs) > 1:
            agents.append(name)
        elif signs:
            cause = f"This is the only sign of {name}, which was not examined."
            advice.append(Advice(signs[0], f"{cause} If you use it, add --agent {name}."))
    return agents, advice


def _is_set_up(rules: Rules, own: list[str]) -> bool:
    """Whether it reads a rule file of its own, or has hooks: a safeguard is never stray."""
    if any(path in rules.read for path in own):
        return True
    for path in hook_files(rules.agent, rules.files):
        if not path.endswith(".json") or "hooks" in f"{path} {rules.files.text(path)}":
            return True
    return False
