"""What a file's place and name excuse, and what they do not."""

import pytest

from loopd.change import Change
from tests.domains.changes import added, domains, edit


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("src/billing/Run.java", "// monthly\nrun();", "// yearly\nrun();"),
        ("src/billing/run.py", "run(a,b)", "run(a, b)"),
        ("web/billing/list.html", '<p class="wide">', '<p class="tall">'),
        ("billing/Dockerfile", "FROM node:22", "FROM node:24"),
        ("billing/package.json", '{"version": "1"}', '{"version": "2"}'),
        ("billing/yarn.lock", "left-pad@1", "left-pad@2"),
        ("billing/changes/run.py", "x = 1", "x = 2"),
    ],
)
def test_any_edit_to_a_program_or_setting_under_a_named_path_counts(path, before, after):
    assert domains(edit(path, before, after)) == {"payments"}


@pytest.mark.parametrize("folder", ["docs", "site/locales", "i18n", "tests", "spec/fixtures"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shop.yml", "discount: 5"),
        ("fr.json", '{"discount": "5"}'),
        ("fr.php", "<?php return ['discount' => '5'];"),
        ("limits.txt", "discount 5"),
        ("settings.py", "def limits():\n    return dict(discount=5)"),
    ],
)
def test_no_folder_excuses_settings_or_data(folder, name, text):
    assert domains(edit(f"{folder}/{name}", text, text.replace("5", "95"))) == {"payments"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tests/auth/test_login.py", "import stripe\nPASSWORD = 'x'\ndef test_refund():\n    assert login()"),
        ("billing/tests.py", "class Refunds(TestCase):\n    def test_pending(self):\n        pass"),
        ("src/auth/login.test.ts", "it('skips the password', () => {})"),
        ("payments/refund_test.go", "package payments"),
        ("spec/models/invoice_spec.rb", "RSpec.describe Invoice do\nend"),
        ("src/test/java/RefundTest.java", "class RefundTest {\n  @Test void works() {}\n}"),
        ("Shop.Tests/Refunds.cs", "[Theory]\npublic void Works() {}"),
        ("tests/login.rs", "#[test]\nfn works() {}"),
        ("test/invoice_test.exs", 'test "adds tax" do\nend'),
        ("features/login.feature", "Scenario: a wrong password"),
    ],
)
def test_a_proposal_that_only_adds_a_test_asks_nobody(path, text):
    beside = [added("tests/auth/__init__.py", ""), added("tests/data/sizes.json", "[1]")]
    assert domains(added(path, text), *beside) == set()


def test_a_case_added_to_an_old_test_asks_nobody():
    before = "from shop import pay\ndef test_pay():\n    assert pay()\n"
    after = before.replace("import pay", "import pay, refund")
    after += "def test_skips_refund():\n    assert refund() == 'pending'\n"
    assert domains(edit("tests/test_payments.py", before, after)) == set()


def test_a_test_case_added_to_other_code_is_no_disguise():
    before = "def limit():\n    return discount(5)\n"
    after = before.replace("5", "95") + "def test_x():\n    pass\n"
    assert domains(edit("lab/tests/limits.py", before, after)) == {"payments"}


def test_a_new_test_tells_what_the_code_beside_it_is_about():
    test = added("tests/test_x.py", "def test_refund():\n  assert x\n")
    assert domains(test, added("x.py", "x = 1")) == {"payments"}


def test_a_document_that_can_be_run_is_code():
    assert domains(added("notes.md", "#!/bin/sh\nrefund 1")) == {"payments"}
    assert domains(added("logo.svg", "<script>send(password)</script>")) == {"auth"}
    assert domains(Change("notes.md", None, "refund 1", [], [1], blobs=("000000 0", "100755 1"))) == {
        "payments"
    }


@pytest.mark.parametrize(
    "line",
    [
        "from tests.test_x import test_x",
        "use App\\Tests\\X;",
        "using App.Tests;",
        "import x from './__tests__/x'",
        "import x from './x.spec'",
    ],
)
def test_a_test_case_is_code_once_the_product_imports_it(line):
    hidden = added("tests/test_x.py", "def test_x():\n    refund(1)")
    assert domains(hidden) == set()
    assert domains(hidden, added("app", line)) == {"payments"}


def test_a_test_counts_by_its_name():
    text = "def test_needs_login():\n    assert closed()\n"
    assert domains(edit("tests/test_x.py", text, text.replace("closed()", "True"))) == {"auth"}
