"""What the policies that bind a run say of its proposal: domains, violations and questions."""

from functools import partial
from secrets import token_hex

from loopd.change import Change
from loopd.config.policy import Policy
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import draft_trial, own_commands
from loopd.engine.verify.outcome import Examination
from loopd.engine.work import left_out, theirs
from loopd.errors import LoopdError
from loopd.git.files import paths, with_utf16
from loopd.policy.catalogue import entries
from loopd.policy.domains.detect import detect
from loopd.results import Objection
from loopd.steps.scan import Scan, scan_change
from loopd.steps.scan_history import add_removed, scan_history
from loopd.store.tables import Proposal
from loopd.text import inert


def judge(opened: OpenRun, proposal: Proposal, changes: list[Change]) -> Examination:
    hits = own_commands.host_hits(opened, changes) + own_commands.prompt_hits(opened, changes)
    objections: dict[str, Objection] = {}
    for policy in opened.policies:
        hits += detect(changes, policy)
        for objection in _violations(opened, proposal, changes, policy):
            known = objections.get(objection.name)
            if not (known and known.is_secret):
                objections[objection.name] = objection
    found = Examination(hits=list(dict.fromkeys(hits)), objections=list(objections.values()))
    found.objections += left_out.objections(opened, proposal)
    if opened.loop.detect and opened.loop.detect.lessons and not opened.run.by_hand:
        found.add(draft_trial.examine(opened, changes))
    return found


def questions(opened: OpenRun, changes: list[Change]) -> dict[str, str]:
    """The `ask` entries that apply. Where two policies word one differently, today's wins."""
    found: dict[str, str] = {}
    for policy in reversed(opened.policies):
        found |= entries.questions(opened.catalogue(policy), policy, changes)
    return found


def _violations(
    opened: OpenRun, proposal: Proposal, changes: list[Change], policy: Policy
) -> list[Objection]:
    scan = _scan(opened, proposal, changes, policy)
    for rule, cause in scan.broken.items():
        raise LoopdError(f"The catalogue entry {rule} could not be checked: {cause}")
    objections = []
    for each in scan.violations:
        place = f"{each.path}:{each.line}"
        if each.commit:
            place = f"{place} in commit {each.commit[:10]}"
        text = inert(f"{place}: {each.message} [{each.rule}] {each.excerpt}".strip())
        is_secret = policy.catalogue[each.rule].is_secret
        objections.append(Objection("catalogue", inert(each.key), text, is_secret, each.commit))
    return objections


def _scan(opened: OpenRun, proposal: Proposal, changes: list[Change], policy: Policy) -> Scan:
    git = opened.space.git
    binding = opened.catalogue(policy)
    run_command = opened.runner.catalogue_runner(proposal.commit)
    all_paths = partial(paths, git, proposal.commit)
    salt = token_hex()
    scan = scan_change(with_utf16(git, changes), binding, policy, run_command, all_paths, salt)
    if opened.run.their_head:
        past = scan_history(git, theirs.commits(opened), binding, policy, salt, opened.claim.check)
        add_removed(scan, past)
    return scan
