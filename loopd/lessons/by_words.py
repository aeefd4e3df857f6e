"""Grouping remarks by the words that they share, in a folder that has no agent to ask."""

import re
from collections import defaultdict
from functools import lru_cache
from math import sqrt

SIMILAR = 0.44
"""The least cosine between two remarks' stems. Below it, unrelated remarks start to meet."""
MAX_WORDS = 60

_PLACE = re.compile(
    r"\b\w+://\S+|(?<![\w./-])[\w./-]{1,200}\.(?:\w{1,5}:\d\S*|(?:py|[jt]sx?|go|rb|java|md|rs|php)\b)"
    r"|(?<![\w.-])[\w.-]{1,100}/[\w./-]{1,200}\.\w{1,5}\b",
    re.ASCII,
)
_WORD = re.compile(r"(?:(?=\w)[\u3040-\u9fff])+|[^\W\d_\u3040-\u9fff][^\W\d\u3040-\u9fff]+")
_FILLER = frozenset(
    """about add added adding after again all also always an and any are as at avoid be because been before
    better both but by call calls can case change changed changes code consider could currently did do does
    doesn don done each else etc even file fix fixed for from function get give good has have here how if in
    inside instead into is isn it its just keep left leftover lgtm like line lines ll longer looks make makes
    may maybe me means method might missing more move must need needs never new nice nit no not now of ok on
    once one only or other otherwise our out over pass please possible probably proper properly rather really
    replace right same see seems should since so some something still sure switch than thank thanks that the
    their them then there these they think this those to too up use used uses using very want was way we well
    were what when where which while who why will with without work would you your""".split()  # noqa: SIM905
)


def words(text: str) -> list[str]:
    """The telling words of a remark, in order, without the place that it points at."""
    found: list[str] = []
    for word in _WORD.findall(_PLACE.sub(" ", text[:2000].lower())):
        if "\u3040" <= word[0] <= "\u9fff":  # written without spaces, so pairs of characters stand for words
            found += [word[at : at + 2] for at in range(len(word) - 1)]
        elif word not in _FILLER:
            found.append(word)
    return list(dict.fromkeys(found))[:MAX_WORDS]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if "_" in word:  # a name from the code
        return word
    bare = re.sub(r"(?<=\w{3})(?:ies|ied|ing|ed|er|es|e|s|ly|y)$", "", word)
    return re.sub(r"(\w)\1$", r"\1", bare)[:6]


class Groups:
    """A text joins the group whose first text it is most like, so later texts never move an earlier one."""

    def __init__(self) -> None:
        self._firsts: list[frozenset[str]] = []
        self._exactly: dict[frozenset[str], int] = {}
        self._with_stem: dict[str, set[int]] = defaultdict(set)

    def find(self, text: str) -> int | None:
        return self._nearest(frozenset(map(_stem, words(text))))

    def add(self, text: str) -> int | None:
        """The text's group, which may be new. None if it says nothing."""
        stems = frozenset(map(_stem, words(text)))
        if (group := self._nearest(stems)) is not None or not stems:
            return group
        group = self._exactly[stems] = len(self._firsts)
        self._firsts.append(stems)
        for stem in stems:
            self._with_stem[stem].add(group)
        return group

    def _nearest(self, stems: frozenset[str]) -> int | None:
        if stems in self._exactly:
            return self._exactly[stems]
        once: set[int] = set()
        twice: set[int] = set()  # one word in common proves nothing
        for groups in sorted((self._with_stem[each] for each in stems if each in self._with_stem), key=len):
            twice |= once & groups
            once |= groups
        firsts = {group: self._firsts[group] for group in sorted(twice)}
        scores = {
            group: len(stems & first) / sqrt(len(stems) * len(first)) for group, first in firsts.items()
        }
        best = max(scores, key=scores.__getitem__, default=None)
        return best if best is not None and scores[best] >= SIMILAR else None
