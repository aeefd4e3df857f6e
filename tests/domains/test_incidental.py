"""Edits near sensitive code that are not about it, each beside a twin that is."""

import pytest

from tests.domains.test_detect import domains, edit

COLUMNS = ", ".join(f"column_{letter}" for letter in "abcdefghijkl")
LONG_IF = "if user.is_staff:\n" + "".join(f"    step({letter})\n" for letter in "abcdefgh")
GUARDED = "{% if a %}\n  {{ user.phone }}\n{% endif %}\n{{ b }}\n"

TWINS = {
    "a long list": ("x.py", f"show(id, name, phone, {COLUMNS})", ("column_k", "z"), ("phone", "mask(phone)")),
    "the head of a long list": ("x.rb", f"only_login({COLUMNS})\nx({COLUMNS}, z)", (", z", ""), ("_k", "_z")),
    "a base class": (
        "x.py",
        "class Page(PermissionRequired):\n    def get(self):\n        return a\n",
        ("return a", "return b"),
        ("PermissionRequired", "View"),
    ),
    "a parameter": (
        "x.py",
        "def show(auth):\n    a()\ndef auth():\n    b()\n",
        ("a()", "z()"),
        ("b()", "z()"),
    ),
    "guarded work": ("x.py", LONG_IF, ("(h)", "(z)"), ("(a)", "(z)")),
    "an import": (
        "x.py",
        "from a import refund, b\nb()\n",
        ("b\nb()", "c\nc()"),
        ("a import refund, b\nb()", "z import refund, b\nb(1)"),
    ),
    "a sentence": (
        "x.py",
        "tip = 'You can pay at the door'\nif a:\n    raise E('You are not allowed to do that')\n",
        ("the door", "the desk"),
        ("\n    raise E('You are not allowed to do that')", "\n    pass"),
    ),
    "another tag": ("x.html", "<a>{{ user.phone|mask }}</a><a>{{ b }}</a>", ("{ b", "{ c"), ("|mask", "")),
    "a link": ("login.html", '<a href="/help">', ("/help", "/faq"), ("/help", "//example.com/?a=1")),
    "a new condition": (
        "x.html",
        GUARDED,
        (GUARDED, "{% if z %}\n  " + GUARDED.replace("\n", "\n  ") + "{% endif %}"),
        ("{% if a %}\n  {{ user.phone }}\n{% endif %}", "{{ user.phone }}"),
    ),
    "a component": (
        "Invoice.tsx",
        "const rows = sorted(lines)\nawait save(lines)\n",
        ("sorted", "reversed"),
        ("save(lines)", "save(rows)"),
    ),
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


def test_a_page_behind_the_login_counts_only_when_it_comes_or_goes():
    path = "routes/_authenticated/list.tsx"
    assert domains(edit(path, "a(1)", "a(2)")) == set()
    assert domains(edit(path, "a(1)", None)) == {"auth"}
