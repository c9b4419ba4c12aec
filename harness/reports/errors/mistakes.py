"""What one run gets wrong, and on which images, from one reading of its captions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ...data.split import Split
from ...errors import InputError
from .reader import Reader

KINDS = {
    "wrong_modality": ("modality", "contradicted"),
    "wrong_region": ("region", "contradicted"),
    "wrong_side": ("side", "contradicted"),
    "wrong_negation": ("finding", "contradicted"),
    "unsupported_findings": ("finding", "unsupported"),
    "omitted_findings": ("finding", "omitted"),
    "wrong_plane": ("plane", "contradicted"),
    "wrong_size": ("size", "contradicted"),
    "wrong_severity": ("severity", "contradicted"),
    "wrong_change": ("change", "contradicted"),
    "wrong_position": ("position", "contradicted"),
}
"""Each kind of mistake, as the reader's kind of fact and its verdict."""
UNSAID = "none"
"""The modality of a caption that names none."""
# "Far more often" is twice as often, by a gap of two standard deviations of the counts.
_FAR_RATIO, _FAR_DEVIATIONS = 2, 2
_KIND_OF = {verdict: kind for kind, verdict in KINDS.items()}
_SENTENCE_END = re.compile(
    r"""(?<=[.!?])\s+(?![\d\s])
      | (?<=[^\d\s][.!?])\s+(?=\d\.\s)                  # before the number of a list's item
      | (?<=[.!?:])[ \t\r]*\n
      | \n(?=[ \t\r]*(?:[\n•*-]|\d\.\s))
      | (?<![^\n]{55})\n(?=[ \t]*[A-Z][a-z])            # after a line too short to have been wrapped
    """,
    re.VERBOSE,
)

Explanation = dict[str, Any]
"""What `Reader.explain` says of one image."""


class Count(NamedTuple):
    """On how many images the run and the references say one thing."""

    text: str
    captions: int
    references: int

    @property
    def deviations(self) -> float:
        return (self.captions - self.references) / math.sqrt(self.captions + self.references)


class Mistakes:
    """Reads a run's captions against the gold, and calls `advance` after each."""

    def __init__(self, reader: Reader, captions: Sequence[str], gold: Split, advance: Callable[[int], None]) -> None:
        self._reader, self._captions, self._gold, self._concepts = reader, captions, gold, concepts_of(gold)
        self.empty = sum(not caption.strip() for caption in captions)
        self.foreign_captions = self.foreign_references = 0
        self.images: dict[tuple[str, ...], list[int]] = defaultdict(list)
        """The positions of the images behind each count. The keys are:

        - ("mistake", kind), with the worst image first;
        - ("modality", the gold's, the caption's);
        - ("stated", finding) by the caption, which is then "right" or "unsupported";
        - ("in_gold", finding), which the caption may have "missed".
        """
        badness: dict[tuple[str, int], tuple[int, float]] = {}
        for position in range(len(captions)):
            explained = self._explain(position)
            facts = explained["scores"]["facts"]
            for kind, count in self._add(position, explained).items():
                self.images["mistake", kind].append(position)
                badness[kind, position] = -count, 1.0 if facts is None else facts
            advance(1)
        self.images = dict(self.images)
        for kind in KINDS:
            self.images.get(("mistake", kind), []).sort(key=lambda position: badness[kind, position])

    def _explain(self, position: int) -> Explanation:
        return self._reader.explain(self._captions[position], self._gold.references[position], self._concepts[position])

    def _add(self, position: int, explained: Explanation) -> Counter[str]:
        """Returns how many mistakes of each kind the caption makes."""
        caption, reference = explained["candidate"], explained["reference"]
        self.foreign_references += not reference["english"]
        self.foreign_captions += not caption["english"]
        if not (caption["english"] and reference["english"]):
            return Counter()
        if gold := _gold_modality(explained):
            said = gold if explained["scores"]["wrong_modality"] == 0 else caption["modality"] or UNSAID
            self.images["modality", gold, said].append(position)
        unsupported = _unsupported_findings(explained)
        for finding in caption["findings"]:
            self.images["stated", finding].append(position)
            self.images["unsupported" if finding in unsupported else "right", finding].append(position)
        # Of several references the first, so that every run is asked for the same findings.
        first = explained
        if reference["index"]:
            first = self._reader.explain(self._captions[position], self._gold.references[position][:1], ())
        found = _found_findings(first)
        for finding in first["reference"]["findings"]:
            self.images["in_gold", finding].append(position)
            if finding not in found:
                self.images["missed", finding].append(position)
        return Counter(kind for verdict in explained["verdicts"] if (kind := kind_of(verdict)))

    def count(self, *key: str) -> int:
        """How many images a key of `images` has."""
        return len(self.images.get(key, ()))

    @property
    def modalities(self) -> dict[str, Counter[str]]:
        """By the gold's modality, the count of each that the captions name."""
        table: dict[str, Counter[str]] = defaultdict(Counter)
        for key, positions in self.images.items():
            if key[0] == "modality":
                table[key[1]][key[2]] = len(positions)
        return table

    def _finding_counts(self) -> list[Count]:
        names = sorted({key[1] for key in self.images if key[0] in ("stated", "in_gold")})
        return [Count(name, self.count("stated", name), self.count("in_gold", name)) for name in names]

    def findings(self, direction: int) -> list[Count]:
        """Those stated far more (1) or less (-1) often than in the references, the clearest first."""
        far = [
            count
            for count in self._finding_counts()
            if direction * count.deviations >= _FAR_DEVIATIONS and max(count[1:]) >= _FAR_RATIO * min(count[1:])
        ]
        return sorted(far, key=lambda count: -direction * count.deviations)

    def by_finding(self) -> list[dict[str, Any]]:
        """The precision and recall of each finding, the commonest in the references first."""
        rows = []
        for name, captions, references in sorted(self._finding_counts(), key=lambda c: (-c.references, -c.captions)):
            supported, found = self.count("right", name), references - self.count("missed", name)
            rows.append(
                {
                    "finding": name,
                    "captions": captions,
                    "references": references,
                    "supported": supported,
                    "found": found,
                    "precision": supported / captions if captions else None,
                    "recall": found / references if references else None,
                }
            )
        return rows

    @cached_property
    def _sentences(self) -> dict[str, list[int]]:
        return _positions_by_sentence(self._captions)

    def images_with_sentence(self, sentence: str) -> list[int]:
        """The positions of the captions that have it, whatever its case, punctuation and line breaks."""
        return self._sentences.get(_sentence_key(sentence), [])

    def sentences(self, top: int) -> list[Count]:
        """Those that recur in the most captions, as the first of them writes it."""
        in_gold, counts = _positions_by_sentence(self._gold.captions), []
        for key, positions in sorted(self._sentences.items(), key=lambda pair: -len(pair[1]))[:top]:
            if len(positions) > 1:
                written = _sentences_of(self._captions[positions[0]])[key]
                counts.append(Count(" ".join(written.split()), len(positions), len(in_gold.get(key, ()))))
        return counts

    def worst(self, kind: str, top: int) -> list[dict[str, Any]]:
        """The most mistakes of the kind first, then the lowest `facts`. A caption that recurs is shown once."""
        chosen: dict[str, int] = {}
        for position in self.images.get(("mistake", kind), ()):
            if len(chosen) == top:
                break
            chosen.setdefault(self._captions[position], position)
        return [self._example(kind, position) for position in chosen.values()]

    def _example(self, kind: str, position: int) -> dict[str, Any]:
        explained = self._explain(position)
        return {
            "id": self._gold.ids[position],
            "facts": explained["scores"]["facts"],
            "candidate": self._captions[position],
            "reference": self._gold.references[position][explained["reference"]["index"]],
            "verdicts": [verdict for verdict in explained["verdicts"] if kind_of(verdict) == kind],
        }


