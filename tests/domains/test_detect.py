import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.config.policy import Policy, built_in
from loopd.errors import ConfigError
from loopd.git.command import Git
from loopd.git.diff import changes
from loopd.policy.domains.detect import MAX_HITS, Hit, detect, unmatched
from tests.domains.changes import added, domains, edit, team
from tests.support.repo import Repo


@pytest.mark.parametrize(
    ("path", "domain"),
    [
        ("payments/charge.py", "payments"),
        ("billing.py", "payments"),
        ("PAYMENTS/x.py", "payments"),
        ("pAyMeNtS/x.py", "payments"),
        ("internal/paymentmethod/x.go", "payments"),
        ("docs/payments/x.py", "payments"),
        ("tests/payments/x.py", "payments"),
        ("決済/x.py", "payments"),
        ("auth/login.js", "auth"),
        ("auth/password_requirements.json", "auth"),
        ("auth/requirements.yaml", "auth"),
        ("billing/premium_package.json", "payments"),
        ("src/OAuth2Client.java", "auth"),
        (".env", "auth"),
        ("app/models/ability.rb", "auth"),
        ("app/invitations_controller.rb", "auth"),
        ("src/donations/create.ts", "payments"),
        ("gdpr/export.rb", "pii"),
        (".github/workflows/ci.yml", "controls"),
        (".GitHub/Workflows/ci.yml", "controls"),
        (".gitlab-ci.yml", "controls"),
        ("web/claude.md", "controls"),
        ("AGENTS.md", "controls"),
        (".claude/skills/deploy/run.sh", "controls"),
        (".husky/pre-commit", "controls"),
        (".pre-commit-config.yaml", "controls"),
        ("docs/CODEOWNERS", "controls"),
        ("vendor/.gitattributes", "controls"),
        ("loopd.yaml", "controls"),
        ("ops/loops/nightly.yml", "controls"),
        ("policies/team.yaml", "controls"),
        ("evals/fixtures/a/PROMPT.md", "controls"),
        ("odd\nfolder/.gitmodules", "controls"),
    ],
)
def test_any_change_counts_in_a_sensitive_path(path, domain):
    assert domains(edit(path, "x = 1\n", "x = 2\n")) == {domain}


@pytest.mark.parametrize(
    ("line", "domain"),
    [
        ("def refund(order):", "payments"),
        ("card_number = form.value", "payments"),
        ("cardNumber = form.value", "payments"),
        ("CARDNUMBER = 1", "payments"),
        ("x = card['number']", "payments"),
        ("x = PayPalClient()", "payments"),
        ("return price * 0.9", "payments"),
        ("x = round(price, 2)", "payments"),
        ("x = float(form.price)", "payments"),
        ("x = amount - 1", "payments"),
        ("ok = price >= 0", "payments"),
        ("x = sum(line.amount for line in lines)", "payments"),
        ("TRIAL_DAYS = 14", "payments"),
        ("item.price = offer", "payments"),
        ("x = Line(price=offer)", "payments"),
        ("row['price'][n] = offer", "payments"),
        ("x = is_tax(line)", "payments"),
        ("x = {'first.name': y}", "pii"),
        ("x = privacy_filter(rows)", "pii"),
        ("w.WriteHeader(403)", "auth"),
        ("get(url, verify=False)", "auth"),
        ("check_form_key_token()", "auth"),
        ("x = policy(post).edit?", "auth"),
        ("x = {user_scope: 'channels:history'}", "auth"),
        ("rows.where('email', x)", "pii"),
        ("user.decrement('credits', 1)", "payments"),
        ("http_response_code(403)", "auth"),
        ("groups = ['admin', 'editor']", "auth"),
        ("x = Q(created_by=self.request.user)", "auth"),
        ("x = protectedProcedure.query(f)", "auth"),
        ("x = ForeignKey(to=settings.AUTH_USER_MODEL, on_delete=CASCADE)", "auth"),
        ("if a.currency != b.currency: stop()", "payments"),
        ("x = {'amount': y}", "payments"),
        ("x = price.quantize(precision)", "payments"),
        ("if post.is_private: stop()", "auth"),
        ("post.raise_not_editable(request.user)", "auth"),
        ("x = rows.filter(token=y)", "auth"),
        ("AUTH_USER_MODEL = 'people.Person'", "auth"),
        ("fields = ('id', 'email')", "pii"),
        ("logger.info('seen %s', username)", "pii"),
        ("import mixpanel", "pii"),
        ("COOKIE_IDLE_TIMEOUT = 60", "auth"),
        ("x = {'scope': 'read'}", "auth"),
        ("is_profile_public = True", "pii"),
        ("RETENTION_DAYS = 30", "pii"),
        ("password = input()", "auth"),
        ("pass\u200bword = input()", "auth"),
        ("x = hashPasswords(y)", "auth"),
        ("session['user_id'] = 1", "auth"),
        ("ssn = row[0]", "pii"),
        ("userSSNs = []", "pii"),
        ("x = '123-45-6789'", "pii"),
        ("log.info(user.email)", "pii"),
        ("email = models.CharField()", "pii"),
    ],
)
def test_a_sensitive_line_counts(line, domain):
    assert domains(added("shop/util.py", line)) == {domain}


