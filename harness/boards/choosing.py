"""Keeping the one setting of each method that another split prefers, and saying where that was not done."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from ..console import warn
from ..data.files.problems import some
from ..disk.writing import digest
from ..errors import InputError, suggest
from ..execution.ordering import choose
from ..store.lookup import display_label, without_alpha
from ..store.records import Choice, RunRecord
from .dev import board_on, twins_on
from .model import Board, Note, Row

_SPLITS = ("dev", "valid")

Method = Callable[[RunRecord], Hashable | None]
"""Equal for the runs to choose among, and None for a run that has no rivals."""


def method_of(record: RunRecord) -> Hashable | None:
    """The runs of one outermost system and model size are one method, whatever their options. Oracles are another.

    A scored file has no settings, and a run that was fitted on dev, as with alpha=auto, has made its own choice.
    """
    if ("file" in record.options and not record.lineage) or any(f.startswith("dev.") for f in record.learned_from):
        return None
    return record.system, record.models, record.oracle


def _alpha_of(record: RunRecord) -> float | None:
    alpha = record.options.get("alpha")
    return float(alpha) if isinstance(alpha, int | float) and not isinstance(alpha, bool) else None


def _all_but_alpha(record: RunRecord) -> Hashable | None:
    options = {name: value for name, value in record.options.items() if name not in ("alpha", *record.unkeyed)}
    return None if _alpha_of(record) is None else digest(record.system, record.models, options)


@dataclass(frozen=True)
class Choosing:
    """How a board keeps one setting of each method. False if it keeps them all.

    `--choose-on` and `--best-alpha` differ only in what counts as one method, and `eval --choose-on` picks by the same
    rule, `ordering.choose`.
    """

    best_alpha: bool = False
    on: str | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if self.on not in (None, *_SPLITS):
            raise InputError(f"--choose-on takes {' or '.join(_SPLITS)}, not {self.on}: test must play no part in it.")
        if self.on and self.best_alpha:
            raise InputError("--best-alpha chooses only α, and --choose-on every option. Give one of them.")
        if self.by and not self:
            raise InputError("--choose-by names the metric of --choose-on or --best-alpha. Add --choose-on dev.")

    def __bool__(self) -> bool:
        return self.best_alpha or self.on is not None

    def check(self, boards: list[Board]) -> None:
        if self.by and boards and self.by not in (known := {name for board in boards for name in board.measured}):
            raise InputError(f"--choose-by {self.by}: no run has that score. {suggest(self.by, known)}")

    def apply(self, board: Board, boards: list[Board]) -> None:
        """Keep each method's best row. `boards` are all the workspace's, among which is the one that judges."""
        if not (self and board.measured):
            return
        metric = self.by if self.by and _scores_task(self.by, board.task, boards) else board.measured[0]
        judge = board if board.split == self._split else board_on(self._split, board, boards, metric)
        twins, on_judge = twins_on(judge, board.rows, metric), _methods(judge.rows if judge else [], self._method)
        dropped = set()
        for method, rows in _methods(board.rows, self._method).items():
            judged = {row: twins[row] for row in rows if row in twins}
            best = _best(judged, metric) or (rows[0] if len(rows) == 1 else None)
            board.notes += self._on_unjudged(rows, judged, best)
            dropped |= set(rows) - {best}
            if best not in judged:
                continue
            tried = _contenders(judged.values(), on_judge.get(method, []), metric)
            if (best_of_all := _best(tried, metric)) and best_of_all not in judged.values():
                fact = f"{self._name(best)} is better on {self._split} with {self._setting(best_of_all)}"
                board.notes.append(Note(f"{fact}, which is not on this board."))
                tried = judged
            best.chosen_here = Choice(count=len(tried), split=self._split, metric=metric)
        board.rows = [row for row in board.rows if row not in dropped]
        board.notes += self._on_outcome(board, bool(dropped))

    @property
    def _split(self) -> str:
        return self.on or "dev"

    @property
    def _method(self) -> Method:
        return _all_but_alpha if self.best_alpha else method_of

    def _name(self, row: Row) -> str:
        return without_alpha(display_label(row.run.record)) if self.best_alpha else row.run.record.system

    def _setting(self, row: Row) -> str:
        return f"α = {_alpha_of(row.run.record):g}" if self.best_alpha else display_label(row.run.record)

    def _on_unjudged(self, rows: list[Row], judged: dict[Row, Row], best: Row | None) -> list[Note]:
        name, advice = self._name(rows[0]), f"Run it with --split {self._split}."
        if best is None:
            what = "α" if self.best_alpha else "a setting"
            note = Note(f"{name} is left out: it has no {self._split} score to choose {what} by.", advice)
            # A program that reads only the rows would otherwise miss it.
            warn(str(note))
            return [note]
        unjudged = [self._setting(row) for row in rows if row not in judged]
        if unjudged and (self.best_alpha or len(rows) > 1):
            return [Note(f"{name} has no {self._split} score for {some(unjudged, 5)}.", advice)]
        return []

    def _on_outcome(self, board: Board, dropped_any: bool) -> list[Note]:
        if dropped_any and board.split == self._split:
            return [Note(f"The choice was made on {self._split} itself, so these scores are optimistic.")]
        if dropped_any:
            return []
        if self.best_alpha:
            advice = "For the α of a system inside another, or any other option, give --choose-on dev."
            return [Note("", f"--best-alpha left nothing out: no two runs here differ only in their own α. {advice}")]
        return [Note("", "--choose-on left nothing out: no system has several settings here.")]


def notes_on_settings(shown: list[Row], hidden: list[Row], dev: Board | None, metric: str) -> list[Note]:
    """For a test board, on which the best of several settings may only be the luckiest."""
    scored = [row for row in [*shown, *hidden] if not row.apart and row.value(metric) is not None]
    twins, on_dev, notes = twins_on(dev, scored, metric), _methods(dev.rows if dev else [], method_of), []
    visible = {method_of(row.run.record) for row in shown}
    for method, rows in _methods(scored, method_of).items():
        if len(rows) < 2 or method not in visible:
            continue
        fact = f"{len(rows)} settings of {rows[0].run.record.system} were scored on test, so their best is optimistic."
        judged = {twins[row]: row for row in rows if row in twins}
        tried = _contenders(judged, on_dev.get(method, []), metric)
        if len(tried) > 1 and (best := _best(tried, metric)):
            is_same_set = tried.keys() == judged.keys() and len(judged) == len(rows)
            among = "" if is_same_set else f", of the {len(tried)} that ran there"
            preferred = f"dev prefers {judged.get(best, best).label}{among}."
            notes.append(Note(f"{fact} {preferred}", "--choose-on dev keeps one setting a system."))
        else:
            notes.append(Note(fact, "Run them with --split dev too, and give --choose-on dev."))
    return notes


def _scores_task(metric: str, task: str, boards: list[Board]) -> bool:
    return any(board.task == task and metric in board.scores for board in boards)


def _methods(rows: Iterable[Row], method: Method) -> dict[Hashable, list[Row]]:
    """Each method's rows in the order in which equals win: the smallest α, and then the run that was made first."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (_alpha_of(row.run.record) or 0, row.run.record.created)):
        if (key := method(row.run.record)) is not None:
            groups[key].append(row)
    return groups


def _contenders(twins: Iterable[Row], others: list[Row], metric: str) -> dict[Row, Row]:
    """A method's rows on the split that judges: the twins of this board's, and then its other sound runs."""
    sound = (row for row in others if not row.marks.keys() & {"partial", "stale"} and row.value(metric) is not None)
    return {row: row for row in [*twins, *sound]}


def _best(judged_by: dict[Row, Row], metric: str) -> Row | None:
    """The first of those whose judging row has the best score."""
    return choose({row: judge.merit(metric) for row, judge in judged_by.items()})