def concepts_of(gold: Split) -> Sequence[Sequence[str]]:
    """The gold concepts that `facts` reads, which are none where the data has none."""
    try:
        return gold.manual_concepts or gold.concepts
    except InputError:
        return [[]] * len(gold)


def kind_of(verdict: dict[str, Any]) -> str | None:
    """Which of `KINDS` a verdict is, if it is a mistake."""
    kind = _KIND_OF.get((verdict["kind"], verdict["verdict"]))
    # Not to mention what the reference denies is no missed finding.
    return None if kind == "omitted_findings" and verdict["reference"].get("status") == "absent" else kind


def _stated(explained: Explanation, side: str, outcomes: tuple[str, ...]) -> set[str]:
    """The findings that one text states, and that have one of these verdicts."""
    facts = (verdict[side] for verdict in explained["verdicts"] if verdict["verdict"] in outcomes)
    return {fact["value"] for fact in facts if fact and fact.get("status") in ("present", "uncertain")}


def _unsupported_findings(explained: Explanation) -> set[str]:
    """A finding that is only on the wrong side, or in the wrong place, is not among them."""
    return _stated(explained, "candidate", ("unsupported", "contradicted")) - set(explained["reference"]["findings"])


def _found_findings(explained: Explanation) -> set[str]:
    return _stated(explained, "reference", ("matched",)) | set(explained["candidate"]["findings"])


def _gold_modality(explained: Explanation) -> str | None:
    judged = (each["reference"]["family"] for each in explained["verdicts"] if each["kind"] == "modality")
    return explained["reference"]["modality"] or next(judged, None)


def _sentence_key(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold()))


def _sentences_of(text: str) -> dict[str, str]:
    """Each sentence as it is written, by its key."""
    sentences = {_sentence_key(sentence): sentence for sentence in _SENTENCE_END.split(text.strip())}
    sentences.pop("", None)
    # One word among other sentences is most often an abbreviation, such as "Fig."
    return {key: sentence for key, sentence in sentences.items() if " " in key or len(sentences) == 1}


def _positions_by_sentence(texts: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = defaultdict(list)
    for position, text in enumerate(texts):
        for key in _sentences_of(text):
            positions[key].append(position)
    return dict(positions)