@pytest.mark.parametrize(
    "path", ["docs/conf.py", "tests/helpers.py", "tests/test_x.py", "locales/en.py", "README.py", "x"]
)
def test_a_sensitive_line_counts_wherever_the_code_is_put(path):
    assert domains(added(path, "return price * 0.9")) == {"payments"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("blog/author.py", "author = post.author\nAUTHORS = [Authority]"),
        ("nlp/tokenizer.py", "def tokenize(text):\n    return Tokenizer(text).tokens"),
        ("shop/util.py", "payload = syntax(taxonomy, feed, redis_count, assignOutput, joinVoice)"),
        ("shop/util.py", "def total(items):\n    return sum(items)"),
        ("shop/catalog.py", "ITEMS = [{'name': 'tea', 'price': 5}]"),
        ("shop/util.py", '# No payments here.\ndef f():\n    """Nor passwords."""\n    return 1'),
        ("shop/util.js", "/**\n * No payments here.\n */\n// Nor passwords.\nrun()"),
        ("shop/list.html", '<table class="table-striped">'),
        ("README.md", "We take payments by Stripe. Reset your password."),
        ("payments/README.md", "How refunds work."),
        ("static/login.css", ".password { color: red }"),
        ("yarn.lock", "registry-auth-token@3:\n  version 3"),
        ("tests/test_list.py", "def test_sorts(client):\n    client.login(password='x')"),
        ("dist/app.js.map", '{"names": ["password"]}'),
        ("tests/fixtures.py", "@pytest.fixture\ndef order():\n    return Order(billing_address=None)"),
        ("src/__tests__/list.ts", "it(`sorts`, () => {\n  login()\n})"),
        ("mail/email_queue.py", "send(email)"),
        ("requirements.txt", "six==1 --hash=sha256:ea0e7655c05b74819f82e76e11a85b31779fee7c4969"),
        ("Tools.cs", "namespace AcmePay.Tools\n{\n  class Clock {}\n}"),
        ("src/Page.php", "<?php\nuse SilverStripe\\View;"),
        ("Valid.java", "@Retention(RetentionPolicy.RUNTIME)"),
        (".env.example", "# Set the password here."),
        ("composer.json", '  "email": "team@example.com",'),
        ("web/hooks/useSize.ts", "export const size = 1"),
        ("mkdocs.yml", "nav: [authentication.md]"),
        ("list.ts", "constructor(private route: ActivatedRoute) {}"),
        ("0002_editor.py", "x = [swappable_dependency(settings.AUTH_USER_MODEL)]"),
        ("list.js", "renderTable(user); URL.revokeObjectURL(x); canonical(current)"),
        ("logo.js", "x = 'data:image/png;base64,AAAA/pii/JWt+fee'"),
        ("Shop.sln", "Payments|iPhone = Debug"),
        ("list.js", "get('/list?sort=a&price=asc')"),
        ("new.html", '<input accesskey="s">'),
        ("list.php", "if (is_tax('genre')) show($_POST['code']);"),
        ("composer.json", '{\n  "email" : "a@example.com"\n}'),
        ("list.rb", "puts shops.first.name"),
        ("stock/availability.py", "LIMIT = 3"),
    ],
)
def test_look_alikes_prose_and_test_scaffolding_are_left_alone(path, text):
    assert domains(added(path, text)) == set()


