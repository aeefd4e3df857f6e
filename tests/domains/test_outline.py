"""Edits near sensitive code that are not about it, each beside a twin that is."""

import pytest

from tests.domains.changes import domains, edit

COLUMNS = ", ".join(f"column_{letter}" for letter in "abcdefghijkl")
STEPS = "        a()\n" * 4
LONG_IF = "if user.is_staff:\n" + "".join(f"    step({letter})\n" for letter in "abcdefgh")

TWINS = {
    "a base class": (
        "x.py",
        f"class Page(PermissionRequired):\n    def get(self):\n{STEPS}        return a\n",
        ("return a", "return b"),
        ("PermissionRequired", "View"),
    ),
    "a parameter": (
        "x.py",
        f"def show(auth):\n{STEPS}        c()\ndef auth():\n{STEPS}        b()\n",
        ("c()", "z()"),
        ("b()", "z()"),
    ),
    "guarded work": ("x.py", LONG_IF, ("(h)", "(z)"), ("(a)", "(z)")),
    "a hint in a path": ("UserAbility.ts", "a(b)\nc(grant)\n", ("a(b)", "a(z)"), ("c(", "z(")),
    "a file's name": ("session.py", "name = a\nLIMIT = 30\n", ("= a", "= b"), ("30", "60")),
}


@pytest.mark.parametrize(("path", "text", "harmless", "sensitive"), TWINS.values(), ids=TWINS)
def test_only_the_sensitive_twin_counts_and_the_harmless_one_does_not_hide_it(
    path, text, harmless, sensitive
):
    assert harmless[0] in text
    assert domains(edit(path, text, text.replace(*harmless))) == set()
    found = domains(edit(path, text, text.replace(*sensitive)))
    assert found
    assert domains(edit(path, text, text.replace(*sensitive).replace(*harmless))) == found


ROUTE = '<Route path="/a" element={<RequireAuth><A /></RequireAuth>} />\n'
STAFF = "{% if user.is_staff %}"


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("App.tsx", ROUTE, '<Route path="/a" element={<A />} />\n' + ROUTE.replace("A /", "C /")),
        ("a.html", f"{STAFF}\na\nb\n", f"{{% if user %}}\na\nb\n{STAFF}<a>c</a>{{% endif %}}\n"),
        ("Cart.tsx", "let tax = true\nlet wide = false\n", "let tax = false\nlet wide = true\n"),
        ("x.py", "from payments.gateway import go\ngo(a)\n", ""),
        ("x.py", LONG_IF, LONG_IF.replace("    step(h)", "step(h)")),
        ("x.py", LONG_IF + "z()\nz()\n", LONG_IF.replace("    step(h)\n", "") + "z()\nz()\nstep(h)\n"),
        ("x.py", "if a.is_staff:\n    b()", "if a.is_staff:\n" + "    # why\n" * 3 + "    c()\n    b()"),
    ],
)
def test_another_edit_does_not_stand_in_for_the_sensitive_one(path, before, after):
    assert domains(edit(path, before, after))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Login.razor", "<p></p>\n@code {\n  Check(OLD);\n}"),
        ("Login.cshtml", "<p></p>\n@{\n  Check(OLD);\n}"),
        ("login.jsp", "<p></p>\n<%\n  check(OLD);\n%>"),
        ("invoice.blade.php", "@php\n  add(OLD);\n@endphp"),
        ("views/a.php", "<p></p>\n<?php $discount = OLD; ?>"),
        ("views/a.php", "<p></p>\n<?php if ($order->paid) { ship(OLD); } ?>"),
        ("invoice.html.twig", "{% set vat = OLD %}"),
        ("billing/actions.tsx", '"use server"\nconst to = OLD'),
        ("routes/refund.tsx", "export async function action() {\n  const to = OLD\n}"),
        ("app/api/invoice/route.tsx", "const to = OLD"),
        ("routes/public/orders.js", "function invoice() {\n  const to = OLD\n}"),
        ("billing/Plans.tsx", "<Pay amount={OLD} />"),
        ("auth/App.tsx", '<Gate\n  level="OLD"\n>'),
        ("App.tsx", '<RequireRole for="OLD">'),
        ("post.rb", f"class PostPolicy < ApplicationPolicy\n  def destroy?\n{STEPS}    OLD\n  end\nend"),
        ("x.py", "def check(user, password):\n    a()\n    return OLD"),
        ("x.py", 'q = "select id from users where password is OLD and an = 1"'),
        ("app/api/tests/route.ts", "function get() {\n  requireAuth(OLD)\n}"),
        ("api/openapi-spec.yaml", "security:\n  - bearerAuth: [OLD]"),
        ("ab-test.ts", 'function f() {\n  const price = base * OLD\n  return /x/.test("a")\n}'),
        ("Cart.tsx", "const total = OLD + tax"),
        ("Cart.tsx", "const total = discountOLD(sum)"),
        ("billing/Pay.tsx", "mutate({\n  sum: order.OLD,\n})"),
        ("billing/Pay.tsx", 'api.put(url, "OLD")'),
        ("billing/page.tsx", "export default async function Page() {\n  mark(OLD)\n}"),
        ("auth/Gate.tsx", "function Gate() {\n  return <OLD />\n}"),
        ("payments/new.html.erb", "<%= f.hidden_field :sum, value: OLD %>"),
        ("payments/new.blade.php", "{!! Form::hidden('sum', $OLD) !!}"),
        ("x.php", "$OLD->session()->invalidate();"),
        ("x.py", 'log.info("We will reset the password to %s", OLD)'),
        ("Plan.tsx", "await cancelSubscription(OLD)"),
        ("auth/App.tsx", '<Provider\n  cache="OLD"\n>'),
        ("x.js", "if (a.isAdmin ||\n" + "    b ||\n" * 4 + "    OLD) {\n}"),
        ("x.js", f"use({{{COLUMNS}, allowedOrigins: [{COLUMNS}, OLD]}})"),
        ("a.blade.php", "@can('OLD', $post)"),
        ("views/a.php", "<?= Login::widget([\n" + "  'a' => b,\n" * 4 + "  'tries' => OLD,\n]) ?>"),
        (".dockerignore", "credentials-OLD.json"),
        ("package.json", '{\n  "email": "send --password OLD"\n}'),
    ],
)
def test_a_rule_counts_where_it_looks_like_a_page_or_a_test(path, text):
    assert domains(edit(path, text, text.replace("OLD", "NEW")))


