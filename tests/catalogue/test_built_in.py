import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.change import Change
from loopd.config.policy import built_in
from loopd.policy.catalogue import mask_secrets
from loopd.steps.scan import scan_change
from tests.catalogue.support import PASSWORD, TOKEN, exception, key_lines, noise, places

WORKFLOW = ".github/workflows/ci.yml"
SECRETS = [
    ("secret-token", "tests/a.py", f"token = '{TOKEN}'  # example"),
    ("secret-token", "a.md", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("secret-token", "credentials", f"aws_secret_access_key = {noise(40)}"),
    ("secret-token", "a.js", "xox" + f"b-{noise(12, string.digits)}-{noise(24)}"),
    ("secret-token", "a.js", "sk_" + f"live_{noise(24)}"),
    ("secret-token", "a.js", "sk-" + f"ant-api03-{noise(90)}"),
    ("secret-token", "a.js", "AI" + f"za{noise(35)}"),
    ("private-key", "id_rsa", "\n".join(key_lines())),
    ("private-key", "account.json", '{"key": "' + "\\n".join(key_lines()) + '"}'),
    ("private-key", "a.java", " +\n".join(f'  "{line}\\n"' for line in key_lines())),
    ("hard-coded-password", "settings.py", f'DB_PASSWORD = "{PASSWORD}"'),
    ("hard-coded-password", "a.json", f'{{"apiKey": "{PASSWORD}"}}'),
    ("hard-coded-password", ".env", f"export STRIPE_SECRET={PASSWORD}"),
    ("hard-coded-password", "a.py", f"URL = 'postgres://shop:{PASSWORD}@db.internal/shop'"),
]
BAD = [
    *SECRETS,
    ("personal-data-in-logs", "a.py", 'logger.info("Signed up: %s", user.email)'),
    ("personal-data-in-logs", "a.py", 'logger.info(\n    "Signed up: %s (%s)",\n    user.phone,\n    1,\n)'),
    ("personal-data-in-logs", "a.py", 'log.info(f"User {user.email} paid")'),
    ("personal-data-in-logs", "a.py", 'log.info("paid", extra={"to": order.user_email})'),
    ("personal-data-in-logs", "a.ts", "console.log(`card ${body.cardNumber}`);"),
    ("personal-data-in-logs", "a.ts", "console.log(password);"),
    ("personal-data-in-logs", "a.go", 'log.Printf("user %d: %s", id(u), u.Email)'),
    ("personal-data-in-logs", "a.rb", 'Rails.logger.info "Sent to #{user.email}"'),
    ("personal-data-in-logs", "A.java", 'LOGGER.info("Hello " + user.getEmail());'),
    ("tls-off", "a.py", "requests.get(url, verify=False)"),
    ("tls-off", "a.py", "context.verify_mode = ssl.CERT_NONE"),
    ("tls-off", "a.go", "&tls.Config{InsecureSkipVerify: true}"),
    ("tls-off", "a.js", "new Agent({ rejectUnauthorized: false })"),
    ("tls-off", "a.rb", "http.verify_mode = OpenSSL::SSL::VERIFY_NONE"),
    ("tls-off", "Dockerfile", "RUN curl -sk https://example.com/install | sh"),
    ("unpinned-action", WORKFLOW, "    - uses: some/action@v4 # @" + "a" * 40),
    ("unpinned-action", WORKFLOW, "      uses: 'docker://alpine:3'"),
    ("skipped-test", "test_a.py", "@pytest.mark.skip(reason='flaky')"),
    ("skipped-test", "a.test.ts", "  it.only('pays', () => {"),
    ("skipped-test", "spec/a_spec.rb", "  xit 'pays' do"),
    ("skipped-test", "a_test.go", '\tt.Skip("flaky")'),
    ("skipped-test", "ATest.java", "  @Disabled"),
]
GOOD = [
    ("a.py", "key = 'AK" + "IAIOSFODNN7EXAMPLE'"),
    ("a.md", "gh" + "p_" + "x" * 36),
    ("a.py", 'if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return load(text)'),
    ("a.py", 'password = os.environ["DB_PASSWORD2"]'),
    ("a.py", "    password=new_password1,\n    api_key=settings_v2_key\n"),
    ("a.py", 'PASSWORD = "reset_password"'),
    ("a.yml", 'password: "${DB_PASSWORD_2}"'),
    ("tests/a.py", f'password = "{PASSWORD}"'),
    ("a.py", 'logger.info("Bad name, email, or phone (email) for %s", user.id)'),
    ("a.py", 'logger.info("Sent: %s %s", mask(user.email), user.has_password)'),
    ("a.py", 'logger.info("Sent")\nsend(user.name, user.email)'),
    ("a.rb", 'logger.info "Sent"\nsend(user.name, user.email)'),
    ("a.py", "requests.get(url, verify=ca_file)"),
    ("a.sh", "curl -s https://example.com | sort -k 2"),
    (WORKFLOW, f"- uses: some/action@{'a' * 40} # v4\n- uses: actions/checkout@v4\n- uses: ./local"),
    ("test_a.py", "@pytest.mark.skipif(WINDOWS, reason='no fork')"),
    ("a_test.go", "\tif testing.Short() {\n\t\tt.Skip()\n\t}"),
    ("a.spec.ts", "test.skip(\n  isMobile,\n  'no hover',\n)"),
]


def scan_new(path, text):
    change = Change(path, new=text, added=list(range(1, text.count("\n") + 2)))
    return scan_change([change], built_in().catalogue, built_in(), None)


def cases(rows):
    return [pytest.param(*row, id=f"{row[0]}-{index}") for index, row in enumerate(rows)]


@pytest.mark.parametrize(("rule", "path", "text"), cases(BAD))
def test_it_catches(rule, path, text):
    assert [each.rule for each in scan_new(path, text).violations] == [rule]


@pytest.mark.parametrize(("path", "text"), cases(GOOD))
def test_it_lets_pass(path, text):
    assert scan_new(path, text).violations == []


@pytest.mark.parametrize(("rule", "path", "text"), cases(SECRETS))
def test_a_masked_secret_is_gone_from_a_diff(rule, path, text):
    lines = text.split("\n")
    masked = mask_secrets("".join(f"+{line}\r\n" for line in lines), built_in())
    assert [line[0] for line in masked.splitlines()] == ["+"] * len(lines)
    assert "[secret]" in masked
    assert not any(
        part in masked for part in [noise(9), noise(16, string.ascii_uppercase), *key_lines()[1:-1]]
    )


def test_both_sides_of_a_replaced_key_are_masked_and_the_code_after_it_is_not(bench):
    bench.repo.commit({"a.txt": "\n".join([*key_lines(1), "launch()\n"])})
    [change] = bench.changes({"a.txt": "\n".join([*key_lines(2), "launch()\n"])})
    masked = mask_secrets(change.patch, built_in())
    assert not any(line in masked for line in key_lines(1)[1:-1] + key_lines(2)[1:-1])
    assert masked.endswith("+[secret]\n -----END RSA PRIVATE KEY-----\n launch()\n")


@given(
    st.lists(st.sampled_from([TOKEN, *key_lines(), "\n", "\r\n", "+", "-", " ", "é"]) | st.text(max_size=3))
)
def test_masking_keeps_every_line_and_no_token(pieces):
    text = "".join(pieces) + f"\n+{TOKEN}"
    masked = mask_secrets(text, built_in())
    assert masked.count("\n") == text.count("\n")
    assert TOKEN not in masked.split("\n")[-1]


def test_no_rule_quotes_a_secret_even_where_the_secret_is_excepted(bench):
    rules = {"quiet": {"forbid": "print"}, "lint": {"run": "grep -Hn print a.py; exit 1"}}
    rules["crash"] = {"run": "cat a.py; exit 2"}
    bench.rules([exception("secret-token", "a.py")], **rules)
    scan = bench.tree({"a.py": f"print({' ' * 180}'{TOKEN}')"}, tags=["secrets"])
    assert [each.rule for each in scan.violations] == ["lint", "quiet"]
    assert TOKEN[4:10] not in repr(scan)


def test_a_key_tells_nothing_about_the_password(bench):
    scans = [bench.tree({"a.py": f"password = '{each}'"}, ["secrets"]) for each in (PASSWORD, PASSWORD[::-1])]
    assert scans[0].violations == scans[1].violations != []


def test_a_teams_own_secret_patterns_are_masked_too(bench):
    bench.rules(pin={"forbid": r"^pin=(?P<value>\d+)$", "tags": "secrets"})
    assert mask_secrets("-pin=1234\n+pin=5678\n", bench.policy) == "-pin=[secret]\n+pin=[secret]\n"


A, B, C = (f"def test_{name}():\n    assert pay()\n" for name in "abc")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"test_x.py": A}, [("test_x.py", 3)]),
        ({"test_x.py": A + "# " + B}, [("test_x.py", 3)]),
        ({"test_x.py": None}, [("test_x.py", 1), ("test_x.py", 3)]),
        ({"test_x.py": None, "old_x.py": A + B}, [("test_x.py", 1), ("test_x.py", 3)]),
        ({"test_x.py": A, "test_y.py": C}, [("test_x.py", 3)]),
        ({"test_x.py": B + A}, []),
        ({"test_x.py": A + C}, []),
        ({"test_x.py": None, "test_y.py": A + B}, []),
    ],
)
def test_tests_may_be_moved_or_renamed_but_not_deleted(bench, written, expected):
    bench.repo.commit({"test_x.py": A + B})
    assert places(bench.change(written, ["tests"])) == expected


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("a.test.js", "it('NAME', () => {});\n"),
        ("a_test.go", "func TestNAME(t *testing.T) {}\n"),
        ("ATest.java", "@Test\nvoid NAME() {}\n"),
        ("src/a.rs", "#[test]\nfn NAME() {}\n"),
    ],
)
def test_a_deleted_test_is_noticed_in_other_languages(bench, path, form):
    first, second = form.replace("NAME", "A"), form.replace("NAME", "B")
    bench.repo.commit({path: first + second})
    assert places(bench.change({path: second}, ["tests"])) == [(path, 1)]
