"""Grouping remarks that make the same point, by the words that they share. No model is asked."""

import re
from collections import Counter, defaultdict

SIMILAR = 0.55
MAX_WORDS = 60

_PLACE = re.compile(
    r"\w+://\S+|[\w./-]{1,200}\.\w{1,5}:\d+\S*|[\w.-]{1,100}/[\w./-]{1,200}\.\w{1,5}\b|\b[\w-]{1,100}\.(?:py|[jt]sx?|go|rb|java|md|rs|php)\b"
)
_WORD = re.compile(r"[\u3040-\u9fff]+|[^\W\d_\u3040-\u9fff]{2,}")
_FILLER = frozenset(
    """about again also always an and any are as at be because been but by call calls can could did do
    does don done each fix fixed for from good has have here how if in instead into is isn it its
    just lgtm line lines ll looks may me must need needs never nice nit no not of ok on once one
    only or our please rather should so still than thank thanks that the their them then there these
    they this those to too use used uses using was we were what when where which while why will with
    would you your""".split()  # noqa: SIM905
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


def _stems(text: str) -> frozenset[str]:
    stems = (re.sub(r"(?<=\w{3})(?:ing|ed|er|es|e|s)$", "", word) for word in words(text))
    return frozenset(re.sub(r"(\w)\1$", r"\1", stem) for stem in stems)


class Groups:
    """A text joins the group whose first text it is most like, so later texts never move an earlier one."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._with_stem: dict[str, list[int]] = defaultdict(list)

    def find(self, text: str) -> int | None:
        stems = _stems(text)
        shared = Counter(group for stem in stems for group in self._with_stem.get(stem, ()))
        scores = {
            group: 2 * count / (len(stems) + self._sizes[group])
            for group, count in shared.items()
            if count > 1 or len(stems) == self._sizes[group]
        }
        best = max(sorted(scores), key=scores.__getitem__, default=None)
        return best if best is not None and scores[best] >= SIMILAR else None

    def add(self, text: str) -> int | None:
        """The text's group, which may be new. None if it says nothing."""
        if (group := self.find(text)) is not None or not (stems := _stems(text)):
            return group
        for stem in stems:
            self._with_stem[stem].append(len(self._sizes))
        self._sizes.append(len(stems))
        return len(self._sizes) - 1
