"""The doctor, on a forge: may its token do what the loops need?"""

from loopd.config.folder import SETTINGS, Config
from loopd.config.loop import Loop
from loopd.doctor.report import Problem, Report, Sound
from loopd.errors import LoopdError
from loopd.forges import hosting


def examine_forges(config: Config) -> Report:
    report = Report()
    for repo in repos_on_forges(config):
        try:
            lacking = hosting.require(repo, config.settings).lacks()
        except LoopdError as error:
            report.problems.append(Problem("", SETTINGS, "forge", str(error), repo))
            continue
        if lacking:
            message = f"The forge's token lacks {', and '.join(lacking)}. Grant that on the forge."
            report.problems.append(Problem("", SETTINGS, "forge", message, repo))
        else:
            report.sound.append(
                Sound("forge", repo, "The forge takes the token, and no right is seen to be missing.")
            )
    return report


def repos_on_forges(config: Config) -> list[str]:
    loops = filter(_uses_a_forge, config.loops.values())
    return sorted({repo for loop in loops for repo in loop.repo})


def _uses_a_forge(loop: Loop) -> bool:
    return loop.destination in ("pull-request", "status") or bool(loop.detect and loop.detect.issues)
