"""Whether work holds a secret. It is asked as the work is stored, since some never reaches VERIFY."""

from loopd.change import Change
from loopd.engine.open_run import OpenRun
from loopd.git.files import with_utf16
from loopd.steps.scan import scan_change


def holds_a_secret(opened: OpenRun, commit: str, changes: list[Change]) -> bool:
    """By the entries that need no command. One that cannot tell counts as a yes."""
    readable = with_utf16(opened.space.git, changes)
    for policy in opened.policies:
        binding = opened.catalogue(policy).items()
        entries = {name: entry for name, entry in binding if entry.is_secret and not entry.run}
        scan = scan_change(readable, entries, policy, opened.runner.catalogue_runner(commit))
        if scan.violations or scan.broken:
            return True
    return False