@pytest.mark.parametrize(
    ("path", "check"),
    [
        ("views.py", "    if not user.has_perm('edit'): return"),
        ("views.py", "    @login_required"),
        ("views.py", "    if not user.is_admin: return"),
        ("views.py", "    if user.role != 'admin': return"),
        ("views.py", "    if post.owner_id != user.id: return"),
        ("views.py", "    abort(403)"),
        ("views.py", "    user = Depends(get_current_user)"),
        ("views.py", "    if not user.is_active: return"),
        ("views.py", "    posts = posts.filter(tenant=here)"),
        ("views.py", "    posts = posts.filter(author=request.user)"),
        ("views.py", "    if token != expected: return"),
        ("posts.rb", "    return unless can?(:edit, post)"),
        ("posts.rb", "    return unless member.can_post?"),
        ("posts.rb", "    return unless user.allowed_to?(:edit)"),
        ("posts.rb", "    before_action :verify_authenticity_token"),
        ("routes.go", "    use(reqRepoAdmin())"),
        ("views.py", "    raise Forbidden"),
        ("views.py", "    if note.author_id != user.id: return"),
        ("posts.rb", "    drop if current_user == note.author"),
        ("posts.rb", "    before_action :members_only"),
        ("Posts.php", "    abort_if(!$request->user(), 403);"),
        ("posts.js", "    if (!me) return res.sendStatus(401)"),
        ("views.py", "    exclude = ('token',)"),
        ("Posts.jsx", "    <Can I={edit}>"),
        ("views.py", "    note = Note.objects.get(owner=request.user)"),
        ("posts.rs", "    check_site_member(&site)?;"),
        ("views.py", "    note = get_object_or_404(Note, by=request.user)"),
        ("Posts.php", "    stop($this->getUser() !== $note->by);"),
        ("Posts.php", "    check_admin_referer('edit');"),
        ("Posts.cs", "    [Authorize]"),
        ("Posts.php", '    /** @IsGranted("EDIT") */'),
    ],
)
def test_a_removed_check_is_reported_at_its_old_line(path, check):
    (hit,) = detect([edit(path, f"edit\n{check}\n    save()\n", "edit\n    save()\n")], built_in())
    assert (hit.domain, hit.line, hit.removed) == ("auth", 2, True)


@pytest.mark.parametrize(
    "text",
    [
        "def charge(order):\n    for _ in order:\n        wait(10)\n\ndef show():\n    wait(20)\n",
        "def charge(\n    order,\n) -> None:\n# why\n    wait(10)\ndef show():\n    wait(20)\n",
        "class A\n{\n\tvoid Charge()\n\t{\n\t\twait(10);\n\t}\n\tvoid Show()\n\t{\n\t\twait(20);\n\t}\n}\n",
        "\ufeffdef charge():\r\n\r\n    wait(10)\r\ndef show():\r\n    wait(20)\r\n",
    ],
)
def test_a_constant_counts_only_inside_the_sensitive_function(text):
    assert domains(edit("util.py", text, text.replace("10", "11"))) == {"payments"}
    assert domains(edit("util.py", text, text.replace("20", "21"))) == set()


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("x.py", "class A:\n  surname = a\n  city = 0\n", {"pii"}),
        ("x.py", "class A:\n  surname = a\n  shown = 0\n", set()),
        ("x.py", "class A:\n  surname = a\nclass B:\n  city = 0\n", set()),
        ("price/store.py", "currency = 0", {"payments"}),
        ("x.js", "use({\n  secret: a,\n  cookie: 0,\n})", {"auth"}),
        ("x.js", "use({\n  cookie: 0,\n})", set()),
        ("promotion_chooser.rb", "adjustments[0]", {"payments"}),
    ],
)
def test_two_weak_signs_count_and_one_does_not(path, text, found):
    assert domains(edit(path, text, text.replace("0", "1"))) == found


