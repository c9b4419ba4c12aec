"""A board and its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

from ..data.files.problems import counted
from ..store.records import Choice, Evaluation, ScoreRecord, StoredFile
from ..store.runs import Run
from ..store.variety import Variety
from .statistics import LEVEL as LEVEL
from .statistics.place import Place

MOST_OVERLAP = 0.01
"""A run that learned from a larger share of the split is not ranked."""
FEW_IMAGES = 30


def covers_few(coverage: float, images: int) -> bool:
    """Whether a score leaves images out, and rests on so few that it should not be called the best."""
    return coverage < 1 and round(coverage * images, 6) < FEW_IMAGES


class Note(NamedTuple):
    """A line under a table."""

    fact: str
    advice: str = ""
    """What the workspace's owner could do about it. A table for a paper does not print this."""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(eq=False)
class Patients:
    """Which images are of one patient, as a run stored it."""

    run: Run
    file: StoredFile

    @cached_property
    def numbers(self) -> list[int]:
        return self.run.lines(self.file)

    @property
    def count(self) -> int:
        return len(set(self.numbers))

    @property
    def note(self) -> str:
        return f"Intervals and tests resample the {counted(self.count, 'patient')}, each with all their images."


def patients_of(rows: Iterable["Row"]) -> Patients | None:
    """For rows on the same images: as their board knows them, or else the one that was scored last."""
    rows = list(rows)
    if shared := next((row.patients for row in rows if row.patients), None):
        return shared
    seeds = sorted((seed for row in rows for seed in row.seeds), key=lambda seed: seed.evaluation.time, reverse=True)
    return next((Patients(seed.run, seed.evaluation.groups) for seed in seeds if seed.evaluation.groups), None)


@dataclass(frozen=True)
class Curve:
    """The training steps at which one model was scored on a board, and how one was picked to stand for them."""

    steps: list["Row"]
    chosen: Choice | None = None
    """None if no validation split has several of the steps. The last step then stands for them."""
    preferred_step: int | None = None
    """The best on the validation split. It differs from the one shown where it was not scored on this board."""


@dataclass(eq=False)
class Row:
    """A system on a board: one run, its repeats under several seeds, or the training steps of one model.

    `run` and `evaluation` are those of the first repeat, and of the chosen step.
    """

    run: Run
    evaluation: Evaluation
    label: str
    marks: dict[str, str] = field(default_factory=dict)
    """The reason for each mark that it has. See `marks.marks_of`."""
    place: Place = field(default_factory=Place)
    """By the metric that its board is ranked by."""
    dev: float | None = None
    """On a test board, the same system's score on dev."""
    repeats: list["Row"] = field(default_factory=list)
    """A row for each seed, where there are several."""
    curve: Curve | None = None
    variety: Variety | None = None
    beats_constant: bool | None = None
    """None where the board has no constant baseline."""
    patients: Patients | None = None
    """Those of its board. They also hold for a run that was scored before the dataset named them."""
    chosen_here: Choice | None = None
    """How the board picked it from stored runs."""

    @property
    def rank(self) -> int | None:
        return self.place.rank

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.place.interval

    @property
    def p(self) -> float | None:
        return self.place.p

    @property
    def seed_untested(self) -> bool:
        return self.place.seed_untested

    @property
    def trained_models(self) -> frozenset[str]:
        """The keys of the run's parts that another seed would train differently."""
        return frozenset(part.key for part in self.run.record.trained_parts)

    @property
    def chosen(self) -> Choice | None:
        """How its settings were picked from several."""
        choices = [self.chosen_here, *(seed.run.record.chosen for seed in self.seeds)]
        return next((choice for choice in choices if choice and choice.count > 1), None)

    @property
    def seeds(self) -> list["Row"]:
        return self.repeats or [self]

    @property
    def step(self) -> int | None:
        return self.run.record.step

    @property
    def steps(self) -> list["Row"]:
        return self.curve.steps if self.curve else [self]

    @property
    def step_count(self) -> int:
        """How many steps it was picked from."""
        return self.curve.chosen.count if self.curve and self.curve.chosen else len(self.steps)

    @property
    def runs(self) -> list["Row"]:
        """A row for each run that it stands for: every seed of every step."""
        return [seed for step in self.steps for seed in step.seeds]

    @property
    def apart(self) -> bool:
        """Whether it is shown below the ranking."""
        return any(map(self.is_set_apart_by, self.marks))

    def is_set_apart_by(self, mark: str) -> bool:
        """Whether the mark keeps the row out of the ranking."""
        if mark == "tuned":
            # Nearly every trained system tunes on valid, and for an entrant it is the only official split with labels.
            return self.run.record.split != "valid"
        if mark == "overlap":
            return any(seed.run.record.overlap > MOST_OVERLAP * seed.run.record.images for seed in self.seeds)
        return mark in ("oracle", "partial")

    @property
    def seconds(self) -> float | None:
        """The time to fit and predict, for one seed."""
        return fmean(sum(seed.run.record.seconds.values()) for seed in self.seeds) or None

    @property
    def distinct(self) -> float | None:
        """The number of different captions, as a share of the images."""
        return self._share([seed.variety.distinct for seed in self.seeds if seed.variety])

    @property
    def copied(self) -> float | None:
        """The share of captions that are training captions."""
        return self._share([seed.variety.copied for seed in self.seeds if seed.variety])

    def _share(self, counts: list[int | None]) -> float | None:
        known = [count for count in counts if count is not None]
        return fmean(known) / self.run.record.images if known else None

    def scored(self, metric: str | None) -> list["Row"]:
        """The seeds that have the metric."""
        return [
            seed
            for seed in self.seeds
            if (score := seed.evaluation.scores.get(metric or "")) and score.value is not None
        ]

    def scores(self, metric: str | None) -> list[ScoreRecord]:
        return [seed.evaluation.scores[metric or ""] for seed in self.scored(metric)]

    def value(self, metric: str | None) -> float | None:
        """The mean over the seeds."""
        values = [score.value or 0 for score in self.scores(metric)]
        return fmean(values) if values else None

    def direction(self, metric: str | None) -> int:
        """-1 where lower is better, and otherwise 1."""
        return 1 if all(score.higher_is_better for score in self.scores(metric)) else -1

    def merit(self, metric: str | None) -> float | None:
        """The value, with the sign that makes higher better."""
        value = self.value(metric)
        return None if value is None else self.direction(metric) * value

    def coverage(self, metric: str | None) -> float | None:
        """The share of the images that count toward the value."""
        return self._share([score.covered for score in self.scores(metric)])

    def spread(self, metric: str | None) -> float | None:
        """The standard deviation between seeds."""
        values = [score.value or 0 for score in self.scores(metric)]
        return stdev(values) if len(values) > 1 else None

    def rests_on_few(self, metric: str | None) -> bool:
        return covers_few(self.coverage(metric) or 1, self.run.record.images)

    def resamplable(self, metric: str | None) -> bool:
        """Whether the metric has intervals and tests: a mean does, and so does a total that comes with its counts."""
        scores = self.scores(metric)
        return bool(scores) and all(score.is_mean or score.statistics for score in scores)


