"""What one run gets wrong, counted in one reading of its captions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ...data.split import Split
from ...errors import InputError
from .reader import SCORES, Reader

KINDS = {
    "wrong_modality": ("modality", "contradicted"),
    "wrong_region": ("region", "contradicted"),
    "wrong_side": ("side", "contradicted"),
    "wrong_negation": ("finding", "contradicted"),
    "unsupported_findings": ("finding", "unsupported"),
    "omitted_findings": ("finding", "omitted"),
    "wrong_plane": ("plane", "contradicted"),
    "wrong_size": ("size", "contradicted"),
}
"""Each kind of mistake, as the reader's kind of fact and its verdict."""
UNSAID = "none"
# "Far more often" is twice as often, by a gap of two standard deviations of the counts.
_FAR_RATIO, _FAR_DEVIATIONS = 2, 2
_KIND_OF = {verdict: kind for kind, verdict in KINDS.items()}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![\d\s])|\n")


class Count(NamedTuple):
    """On how many images the run and the references say one thing."""

    text: str
    captions: int
    references: int

    @property
    def deviations(self) -> float:
        return (self.captions - self.references) / math.sqrt(self.captions + self.references)


class Mistakes:
    def __init__(self, reader: Reader, captions: Sequence[str], gold: Split, advance: Callable[[int], None]) -> None:
        self._reader, self._captions, self._gold, self._concepts = reader, captions, gold, _concepts_of(gold)
        self.scores: dict[str, list[float]] = {name: [] for name in SCORES}
        self.modalities: dict[str, Counter[str]] = defaultdict(Counter)
        """By the gold's modality, the count of each that the captions name."""
        self.empty = sum(not caption.strip() for caption in captions)
        self.foreign_captions = self.foreign_references = 0
        self._said: Counter[str] = Counter()
        self._known: Counter[str] = Counter()
        self._found: dict[str, Counter[int]] = {kind: Counter() for kind in KINDS}
        for index in range(len(captions)):
            self._add(index, self._explain(index))
            advance(1)

    def _explain(self, index: int) -> dict[str, Any]:
        return self._reader.explain(self._captions[index], self._gold.references[index], self._concepts[index])

    def _add(self, index: int, explained: dict[str, Any]) -> None:
        ours, theirs = explained["candidate"], explained["reference"]
        for name, values in self.scores.items():
            values.append(math.nan if (value := explained["scores"][name]) is None else value)
        self.foreign_references += not theirs["english"]
        self.foreign_captions += not ours["english"]
        if not (ours["english"] and theirs["english"]):
            return
        self._said.update(ours["findings"])
        # Of several references the first, so that the count is the same for every run.
        self._known.update((self._reader.read(self._gold.captions[index]) if theirs["index"] else theirs)["findings"])
        for verdict in explained["verdicts"]:
            if kind := _kind_of(verdict):
                self._found[kind][index] += 1
        if gold := _gold_modality(explained):
            self.modalities[gold][
                gold if explained["scores"]["wrong_modality"] == 0 else ours["modality"] or UNSAID
            ] += 1

    def images_with(self, kind: str) -> int:
        return len(self._found[kind])

    def findings(self, direction: int) -> list[Count]:
        """Those stated far more (1) or less (-1) often than in the references, the clearest first."""
        counts = (Count(name, self._said[name], self._known[name]) for name in sorted(self._said | self._known))
        far = [
            count
            for count in counts
            if direction * count.deviations >= _FAR_DEVIATIONS and max(count[1:]) >= _FAR_RATIO * min(count[1:])
        ]
        return sorted(far, key=lambda count: -direction * count.deviations)

    def sentences(self, top: int) -> list[Count]:
        """Those that recur in the most captions."""
        spellings: dict[str, str] = {}
        ours, theirs = (_count_sentences(texts, spellings) for texts in (self._captions, self._gold.captions))
        return [Count(spellings[key], count, theirs[key]) for key, count in ours.most_common(top) if count > 1]

    def worst(self, kind: str, top: int) -> list[dict[str, Any]]:
        """The most mistakes of the kind first, then the lowest `facts`. A caption that recurs is shown once."""
        found, facts = self._found[kind], self.scores["facts"]
        chosen: dict[str, int] = {}
        for index in sorted(found, key=lambda index: (-found[index], 1 if math.isnan(facts[index]) else facts[index])):
            if len(chosen) == top:
                break
            chosen.setdefault(self._captions[index], index)
        return [self._example(kind, index) for index in chosen.values()]

    def _example(self, kind: str, index: int) -> dict[str, Any]:
        explained = self._explain(index)
        return {
            "id": self._gold.ids[index],
            "facts": explained["scores"]["facts"],
            "candidate": self._captions[index],
            "reference": self._gold.references[index][explained["reference"]["index"]],
            "verdicts": [verdict for verdict in explained["verdicts"] if _kind_of(verdict) == kind],
        }


def _concepts_of(gold: Split) -> Sequence[Sequence[str]]:
    try:
        return gold.manual_concepts or gold.concepts
    except InputError:
        return [[]] * len(gold)


def _kind_of(verdict: dict[str, Any]) -> str | None:
    kind = _KIND_OF.get((verdict["kind"], verdict["verdict"]))
    # Not to mention what the reference denies is no missed finding.
    return None if kind == "omitted_findings" and verdict["reference"].get("status") == "absent" else kind


def _gold_modality(explained: dict[str, Any]) -> str | None:
    judged = (each["reference"]["family"] for each in explained["verdicts"] if each["kind"] == "modality")
    return explained["reference"]["modality"] or next(judged, None)


def _count_sentences(texts: Iterable[str], spellings: dict[str, str]) -> Counter[str]:
    """In how many texts each stands, whatever its case and punctuation."""
    counts: Counter[str] = Counter()
    for text in texts:
        sentences, keys = _SENTENCE_END.split(text.strip()), {}
        for sentence in sentences:
            words = re.findall(r"\w+", sentence.casefold())
            # One word among other sentences is most often an abbreviation, such as "Fig."
            if len(words) > (len(sentences) > 1):
                keys[key := " ".join(words)] = 1
                spellings.setdefault(key, sentence.strip())
        counts.update(keys)
    return counts
