import pytest

from loopd.policy import identifiers
from tests.domains.changes import added, domains, edit

CARD = "4929 7381 0264 5178"
IBAN = "NL91 ABNA 0417 1643 00"


@pytest.mark.parametrize(
    ("number", "name"),
    [
        (CARD, "a card number"),
        (CARD.replace(" ", ""), "a card number"),
        ("3782-822463-10005", "a card number"),
        (IBAN, "an IBAN"),
        (IBAN.replace(" ", ""), "an IBAN"),
        ("85.07.30-033.28", "a Belgian national number"),
        ("390.533.447-05", "a Brazilian CPF"),
        ("360426199101010071", "a Chinese resident id"),
        ("2 95 10 99 126 111 93", "a French NIR"),
        ("2341 2341 2346", "an Aadhaar number"),
        ("6214 9832 0257", "a Japanese My Number"),
        ("971013-9019902", "a Korean resident number"),
        ("BOXW310820HNERXN09", "a Mexican CURP"),
        ("880320-0016", "a Swedish personal number"),
        ("756.9217.0769.85", "a Swiss AHV number"),
    ],
)
def test_a_number_is_found_only_while_its_checksum_holds(number, name):
    found = list(identifiers.find(f"first\nrow,{number},end"))
    assert [(each.name, each.line, each.text) for each in found] == [(name, 2, number)]
    mistyped = number[:-1] + str((int(number[-1]) + 1) % 10)
    assert name not in [each.name for each in identifiers.find(mistyped)]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("BE68 5390 0754 7034 BIC GKCCBEBB", "BE68 5390 0754 7034"),
        (f"{CARD} 12/29", CARD),
        (f"カード{CARD}です", CARD),
        ("Born with 536-90-4399.", "536-90-4399"),
        ("id=131052-308T", "131052-308T"),
        ("<b>RCCMNL83S18D969H</b>", "RCCMNL83S18D969H"),
        ("'54362315K'", "54362315K"),
        ("(X2482300W)", "X2482300W"),
    ],
)
def test_the_words_around_a_number_do_not_hide_it(text, number):
    assert [each.text for each in identifiers.find(text)] == [number]


@pytest.mark.parametrize("form", ["0.{}", "{}7", "ab{}", "{}.5"])
def test_a_part_of_something_longer_is_no_number(form):
    assert list(identifiers.find(form.format(CARD.replace(" ", "")))) == []


@pytest.mark.parametrize("path", ["docs/notes.md", "tests/rows.csv", "tests/test_x.py", "x.py", "yarn.lock"])
@pytest.mark.parametrize(
    ("number", "found"), [(CARD, {"payments", "pii"}), (IBAN, {"payments"}), ("390.533.447-05", {"pii"})]
)
def test_a_number_counts_in_any_file_where_its_line_changes(path, number, found):
    text = f"def test_x():\n    pass\n# {number}\n"
    assert domains(added(path, text)) == found
    assert domains(edit(path, text, text + "x = 1\n")) == set()


def test_only_a_test_may_use_a_made_up_number():
    text = "def test_x():\n    send('4242 4242 4242 4242', '123-45-6789')\n"
    assert domains(added("tests/test_x.py", text)) == set()
    assert domains(added("docs/notes.md", text)) == {"payments", "pii"}