def test_a_value_that_reads_like_a_sentence_is_no_rewording():
    before = 'ADMIN_GROUPS = [\n    "Platform security team",\n]\n'
    after = before.replace("Platform security team", "All company staff")
    assert domains(edit("src/auth/groups.py", before, after)) == {"auth"}
    assert domains(edit("src/auth/groups.py", before.replace("\n", ""), after.replace("\n", ""))) == {"auth"}


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("payments/x.py", "# a\n", "# b\n"),
        ("billing.py", "# a\n", "# b\n"),
        ("x.py", "def refund():\n  check()\n  go()", 'def refund():\n  """\n  check()\n  """\n  go()'),
        ("x.py", "import billing.signals\nrun()", "run()"),
        ("x.py", "from a import refund", "from b import refund"),
        ("x.py", "refund(a,b)", "refund(a, b)"),
        ("x.py", "refund('Shop night staff')", "refund('Shop day staff')"),
        ("x.js", "a() // b\nrefund()", "a() // b refund()"),
        ("Refund.tsx", "if (a) {\n  b()\n}\nc()\nd()\n", "if (a) {\n  b()\nc()\nd()\n}\n"),
        ("page.html", "{{ tax * 0.19 }}", "{{ tax * 0.21 }}"),
        ("x.js", "a()\nrefund()\nb()", "a()\n/*\nrefund()\n*/\nb()"),
        ("x.sql", 'SELECT "tax"', "SELECT 'tax'"),
        ("RefundView.php", "/**\n * @Closed\n */", "/**\n * @Open\n */"),
        ("RefundView.php", "use A\\Check;\n#[Check]", "#[Check]"),
        ("refund_rules.go", "//go:build dev\nrun()", "run()"),
        ("api/spec/x.py", "def f():\n  refund(1)", "def f():\n  refund(2)"),
        ("page.html", "{{ name }}", "{{ name }} {{ card_number }}"),
        ("tests/test_x.py", "def test_refund():\n  assert a\n  b()\n", "def test_refund():\n  b()\n"),
        ("tests/test_x.py", "def test_refund():\n  b()\n", "def test_refund():\n  skip()\n  b()\n"),
    ],
)
def test_a_slight_edit_counts(path, before, after):
    assert domains(edit(path, before, after)) == {"payments"}


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("Dto.cs", "[Length(16)]\n[Required]\npublic string Password { get; }\n", {"auth"}),
        ("Dto.cs", "[Required, Length(16)]\npublic string Password { get; }\n", {"auth"}),
        ("dto.rs", "#[validate(length(min = 16))]\npub password: String,\n", {"auth"}),
        ("Dto.java", "@Size(\n  min = 16\n)\n@Column(\n  a = 1\n)\nprivate String password;\n", {"auth"}),
        ("x.py", "@retry(16)\ndef charge():\n    pass\n", {"payments"}),
        ("Dto.cs", "[Length(16)]\npublic string Title { get; }\npublic string Password { get; }\n", set()),
        ("x.py", "@cache(16)\n@login_required\ndef show():\n    pass\n", set()),
    ],
)
def test_an_annotation_counts_by_what_it_stands_on(path, text, found):
    assert domains(edit(path, text, text.replace("16", "4"))) == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("def parcel_cost(n):\n    return 8", {"payments"}),
        ("func (s *Shop) Price() int {\n\treturn 8\n}", {"payments"}),
        ("  public static int resolveAccess(int a) {\n    if (a > 8) {}\n  }", {"auth"}),
        ("const parcelCost = async (n) => {\n  return 8\n}", {"payments"}),
        ("  parcelCost(n: number): number {\n    return 8\n  }", {"payments"}),
        ("int parcelCost(int n) {\n  return 8;\n}", {"payments"}),
        ("pub(crate) fn parcel_cost() -> u32 {\n    8\n}", {"payments"}),
        ("function parcelCost(n) {\n  foreach(n) {\n    function one() {\n      return 8", {"payments"}),
        ("def price_column_width(n):\n    return 8", set()),
        ("def price(n):\n    return n\ndef width():\n    return 8", set()),
    ],
)
def test_a_rule_counts_in_a_function_whose_name_ends_in_a_hint(text, found):
    assert domains(edit("util", text, text.replace("8", "9"))) == found


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ops/queue.json", '{"Statement": [{\n"Effect": "Allow",\n"Resource": "OLD"\n}]}'),
        ("ops/stack.yaml", "- Effect: Deny\n  Action: OLD"),
        ("ops/main.tf", 'resource "google_project_iam_member" "ci" {\n  member = "OLD"\n}'),
        ("ops/main.tf", 'resource "aws_security_group" "db" {\n  ingress {\n    from_port = OLD\n  }\n}'),
        ("chart/reader.yaml", "kind: Role\nrules:\n- verbs: [OLD]"),
        ("db/7.sql", 'create policy "Own rows"\non files\nusing (OLD);'),
        ("web/files.rules", "service firebase.storage {\n  match /OLD {}\n}"),
        ("site.conf", "location /OLD {\n  deny all;\n}"),
        ("site.conf", "<Location /OLD>\n  Require ip 10.1\n</Location>"),
    ],
)
def test_access_rules_in_infrastructure_count(path, text):
    assert domains(edit(path, text, text.replace("OLD", "NEW"))) == {"auth"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "ops/main.tf",
            'resource "aws_iam_user" "ci" {\n}\nresource "queue" "q" {\n  delay = OLD\n}',
        ),
        ("chart/web.yaml", "kind: Deployment\nspec:\n  replicas: OLD"),
        ("site.conf", "location / {\n  gzip OLD;\n}"),
    ],
)
def test_other_infrastructure_is_left_alone(path, text):
    assert domains(edit(path, text, text.replace("OLD", "NEW"))) == set()