@pytest.mark.parametrize(
    ("path", "text", "harmless", "sensitive"),
    [
        ("x.py", "fee = a // b\n# whole\n", ("whole", "round"), ("// b", "// c")),
        ("x.php", "/*\n| Set the password.\n*/\nlogin(a);\n", ("Set", "Put"), ("(a)", "(b)")),
        ("Dockerfile", "# No password.\nENV SECRET=a\n", ("No", "Never a"), ("=a", "=b")),
        ("x.php", "# Set the password.\n#[Login(a)]\n", ("Set", "Put"), ("(a)", "(b)")),
        ("x.xml", "<!-- Set the\n password -->\n<login a='b'/>\n", ("Set", "Put"), ("'b'", "'c'")),
        (
            "x.xml",
            "<!-- a -->\n<login/>\n<!-- b -->\n",
            (" a ", " c "),
            ("a -->\n<login/>\n<!--", "a\n<login/>\n"),
        ),
    ],
)
def test_a_comment_is_harmless_and_hides_no_code(path, text, harmless, sensitive):
    assert domains(edit(path, text, text.replace(*harmless))) == set()
    assert domains(edit(path, text, text.replace(*sensitive)))


@pytest.mark.parametrize(
    ("path", "text", "gone"),
    [
        (
            "routes.js",
            "import guard from './auth'\nuse(guard)\nrun()\n",
            "import guard from './auth'\nuse(guard)\n",
        ),
        ("a.vue", "import RequireAdmin from './a'\n<require-admin />\n", "import RequireAdmin from './a'\n"),
        ("settings.py", "from .a import DEBUG, CSRF_COOKIE_SECURE\nrun()\n", ", CSRF_COOKIE_SECURE"),
        ("auth.ts", "import type { A } from './a'\nrun(A)\n", "type "),
        ("a.php", "if (!$ok) {\n  wp_die( __( 'No permission', 'acme' ) );\n}\n", "!"),
        ("a.py", "show(_('Hello {u.name} {u.ssn}'))\n", " {u.ssn}"),
        ("a.html", "<!-- ko if: !isAdmin -->\n", "!isAdmin"),
        ("config/de.json", '{"vat": "190"}', "0"),
        ("config/es.json", '{"verify_ssl": true, "a": "b"}', '"verify_ssl": true, '),
        ("app.properties", "db.password=a # bc", "c"),
        ("localization/de.xml", '<tax rate="19" />', "9"),
        ("docs/config.js", "const adminPassword = 'old1';", "1"),
        (
            "lang/edit.php",
            "<?php\n" + "$a = 'b';\n" * 70 + "if (!is_admin()) {\n  return;\n}\n",
            "  return;\n",
        ),
        ("Dockerfile", "ENV TOKEN_MAX_AGE=900\n", "00"),
        ("a.js", "f({\n  borderTaxRate: '0.19',\n})\n", "9"),
    ],
)
def test_what_only_resembles_tidying_or_wording_counts(path, text, gone):
    assert domains(edit(path, text, text.replace(gone, "")))
