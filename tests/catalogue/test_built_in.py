import base64
import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.change import Change
from loopd.config.folder import load_policy
from loopd.config.policy import Policy, built_in
from loopd.errors import ConfigError
from loopd.policy.catalogue.entries import mask_secrets
from loopd.steps.scan import scan_change
from tests.catalogue.support import PASSWORD, TOKEN, exception, key_lines, noise, places
from tests.support.repo import write

WORKFLOW = ".github/workflows/ci.yml"
HEX = noise(64, "0123456789abcdef")
CARDS = ["4539 1488 " + "0343 6467", "54252334" + "30109903", "3742-454554-" + "00126"]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def kubernetes_secret(name, value):
    return (
        f"apiVersion: v1\ndata:\n  user: {encoded('shop-admin-1')}\n  {name}: {encoded(value)}\nkind: Secret"
    )


def notebook(code, indent=1):
    return json.dumps({"cells": [{"cell_type": "code", "source": code.splitlines(True)}]}, indent=indent)


TOKENS = [
    f"ghs_{noise(7, string.digits)}_eyJ{noise(33)}.eyJ{noise(90)}.{noise(86)}",
    f"SK{HEX[:32]}",
    f"key-{HEX[:32]}",
    f"{HEX[:32]}-{HEX[32:40]}-{HEX[40:48]}",
    f"NRAK-{noise(27).upper()}",
    f"eu01xx{HEX[:26]}FFFFNRAL",
    f"AC{HEX[32:]}', '{HEX[:32]}",
    f"whsec_{noise(32)}",
    f"glrt-{noise(20)}",
    f"sk-or-v1-{HEX}",
    f"gsk_{noise(52)}",
    f"xai-{noise(80)}",
    f"dapi{HEX[:32]}",
    f"sbp_{HEX[:40]}",
    f"lin_api_{noise(40)}",
    f"ATATT3{noise(186)}",
    f"glsa_{noise(32)}_{HEX[:8]}",
    f"sntryu_{HEX}",
    f"rubygems_{HEX[:48]}",
    f"sq0csp-{noise(43)}",
    f"{HEX[:32]}-us12",
    f"{noise(14)}.atlasv1.{noise(67)}",
    f"{noise(3)}8Q~{noise(34)}",
    f"AGE-SECRET-KEY-1{noise(58).upper()}",
    f"https://api.telegram.org/bot{noise(10, string.digits)}:AA{noise(33)}/sendMessage",
    f"https://discord.com/api/webhooks/{noise(18, string.digits)}/{noise(68)}",
    f"Endpoint=sb://shop;SharedAccessKey={noise(43)}=",
]
SETTINGS = [
    ("a.ipynb", notebook(f'import os\npassword = "{PASSWORD}"\nconnect()')),
    ("a.ipynb", notebook(f'import os\npassword = "{PASSWORD}"\nconnect()', indent=None)),
    ("a.ipynb", notebook(f"%env API_KEY={PASSWORD}")),
    ("secret.yaml", kubernetes_secret("db-password", PASSWORD)),
    ("secret.yaml", kubernetes_secret("signing.key", PASSWORD)),
    ("secret.yaml", kubernetes_secret("url", f"postgres://shop:{PASSWORD}@db.internal/shop")),
    ("a.properties", f"url=jdbc:postgresql://db/shop?user=shop&password={PASSWORD}&ssl=true"),
    ("a.py", f'connect("host=db user=shop password={PASSWORD}")'),
    ("a.go", f"password := `{PASSWORD}`"),
    ("a.go", f'var secret = []byte("{PASSWORD}")'),
    ("a.py", f'SECRET = b"{PASSWORD}"'),
    ("a.py", f'password = """{PASSWORD}"""'),
    ("A.cs", f'public string Password {{ get; set; }} = @"{PASSWORD}";'),
    ("a.vb", f'Dim password As String = "{PASSWORD}"'),
    ("a.rs", f"""static PASSWORD: &'static str = r#"{PASSWORD}"#;"""),
    ("a.rs", f'let password = String::from("{PASSWORD}");'),
    ("a.c", f'char password[] = "{PASSWORD}";'),
    ("a.c", f'#define DB_PASSWORD "{PASSWORD}"'),
    ("a.cpp", f'std::string password{{"{PASSWORD}"}};'),
    ("a.R", f'password <- "{PASSWORD}"'),
    ("a.rb", f"password = %q({PASSWORD})"),
    ("a.ex", f'  @api_key "{PASSWORD}"'),
    ("a.clj", f'(def db-password "{PASSWORD}")'),
    ("build.gradle", f'    storePassword "{PASSWORD}"'),
    ("a.sql", f"CREATE USER shop WITH PASSWORD '{PASSWORD}';"),
    ("settings.py", f"SECRET_KEY = '{noise(20)}(#{noise(20)})$^{noise(5)}'"),
    ("settings.py", f"PASSWORD = '${PASSWORD}{{!'"),
    ("settings.py", f"KEY = os.getenv('JWT_SECRET', '{noise(32)}')"),
    ("a.js", f"const key = process.env.JWT_SECRET || '{noise(32)}';"),
    ("a.js", f"const token = '{noise(32)}';"),
    ("a.js", f"headers: {{ 'x-api-key': '{noise(32)}' }}"),
    ("a.js", f"auth: {{ user: 'shop', pass: '{PASSWORD}' }}"),
    ("a.sh", f"curl -H 'Authorization: Bearer {noise(40)}' https://shop.internal"),
    ("a.go", f'const apiKey string = "{noise(32)}"'),
    ("a.rs", f'const API_KEY: &str = "{noise(32)}";'),
    ("a.php", f"define('DB_PASSWORD', '{PASSWORD}');"),
    ("A.java", f'source.setPassword("{PASSWORD}");'),
    ("appsettings.json", f'"Shop": "Server=db;User Id=sa;Password={PASSWORD};"'),
    ("settings.xml", f"<password>{PASSWORD}</password>"),
    ("Web.config", f'<add key="ApiKey" value="{noise(32)}" />'),
    ("secrets.yml", f"  secret_key_base: {HEX}"),
    ("application.yml", f"  client-secret: {noise(32)}"),
    ("app.ini", f"password = {noise(24)}"),
    (".env", f"DB_PASS={PASSWORD}"),
    (".env", f"SECRET_KEY=7{noise(22).lower()}!({noise(22).lower()}$@)"),
    (".env", f"SERVICE_TOKEN=eyJ{noise(30)}.eyJ{noise(40)}.{noise(43)}"),
    (".npmrc", f"//npm.internal/:_authToken={noise(36)}"),
    ("a.py", f"URL = 'redis://:{PASSWORD}@cache:6379'"),
]
LOGS = [
    ("a.js", "logger.info(`Signed in: ${req.info.sessionToken}`);"),
    ("a.py", 'log.info("Signed in: %s", request.session.token)'),
    ("a.py", 'app.logger.info("Sent to %s", request.form["email"])'),
    ("a.py", 'log.info("Signed in", access_token=session.access_token)'),
    ("a.py", 'log.info(f"Signed up: {email!r}")'),
    ("a.py", 'logging.getLogger(__name__).info("Sent to %s", user.email)'),
    ("a.rb", 'logger.info { "Sent to #{params[:email]}" }'),
    ("a.go", 'slog.Info("signed up", "email", u.Email)'),
    ("a.go", 'logger.Info("signed up", zap.String("to", u.Email))'),
    ("a.go", 'log.Info().Str("to", u.Email).Msg("signed up")'),
    ("a.go", 'log.WithField("to", u.Email).Info("signed up")'),
    ("A.cs", '_logger.LogInformation("Signed up: {To}", user.Email);'),
    ("A.cs", 'Log.Information($"Signed up: {user.PhoneNumber}");'),
    ("a.php", "Log::info('Signed up: ' . $user->email);"),
    ("a.php", "$this->logger->info('Signed up', ['to' => $user->getEmail()]);"),
    ("a.php", 'error_log("Signed up: $email");'),
    ("A.kt", 'Log.d(TAG, "Signed up: ${user.email}")'),
    ("a.rs", 'info!("Signed up: {}", user.email);'),
    ("a.ts", "this.logger.log(`Born ${user.dateOfBirth}`);"),
]
TLS = [
    ("a.py", "session.verify = False"),
    ("a.py", "# Fetch it\rrequests.get(url, verify=False)"),
    ("a.py", "aiohttp.TCPConnector(ssl=False)"),
    ("a.js", "request({ url, strictSSL: false })"),
    ("a.rb", "Faraday.new(url, ssl: { verify: false })"),
    ("a.php", "new Client(['verify' => false]);"),
    ("a.php", "['ssl' => ['verify_peer' => false]]"),
    ("a.php", "Http::withoutVerifying()->get($url);"),
    ("a.c", "curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);"),
    ("a.c", "SSL_CTX_set_verify(ctx, SSL_VERIFY_NONE, NULL);"),
    ("A.java", "builder.hostnameVerifier((host, session) -> true);"),
    ("A.java", "void checkServerTrusted(X509Certificate[] chain, String type) throws Exception {\n  }"),
    ("A.java", "builder.loadTrustMaterial(null, TrustAllStrategy.INSTANCE);"),
    ("A.kt", "builder.hostnameVerifier { _, _ -> true }"),
    ("A.cs", "handler.ServerCertificateCustomValidationCallback = (m, c, ch, e) => true;"),
    ("A.cs", "ServicePointManager.ServerCertificateValidationCallback += delegate { return true; };"),
    ("a.rs", "Client::builder().danger_accept_invalid_certs(true)"),
    ("a.ex", "ssl: [verify: :verify_none]"),
    ("Dockerfile", "ENV PYTHONHTTPSVERIFY=0"),
    ("a.sh", "kubectl --insecure-skip-tls-verify apply -f ."),
    ("a.go", "/* reviewed */ c := &tls.Config{InsecureSkipVerify: true} // nolint"),
]
SECRETS = [
    ("secret-token", "secret.yaml", kubernetes_secret("github", TOKEN)),
    ("private-key", "secret.yaml", kubernetes_secret("tls.pem", "\n".join(key_lines()))),
    ("private-key", "a.ipynb", notebook("\n".join(key_lines()))),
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
    *(("secret-token", "a.txt", f"'{token}'") for token in TOKENS),
    *(("hard-coded-password", *row) for row in SETTINGS),
]
BAD = [
    *SECRETS,
    (
        "card-number",
        "tests/orders.csv",
        "".join(f"{number},{card},EUR\n" for number, card in enumerate(CARDS)),
    ),
    *(("personal-data-in-logs", *row) for row in LOGS),
    *(("tls-off", *row) for row in TLS),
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
    ("skipped-test", "a_test.go", '\tt.Run("pays", func(t *testing.T) {\n\t\tt.Skip("flaky")'),
    ("skipped-test", "ATest.java", "  @Disabled"),
]
GOOD = [
    ("a.csv", "1,4242 4242 4242 4242\n2,378282246310005\n3,4000000000003220\n4,4539148803436468"),
    ("secret.yaml", kubernetes_secret("signing.key", "change-me-2")),
    ("a.ipynb", notebook('password = os.environ["DB_PASSWORD2"]')),
    ("a.html", f'<img src="/cache/key-{HEX[:32]}.png">'),
    ("a.html", "?psc=1&SubscriptionId=AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("a.yml", 'JWT_SECRET: "e2e-secret-do-not-use-in-production"'),
    ("a.php", "'password' => 'required|min:6|confirmed',"),
    ("a.php", "$password = 'password1234';"),
    ("a.yml", "secret: '%env(APP_SECRET_2)%'"),
    ("a.py", f"password = '$2b$12${noise(53)}'"),
    ("a.py", "password = f'{prefix}2'\ntoken = 'sha256-v2'\npassword = password2Field"),
    ("Tests/Kernel.php", f"'secret' => '{PASSWORD}',"),
    ("a.json", f'"client_secret": "pi_{noise(24)}_secret_{noise(25)}"'),
    ("a.py", "URL = 'postgres://shop:secret2pass@localhost/shop'"),
    ("a.ts", " *   { ssl: { rejectUnauthorized: false } }\n// rejectUnauthorized: false"),
    ("a.py", "def fetch(url, ssl=False):\n    return jwt.decode(text, options)"),
    ("a.go", 'slog.Info("signed up", "email", hash(u.Email))'),
    ("a.py", 'log.info("Sent: %s", len(form["email"]))'),
    ("a.rb", "logger.info(\n  :delivering_email,\n  id)"),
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
    parts = [
        noise(9),
        encoded(noise(9)),
        encoded(TOKEN),
        noise(9).upper(),
        HEX[:9],
        noise(16, string.ascii_uppercase),
        *key_lines()[1:-1],
    ]
    assert not any(part in masked for part in parts)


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


@pytest.mark.parametrize(
    "code", ['a="password=";launch(1);b=""', "a=1;pwd=launch_v1(2)", 'PASSWORD = "a1$(launch)"']
)
def test_masking_hides_no_call_from_an_approver(code):
    assert mask_secrets(code, built_in()) == code


def test_masking_an_encoded_secret_leaves_what_is_around_it():
    cell = notebook(f'print("é")\npassword = "{PASSWORD}"; launch("now")\n')
    assert mask_secrets(cell, built_in()) == cell.replace(PASSWORD, "[secret]")


@pytest.mark.parametrize(("path", "text"), cases([SETTINGS[0], SETTINGS[4]]))
def test_a_tree_scan_finds_an_encoded_secret_on_its_own_line(bench, path, text):
    [violation] = bench.tree({path: text}, ["secrets"]).violations
    line = text.split("\n")[violation.line - 1]
    assert PASSWORD in line or encoded(PASSWORD) in line


def test_a_file_of_card_numbers_is_one_violation_that_shows_none(bench):
    [violation] = bench.tree({"a.csv": "card\n" + "\n".join(CARDS)}, ["card-number"]).violations
    assert (violation.line, violation.excerpt, violation.severity) == (2, "3 numbers", "high")


def test_a_team_gives_a_built_in_entry_its_own_controls_and_severity(bench):
    def load(**entries):
        write(bench.folder, {"policies/team.yaml": json.dumps({"catalogue": entries})})
        return load_policy(bench.folder)

    policy = load(**{"tls-off": {"control": "ISO 27001 A.8.24", "severity": "critical"}})
    entry = Policy.model_validate_json(policy.text).catalogue["tls-off"]
    assert entry.control == ["SOC 2 CC6.7", "PCI DSS 4.2.1", "ISO 27001 A.8.24"]
    assert (entry.severity, entry.forbid) == ("critical", built_in().catalogue["tls-off"].forbid)
    with pytest.raises(ConfigError, match=r"no built-in entry.*tls-off"):
        load(**{"tls-of": {"severity": "low"}})
    with pytest.raises(ConfigError):
        load(**{"tls-off": {"severity": "low", "paths": "nowhere/"}})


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