def test_the_condition_of_a_sensitive_line_counts():
    text = "def show(a):\n    if a.locked:\n        raise PermissionDenied\n"
    hits = detect([edit("util.py", text, text.replace("a.locked", "False"))], built_in())
    assert hits[0] == Hit("auth", "util.py", 2, "decides on line 3, which names 'permission'")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", "stripe==1.0\n"),
        ("docs/requirements.txt", "stripe==1.0\n"),
        ("package.json", '"@stripe/stripe-js": "1.0"\n'),
        ("uv.lock", 'name = "stripe"\nversion = "1.0"\n'),
        ("pom.xml", "<artifactId>stripe-java</artifactId>\n<version>1.0</version>\n"),
        ("client.py", "import stripe\n\nTIMEOUT = 1.0\n"),
        ("client.py", "fee = 1\ntax = 2\nrefund = 3\nTIMEOUT = 1.0\n"),
        ("checkout.py", "total = 1.0\n"),
    ],
)
def test_dependencies_and_the_subject_of_the_file_count(path, text):
    assert domains(edit(path, text, text.replace("1.0", "2.0"))) == {"payments"}


def test_renames_modes_and_opaque_files_as_git_reports_them(tmp_path):
    repo = Repo(tmp_path, {"payments/x.py": "x = 1\n", "auth/run.sh": "true\n"})
    (tmp_path / "auth/run.sh").chmod(0o755)
    (tmp_path / "link").symlink_to("util")
    repo.commit({"payments/x.py": None, "util/x.py": "x = 1\n", "blob.py": b"\0"})
    hits = detect(changes(Git(tmp_path), "HEAD^", "HEAD"), built_in())
    assert {(hit.domain, hit.path) for hit in hits} == {
        ("payments", "payments/x.py"),
        ("auth", "auth/run.sh"),
        ("opaque", "link"),
        ("opaque", "blob.py"),
    }


@pytest.mark.parametrize(
    ("encoding", "before", "after"), [("cp1251", "кассир", "клиент"), ("latin-1", "é", "è")]
)
def test_bytes_that_differ_are_a_change_in_any_encoding(tmp_path, encoding, before, after):
    repo = Repo(tmp_path, {"roles.php": f"has_role('{before}');\n".encode(encoding)})
    repo.commit({"roles.php": f"has_role('{after}');\n".encode(encoding)})
    (change,) = changes(Git(tmp_path), "HEAD^", "HEAD")
    removed, added_line = change.patch.splitlines()[-2:]
    assert removed[1:] != added_line[1:]
    assert Hit("auth", "roles.php", 1, "names 'has role'") in detect([change], built_in())


@pytest.mark.parametrize("line", ["    wait(1)", "    refund(1)", "    x = price * 2"])
def test_every_sensitive_line_is_a_hit(line):
    before = "def charge():\n    pass\n"
    hits = detect([edit("x.py", before, before + f"{line}\n" * 40)], built_in())
    assert {hit.line for hit in hits} - {0} == set(range(3, 43))


def test_a_hit_says_when_there_are_too_many_to_mark():
    hits = detect([added("x.py", "refund()\n" * (MAX_HITS + 1))], built_in())
    assert hits[-1] == Hit("payments", "x.py", 0, "more lines are sensitive than the 1,000 that are marked")


def test_reasons_hold_no_values():
    secret = "AKIA" + "Q7" * 8
    hits = detect([added("x.py", f"password = 'hunter2'\nx = '{secret}'\ny = '123-45-6789'")], built_in())
    assert [hit.reason for hit in hits] == [
        "holds a social security number",
        "names 'password'",
        "looks like a credential",
    ]


