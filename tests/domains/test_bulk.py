"""Files past the limits for a whole change, of which only the new text is known."""

from loopd.change import NOT_COMPARED, Change
from loopd.config.policy import Policy, built_in
from loopd.policy.domains.detect import detect
from loopd.steps.scan import scan_change

BULK = Change("views.py", old="", new="print(1)\n", added=[1], opaque=NOT_COMPARED)


def test_bulk_cannot_hide_a_removed_line_from_its_domains_approvers():
    assert {"opaque", "auth", "payments", "pii"} <= {hit.domain for hit in detect([BULK], built_in())}
    assert not detect([BULK], Policy(domains={"legal": {"paths": ["LICENSE"]}}))


def test_an_entry_about_removals_skips_it_and_the_others_read_it():
    entries = {
        "keep": {"message": "Keep it.", "forbid_removing": "audit"},
        "log": {"message": "Log it.", "forbid": "print"},
    }
    policy = Policy(catalogue=entries)
    scan = scan_change([BULK], policy.catalogue, policy, run=None)
    assert (scan.skipped, scan.examined) == ({"views.py": "not compared"}, {"keep": 0, "log": 1})
    assert [each.rule for each in scan.violations] == ["log"]
