"""Choosing the phrases whose presence in a caption best tells that its image has a tag."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from harness import toolkit

_LONGEST = 3
_MOST_LEARNED = 4
_LEAST_CAPTIONS = 3
_LEAST_PRECISION = 0.6
# A longer phrase takes a shorter one's place if it is there in this share of the captions that the shorter one adds.
_NEARLY_ALWAYS = 0.9
_ENDS_A_PHRASE = re.compile(r"[^\w\s-]|_|(?<!\w)-|-(?!\w)")


def learn_wordings(
    captions: Sequence[str], concepts: Sequence[Sequence[str]], names: Mapping[str, str]
) -> dict[str, list[str]]:
    """For each tag with any: its name, and up to four phrases that each raise the F1 of "says one" against "has it"."""
    table, images_of = _Table(captions), defaultdict(list)
    for image, row in enumerate(concepts):
        for tag in set(row):
            images_of[tag].append(image)
    wordings = {}
    for tag in sorted(images_of.keys() | names.keys()):
        name = " ".join(toolkit.words_of(names.get(tag, "")))
        phrases = [name] if name else []
        if tag in images_of:
            phrases += table.telling(images_of[tag], name)
        if phrases:
            wordings[tag] = [table.as_written(phrase) for phrase in phrases]
    return wordings


def _phrases(caption: str) -> Iterator[str]:
    """As written, but for the capital that starts a sentence."""
    for stretch in _ENDS_A_PHRASE.split(caption):
        words = stretch.split()
        if words and words[0][1:].islower():
            words[0] = words[0].lower()
        for length in range(1, _LONGEST + 1):
            yield from (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


class _Table:
    """Which captions hold which phrases."""

    def __init__(self, captions: Sequence[str]) -> None:
        forms = Counter(form for caption in captions for form in _phrases(caption))
        self._forms: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for form, count in forms.most_common():
            self._forms.setdefault(form.casefold(), form)
            uses[form.casefold()] += count
        self._phrases = sorted(phrase for phrase, count in uses.items() if count >= _LEAST_CAPTIONS)
        self._columns = {phrase: column for column, phrase in enumerate(self._phrases)}
        rows = [{self._columns.get(form.casefold(), -1) for form in _phrases(each)} - {-1} for each in captions]
        columns, ends = [column for row in rows for column in row], np.cumsum([0, *map(len, rows)])
        shape = len(captions), len(self._phrases)
        self._holds = sparse.csr_array((np.ones(len(columns), np.int32), np.array(columns, np.int64), ends), shape)
        self._by_phrase, self._totals = self._holds.tocsc(), self._holds.sum(0)

    def as_written(self, phrase: str) -> str:
        return self._forms.get(phrase, phrase)

    def _captions_with(self, column: int) -> np.ndarray:
        return self._by_phrase.indices[slice(*self._by_phrase.indptr[column : column + 2])]

    def telling(self, images: list[int], name: str) -> list[str]:
        tagged, said = np.zeros((2, self._holds.shape[0]), bool)
        tagged[images] = True
        if name in self._columns:
            said[self._captions_with(self._columns[name])] = True
        chosen: list[str] = []
        while len(chosen) < _MOST_LEARNED:
            hits = self._holds[np.flatnonzero(tagged & ~said)].sum(0)
            added = self._totals - self._holds[np.flatnonzero(said)].sum(0)
            before = (tagged & said).sum(), said.sum() + len(images)
            gains = (before[0] + hits) / (before[1] + added) - before[0] / before[1]
            usable = np.flatnonzero((hits >= _LEAST_CAPTIONS) & (hits >= _LEAST_PRECISION * added) & (gains > 0))
            if not len(usable):
                break
            best = usable[gains[usable].argmax()]
            around = [
                column
                for column in usable[hits[usable] >= _NEARLY_ALWAYS * hits[best]]
                if f" {self._phrases[best]} " in f" {self._phrases[column]} "
            ]
            best = max(around, key=lambda column: self._phrases[column].count(" "))
            chosen.append(self._phrases[best])
            said[self._captions_with(best)] = True
        return chosen