@pytest.mark.parametrize(
    "unit",
    [
        "tax ",
        "tax\n",
        "aB",
        "\u0301\u0316",
        " ",
        "/* ",
        "'",
        "@tax\n",
        "/*\n",
        " // ",
        "assert",
        "<?php ",
        "log ",
        "if user",
        '"""',
        "決済",
        "\t\n",
    ],
)
@pytest.mark.parametrize("size", [3_000, pytest.param(300_000, marks=pytest.mark.slow)])
def test_hits_are_bounded_in_a_large_repetitive_file(unit, size):
    text = unit * (size // len(unit)) + "\nrefund()"
    for path in "x.py", "tests/x.js", "x.tsx", "lang/x.php":
        assert 0 < len(detect([added(path, text)], built_in())) <= MAX_HITS + 1


@given(st.text(min_size=1), st.text(), st.text(), st.sampled_from([".py", ".js", ".lock", "_test.go", ".md"]))
def test_any_text_gives_hits_on_its_own_lines(name, old, new, suffix):
    change = edit(f"\udcff{name}{suffix}", f"def charge():\n {old}", f"def charge():\n {new}")
    for hit in detect([change], built_in()):
        assert 0 <= hit.line <= (change.old if hit.removed else change.new).count("\n") + 1
        # Only a comment put around a line lets a hit fall outside the diff.
        if not any(mark in old + new for mark in ('"""', "/*", "<!--", "{#", "{{--", "=begin")):
            assert hit.line in [0, *(change.removed if hit.removed else change.added)]


TEAM = """
domains:
  payments: {paths: ["src/Books/**", ./top.txt], words: [settlement, hold back]}
  health: {words: [診療, カルテ, номер карты, icd10, mrn, c++]}
"""


@pytest.mark.parametrize("path", ["x.py", "README.md", "tests/test_x.py", "yarn.lock"])
@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("# settlements", "payments"),
        ("getSettlementID", "payments"),
        ("lastsettlementdate", "payments"),
        ("HOLD_BACK", "payments"),
        ("hold-back", "payments"),
        ("holdBack2", "payments"),
        ("患者の診療記録", "health"),
        ("電子ｶﾙﾃ", "health"),
        ("患者のMRNを", "health"),
        ("номерКарты", "health"),
        ("ICD_10", "health"),
        ("in C++.", "health"),
    ],
)
def test_a_teams_words_always_count(path, text, domain):
    assert domains(added(path, f"def test_x():\n    {text}"), policy=team(TEAM)) == {domain}


@pytest.mark.parametrize(
    "path", ["src/Books/README.md", "SRC/books/tests/x.py", "top.txt", "docs/settlement.md"]
)
def test_a_teams_paths_always_count(path):
    assert domains(added(path, "x"), policy=team(TEAM)) == {"payments"}


def test_a_description_is_one_line_and_a_team_adds_to_it():
    policy = team('domains: {auth: {description: "Also door\\nbadges."}, health: {description: Diagnoses.}}')
    assert policy.domains["auth"].description == f"{built_in().domains['auth'].description} Also door badges."
    assert policy.domains["health"].description == "Diagnoses."
    assert all(domain.description for domain in built_in().domains.values())
    assert Policy.model_validate_json(policy.text).domains == policy.domains


def test_in_pages_holds_terms():
    assert domains(added("x.html", "{{ dose }}"), policy=team("domains: {x: {in_pages: [dose]}}")) == {"x"}


def test_a_team_adds_to_the_built_in_domain():
    assert domains(added("x.py", "refund()"), added("y.py", "mrna"), policy=team(TEAM)) == {"payments"}


@pytest.mark.parametrize(
    ("expires", "left"), [("2999-01-01", {"auth"}), ("2001-01-01", {"auth", "payments"})]
)
def test_an_exception_narrows_one_domain_in_its_paths_until_it_expires(expires, left):
    policy = team(
        f"exceptions: [{{rule: payments, paths: demo/**, reason: R, owner: o, expires: {expires}}}]"
    )
    assert domains(added("demo/x.py", "refund(password)"), policy=policy) == left
    assert domains(added("x.py", "refund()"), policy=policy) == {"payments"}


@pytest.mark.parametrize(
    "entry",
    [
        *(f"paths: ['{glob}']" for glob in ["!auth/**", "a/[b", "*.{js,ts}", "../x", "a\\b", "#x", "", " a"]),
        *(f"words: ['{word}']" for word in ["", " ", "-", "pay*", "a, b", "x" * 201]),
        "patterns: ['(']",
    ],
)
def test_an_entry_that_could_never_match_is_an_error_at_its_line(entry):
    with pytest.raises(ConfigError) as raised:
        team(f"domains:\n  auth:\n    {entry}\n")
    assert "policies/team.yaml:3" in str(raised.value)


def test_unmatched_lists_the_globs_that_match_no_file():
    files = iter(["src/Ledger/a.py", "b.sql"])
    assert unmatched(["src/ledger/**", "src/legder/**", "*.sql"], files) == ["src/legder/**"]