@dataclass(frozen=True)
class Subgroup:
    """Some of a board's images, and how the rows stand on them."""

    name: str
    images: int
    places: dict[Row, Place]
    """By the board's metric. Each p is corrected for the number of subgroups too."""
    scores: dict[Row, dict[str, float]]
    coverage: dict[Row, float]
    """The share of its images that count toward the board's metric."""


@dataclass(eq=False)
class Board:
    """Runs on the same images, scored against the same labels with the same signatures."""

    dataset: str
    split: str
    task: str
    protocol: str
    images: int
    ids: str
    gold: str
    synthetic: bool
    rows: list[Row] = field(default_factory=list)
    scores: dict[str, ScoreRecord] = field(default_factory=dict)
    """One run's score for each metric, which stands for the board's signature."""
    metric: str | None = None
    """What the rows are ranked by."""
    variant: str = ""
    """What tells it from other boards of the same dataset, split, task and protocol."""
    notes: list[Note] = field(default_factory=list)
    """What its filters and choices mean for a reader. `reports.notes` adds those that follow from the rows."""
    compared: int = 0
    """How many rows its p are corrected for."""
    dev_images: int | None = None
    """How many images the rows' `dev` scores are on."""
    by: str | None = None
    """What divides the images into `subgroups`."""
    subgroups: list[Subgroup] = field(default_factory=list)

    @property
    def title(self) -> str:
        dataset = self.dataset + (" (synthetic)" if self.synthetic and "synthetic" not in self.dataset else "")
        count = counted(self.images, "image")
        return " · ".join(filter(None, [dataset, self.split, self.task, self.protocol, count, self.variant]))

    @property
    def metrics(self) -> list[str]:
        """Those that a run has or could not get, in the protocol's order."""
        evaluations = [seed.evaluation for row in self.rows for seed in row.seeds]
        evaluations.sort(key=lambda each: (-len(each.ranking), each.time))
        known = {name for each in evaluations for name in [*each.scores, *each.unavailable]}
        ordered = dict.fromkeys(name for each in evaluations for name in [*each.ranking, *each.scores])
        return [name for name in ordered if name in known]

    @property
    def measured(self) -> list[str]:
        """The metrics that some row has a value for."""
        return [name for name in self.metrics if any(row.value(name) is not None for row in self.rows)]

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank is not None]

    @property
    def patients(self) -> Patients | None:
        return patients_of(self.rows)

    @property
    def without_reference(self) -> int:
        """How many images of the split are on no row, for having no reference."""
        return max((row.evaluation.without_reference for row in self.rows), default=0)

    def lower_is_better(self, metric: str | None) -> bool:
        return metric in self.scores and not self.scores[metric].higher_is_better
