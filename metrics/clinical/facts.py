"""The metrics of clinical facts, and the protocol that ranks by them."""

import hashlib
import json
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

import harness

from ..protocols import Quick
from . import edits
from .lexicon import Lexicon
from .scorecard import COLUMNS, RunScores, Scorecard
from .vocabulary_files import BUILT_IN

# Line ends differ between checkouts of the same files.
_CONTENT = hashlib.sha256(b"".join(path.read_bytes() for path in BUILT_IN).replace(b"\r\n", b"\n")).hexdigest()
READER_VERSION = f"2+{_CONTENT[:8]}"
_KEPT_RUNS = 32


@lru_cache(maxsize=2)
def _lexicon(extra: tuple[tuple[Path, bytes], ...]) -> Lexicon:
    return Lexicon([path for path, _ in extra])


class FactOptions(harness.Options):
    vocabulary: harness.Checkpoint | None = None
    """A TOML file of further terms, or a folder of such files."""
    size_tolerance: float = Field(0.2, ge=0, lt=1)
    """Two sizes contradict each other when they differ by more than this share of the larger."""


class ReaderMetric(harness.Metric):
    """A metric that rests on the reader of facts. All such metrics share one reading of each text."""

    Options = FactOptions
    several_references = True
    uses_concepts = True
    options_from: ClassVar[str] = "facts"

    @cached_property
    def _lexicon(self) -> Lexicon:
        if self.options.vocabulary is None:
            return _lexicon(())
        place = Path(self.options.vocabulary).expanduser()
        files = [place] if place.is_file() else sorted(place.glob("*.toml"))
        if not files:
            raise harness.InputError(f"There is no vocabulary at {place}. Give a TOML file, or a folder of them.")
        return _lexicon(tuple((path, path.read_bytes()) for path in files))

    @cached_property
    def _scorecard(self) -> Scorecard:
        return Scorecard(self._lexicon, self.options.size_tolerance)

    def check(self) -> None:
        if self.options.vocabulary is not None:
            _ = self._lexicon

    def read_run(self, candidates: Sequence[str], references: harness.Split) -> RunScores:
        """Read once for all these metrics, which are computed in turn for each of a command's runs."""
        try:
            concepts = references.manual_concepts or references.concepts
        except harness.InputError:
            concepts = [[]] * len(candidates)
        # A digest, so that the captions of earlier runs are not kept in memory.
        captions = hashlib.sha256(json.dumps(list(candidates)).encode()).digest()
        key = self._lexicon, self.options.size_tolerance, captions, references.references, concepts
        kept = self.shared.setdefault("clinical facts", [])
        run: RunScores | None = next((run for known, run in kept if known == key), None)
        if run is None:
            run = self._scorecard.score_run(candidates, references.references, concepts)
            kept[:] = [*kept[1 - _KEPT_RUNS :], (key, run)]
        return run

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        run = self.read_run(candidates, references)
        notes = []
        if self.name == "facts" and (count := run.foreign_references):
            notes.append(f"{count} of the references are not English, so their images are not covered.")
        if self.name == "facts" and (count := run.foreign_candidates):
            notes.append(f"{count} of the captions are not English: facts gives them 0, and no rate covers them.")
        column = list(run.columns[self.name])
        if all(map(math.isnan, column)):
            notes.append("It covers none of these images.")
        return harness.Scores(column, notes=notes)


class Facts(ReaderMetric):
    """Agreement with the reference on modality, region and findings, with their side, size, severity and change."""

    name = "facts"
    version = READER_VERSION

    def explain(self, candidate: str, references: str | Sequence[str], concepts: Sequence[str] = ()) -> dict[str, Any]:
        """The six scores of one image, and the verdict on each fact with the words that caused it."""
        return self._scorecard.explain(candidate, [references] if isinstance(references, str) else references, concepts)

    def read(self, caption: str) -> dict[str, Any]:
        """The facts of one caption."""
        return self._scorecard.describe(self._scorecard.read(caption))

    def is_normal(self, text: str) -> bool | None:
        """Whether a report states nothing abnormal, not even as a possibility. None if it is not English."""
        reading = self._scorecard.read(text)
        return not reading.stated if reading.is_english else None

    def edits(self, caption: str, seed: int = 0) -> dict[str, Any]:
        """`wrong` maps "side", "modality", "negation" and "size" to a copy with that made wrong, where the caption has
        one. `rewording` is a right copy in other words, or None. Both use the vocabulary, so they flatter `facts`.
        """
        reading = self._scorecard.read(caption)
        reworded = edits.rewording(caption, self._lexicon, seed) if reading.is_english else None
        return {"wrong": edits.wrong_copies(reading, seed), "rewording": reworded}


class WrongModality(ReaderMetric):
    """How often the modality is wrong, where the caption names one and the gold has one."""

    name = "wrong_modality"
    version = READER_VERSION
    higher_is_better = False


class WrongRegion(ReaderMetric):
    """How often the caption shares no body region with the gold, where both have one."""

    name = "wrong_region"
    version = READER_VERSION
    higher_is_better = False


class WrongSide(ReaderMetric):
    """How often a side is wrong, where both texts give the side of one thing."""

    name = "wrong_side"
    version = READER_VERSION
    higher_is_better = False


class WrongNegation(ReaderMetric):
    """How often one text denies a finding that the other states, where both speak of one."""

    name = "wrong_negation"
    version = READER_VERSION
    higher_is_better = False


class UnsupportedFindings(ReaderMetric):
    """The share of a caption's findings that no reference states, where it has any."""

    name = "unsupported_findings"
    version = READER_VERSION
    higher_is_better = False


class Clinical(harness.Protocol):
    """Unofficial: the clinical facts and their error rates, beside ROUGE-1 and a small BERTScore model."""

    name = "clinical"
    captions = (*COLUMNS, "rouge1", "bertscore")
    settings = Quick.settings
