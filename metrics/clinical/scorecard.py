"""From verdicts to the six scores of an image, and to plain data that a report can show."""

import math
from array import array
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from .comparison import Comparison, compare
from .lexicon import Lexicon
from .observations import observations_of
from .reader import read
from .reading import TISSUE, Fact, Reading
from .tally import CONTRADICTED, MATCHED, UNSUPPORTED, Verdict
from .words import spans_of

COLUMNS = ("facts", "wrong_modality", "wrong_region", "wrong_side", "wrong_negation", "unsupported_findings")
_RATES = {"modality": "wrong_modality", "region": "wrong_region", "side": "wrong_side", "finding": "wrong_negation"}
"""The rate that each kind of verdict counts in."""
# A run repeats its captions, so the latest readings are worth keeping.
_KEPT_READINGS = 512


@dataclass
class RunScores:
    """What one reading of a run's captions and their references gives. Each list has an entry an image."""

    columns: dict[str, MutableSequence[float]] = field(default_factory=lambda: {name: array("d") for name in COLUMNS})
    candidate_observations: list[bytes] = field(default_factory=list)
    """A class for each of CheXpert's observations."""
    reference_observations: list[bytes | None] = field(default_factory=list)
    """The same, of all the image's references together. None where they are not English."""
    foreign_references: int = 0
    foreign_candidates: int = 0


class Scorecard:
    """Scores and explains captions, with one vocabulary and one tolerance for sizes."""

    def __init__(self, lexicon: Lexicon, tolerance: float) -> None:
        self._lexicon, self._tolerance = lexicon, tolerance
        self.read = lru_cache(_KEPT_READINGS)(partial(read, lexicon=lexicon))

    def score_run(
        self, candidates: Sequence[str], references: Sequence[Sequence[str]], concepts: Sequence[Sequence[str]]
    ) -> RunScores:
        """All that the metrics need of a run, in one reading of each text. The readings are too large to keep."""
        run = RunScores()
        for candidate, texts, labels in zip(candidates, references, concepts, strict=True):
            ours, known = self.read(candidate), [self.read(text) for text in texts]
            values, _, _ = self._judge(ours, known, labels)
            for name, value in values.items():
                run.columns[name].append(value)
            is_covered = any(each.is_english for each in known)
            run.candidate_observations.append(observations_of([ours]))
            run.reference_observations.append(observations_of(known) if is_covered else None)
            if not is_covered:
                run.foreign_references += 1
            elif not ours.is_english:
                run.foreign_candidates += 1
        return run

    def _judge(
        self, ours: Reading, known: list[Reading], labels: Sequence[str]
    ) -> tuple[dict[str, float], int, list[Verdict]]:
        """The six values, by the reference that the candidate agrees with best, its index, and the verdicts."""
        values, lexicon = dict.fromkeys(COLUMNS, math.nan), self._lexicon
        gold = [lexicon.gold[cui] for label in labels if (cui := label.strip().upper()) in lexicon.gold]
        compared = {
            index: compare(ours, theirs, gold, self._tolerance)
            for index, theirs in enumerate(known)
            if theirs.is_english
        }
        if not compared:
            return values, 0, []
        best = max(compared, key=lambda index: (_rank(compared[index]), known[index].text))
        values["facts"], verdicts = compared[best]
        if not ours.is_english:
            return values, best, []
        # A finding is unsupported only if no reference states it.
        for other in [comparison for index, comparison in compared.items() if index != best]:
            not_stated = {each.ours for each in other.verdicts if each.outcome in (UNSUPPORTED, CONTRADICTED)}
            verdicts = [each for each in verdicts if each.outcome != UNSUPPORTED or each.ours in not_stated]
        if ours.regions and (known[best].regions or any(each.kind == "anatomy" for each in gold)):
            values["wrong_region"] = 0.0
        for kind, outcome, _, _ in verdicts:
            if kind in _RATES and outcome in (MATCHED, CONTRADICTED) and values[_RATES[kind]] != 1:
                values[_RATES[kind]] = 1.0 if outcome == CONTRADICTED else 0.0
        if stated := ours.stated:
            values["unsupported_findings"] = sum(each.outcome == UNSUPPORTED for each in verdicts) / len(stated)
        return values, best, verdicts

    def explain(self, candidate: str, references: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
        """One image's scores and verdicts, as plain data."""
        ours, known = self.read(candidate), [self.read(text) for text in references]
        values, best, verdicts = self._judge(ours, known, labels)
        our_spans, their_spans = spans_of(candidate), spans_of(references[best])
        plain = []
        for kind, outcome, our_fact, their_fact in verdicts:
            said = _plain(our_fact, candidate, our_spans) if our_fact else None
            asked = _plain(their_fact, references[best], their_spans) if their_fact else None
            value = (asked or said or {})["value"]
            plain.append({"kind": kind, "verdict": outcome, "value": value, "candidate": said, "reference": asked})
        return {
            "scores": {name: None if math.isnan(value) else value for name, value in values.items()},
            "candidate": self.describe(ours),
            "reference": self.describe(known[best]) | {"index": best},
            "verdicts": plain,
        }

    def describe(self, reading: Reading) -> dict[str, Any]:
        """A reading as plain data."""
        spans = spans_of(reading.text)
        tables = {
            "modality": reading.modalities,
            "plane": reading.planes,
            "region": {name: fact for name, fact in reading.anatomy.items() if TISSUE not in fact.concept.roots},
            "finding": reading.findings,
            "side": reading.sides,
            "size": reading.sizes,
            "detail": reading.details,
        }
        facts = [
            {"kind": kind} | _plain(fact, reading.text, spans) for kind in tables for fact in tables[kind].values()
        ]
        return {
            "english": reading.is_english,
            "report": reading.is_report,
            "modality": "/".join(sorted((_family(fact) for fact in reading.claimed), reverse=True)) or None,
            "regions": sorted(reading.regions),
            "findings": list(dict.fromkeys(fact.concept.name for fact in reading.stated)),
            "facts": sorted(facts, key=lambda fact: fact["span"]),
        }


def _rank(comparison: Comparison) -> float:
    return -1.0 if math.isnan(comparison.score) else comparison.score


def _family(fact: Fact) -> str:
    """Fluoroscopy belongs to two families, and is shown as X-ray."""
    return max(fact.concept.roots)


def _plain(fact: Fact, text: str, spans: list[tuple[int, int]]) -> dict[str, Any]:
    """A fact from the gold concepts has no span."""
    concept = fact.concept
    span = [spans[fact.start][0], spans[fact.end - 1][1]] if fact.end else None
    value = text[span[0] : span[1]].lower() if span and concept.kind == "word" else concept.name
    plain: dict[str, Any] = {"value": value, "span": span}
    if concept.kind in ("finding", "word"):
        plain["status"] = fact.status
    if concept.kind in ("modality", "hint"):
        plain["family"] = _family(fact)
    if fact.findings or fact.sites:
        plain["of"] = [each.name for each in (*fact.findings, *fact.sites)]
    return plain
