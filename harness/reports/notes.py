"""Everything that a reader needs to trust a board, and why any cell is empty."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from ..boards.collapse import BASELINE
from ..boards.model import LEVEL, Board, Note, Row
from ..store.records import ScoreRecord
from .names import usual_name
from .text import percent

LIKE_BEST = "≈"
ONE_SEED = "†"
LIKE_CONSTANT = "!"
UNCONFIRMED = "*"
UNCONFIRMED_NOTE = f"{UNCONFIRMED} unconfirmed: the organizers' exact settings for this metric are not known."
LOWER = "↓"
LOWER_NOTE = f"{LOWER} lower is better."
COVERAGE_NOTE = "In brackets: the share of the images that a score covers."
_NAMED_IN_A_NOTE = 3


def heading_of(metric: str, score: ScoreRecord | None, for_readers: bool = False) -> str:
    signs = UNCONFIRMED * score.unconfirmed + LOWER * (not score.higher_is_better) if score else ""
    return (usual_name(metric) if for_readers else metric) + signs


def shows_coverage(rows: Sequence[Row], metric: str) -> bool:
    """Beside each score, since a run can lower an error rate by saying less. Otherwise one note is enough."""
    shares = {row.coverage(metric) for row in rows if row.value(metric) is not None} - {None}
    return len(shares) > 1 or (bool(shares) and any(row.direction(metric) < 0 for row in rows))


def board_notes(board: Board, columns: Sequence[str], called: Sequence[str]) -> list[Note]:
    """For the `columns` that are shown. `called` is how a note refers to each row."""
    metrics = [name for name in board.metrics if name in columns or name == board.metric]
    notes = [Note("Synthetic data: these scores say nothing about real radiology images.")] * board.synthetic
    notes += [*board.notes, *_on_choices(board), *_on_seeds(board), *_on_tests(board), *_on_collapse(board, columns)]
    notes += _on_rates(board, metrics, columns)
    if any(board.scores[name].unconfirmed for name in board.measured if name in columns):
        notes.append(Note(UNCONFIRMED_NOTE))
    notes += _by_reason(board, called, lambda row: [(f"[{mark}]", _on_mark(row, mark)) for mark in row.marks])
    notes += _by_reason(board, called, lambda row: [(name, note) for name in metrics for note in _on_metric(row, name)])
    return notes


def _on_choices(board: Board) -> Iterator[Note]:
    """Every such row is named, since a paper's reader has no other way to know."""
    chosen = defaultdict(list)
    for row in board.rows:
        if choice := row.chosen:
            chosen[choice.split, choice.metric].append(f"{row.label} from {choice.count} settings")
    for (split, metric), rows in chosen.items():
        yield Note(f"Chosen on {split} by {metric}: {'; '.join(rows)}.")


def _on_rates(board: Board, metrics: Sequence[str], columns: Sequence[str]) -> Iterator[Note]:
    shown = [name for name in metrics if name in columns]
    if any(map(board.lower_is_better, shown)):
        yield Note(LOWER_NOTE)
    if board.lower_is_better(board.metric) and board.metric not in shown:
        yield Note(f"Ranked by {board.metric}, where lower is better.")
    if any(shows_coverage(board.rows, name) for name in shown):
        yield Note(COVERAGE_NOTE)
    for name in (name for name in shown if not shows_coverage(board.rows, name)):
        if (share := max(row.coverage(name) or 0 for row in board.rows)) not in (0, 1):
            yield Note(f"{name} covers {percent(share)} of the images.")


def _on_seeds(board: Board) -> Iterator[Note]:
    if counts := sorted({len(row.repeats) for row in board.rows} - {0}):
        seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        yield Note(
            f"±: the mean and standard deviation of {seeds} seeds. Their intervals and tests cover the seeds too."
        )


def _on_tests(board: Board) -> Iterator[Note]:
    rows = board.rows
    if tested := sum(row.p is not None for row in rows):
        correction = f", corrected for every pair of the {tested + 1} runs" * (tested > 1)
        kind = "test" if any(row.repeats for row in rows) else "paired randomisation test"
        is_settled = not any(row.level_with_best or row.seed_untested for row in rows)
        verdict = f" Every other ranked run is worse (p ≤ {LEVEL})." * is_settled
        yield Note(f"p: {kind} of {board.metric} against the first row{correction}.{verdict}")
        if len({row.coverage(board.metric) for row in board.ranked} - {None}) > 1:
            yield Note("Each test uses the images that both its runs cover.")
    if (patients := board.patients) and any(row.interval for row in rows):
        yield Note(patients.note)
    if any(row.level_with_best for row in rows):
        yield Note(f"{LIKE_BEST} cannot be told from the best (p > {LEVEL}).")
    if any(row.seed_untested for row in rows):
        yield Note(
            f"{ONE_SEED} rests on one training seed: its p cannot tell a better method from a luckier seed.",
            "Repeat the trained systems with --seeds 3.",
        )
    if board.metric and not any(row.resamplable(board.metric) for row in rows):
        yield Note(f"{board.metric} is a total over the split, not a mean of images, so it has no interval or test.")


def _on_collapse(board: Board, columns: Sequence[str]) -> Iterator[Note]:
    if any(row.beats_constant is False for row in board.rows):
        yield Note(f"{LIKE_CONSTANT} {not_above_constant(board.metric)}")
    meanings = {
        "distinct": "distinct: different captions, as a share of the images.",
        "copied": "copied: captions that occur in train.",
    }
    if shown := [meaning for name, meaning in meanings.items() if name in columns]:
        yield Note(" ".join(shown))
    can_run = any(row.copied is not None for row in board.rows)
    if can_run and not any(row.beats_constant is not None or row.run.record.system == BASELINE for row in board.rows):
        yield Note("", f"To see which runs beat one constant caption, evaluate --system {BASELINE} on this split.")


def not_above_constant(metric: str | None) -> str:
    return f"does not beat the {BASELINE} baseline, one caption for every image, on {metric} with p ≤ {LEVEL}."


def _on_mark(row: Row, mark: str) -> Note:
    if mark == "stale":
        return Note(f"{row.marks[mark]}.", "Refresh it with: harness runs refresh")
    if row.is_set_apart_by(mark):
        return Note(f"{row.marks[mark]}. Not ranked.")
    if mark == "maybe seen":
        return Note(f"{row.marks[mark]}. If so, its score is too high.", "Evaluate it with --split valid.")
    return Note(f"{row.marks[mark]}. Its score is therefore optimistic.")


def _on_metric(row: Row, name: str) -> list[Note]:
    scores = [score for seed in row.seeds if (score := seed.evaluation.scores.get(name))]
    if not scores:
        return [Note("empty.", row.evaluation.unavailable.get(name) or "It was not among --metrics.")]
    notes = [
        Note(text) for text in dict.fromkeys(text for each in scores for text in [each.caveat, *each.notes]) if text
    ]
    if not (scored := len(row.scored(name))):
        notes.append(Note("empty, as it left out every image."))
    elif scored < len(row.seeds):
        notes.append(Note(f"of only {scored} of its {len(row.seeds)} seeds.", "Repeat its command with this metric."))
    return notes


def _by_reason(board: Board, called: Sequence[str], notes_of: Callable[[Row], list[tuple[str, Note]]]) -> list[Note]:
    """One note for each reason, naming the runs unless it holds for all that have the subject."""
    runs = defaultdict(list)
    for row, name in zip(board.rows, called, strict=True):
        for subject, reason in notes_of(row):
            runs[subject, reason].append(name)
    reasons = Counter(subject for subject, _ in runs)
    subjects = defaultdict(list)
    for (subject, reason), names in runs.items():
        obvious = len(names) == len(board.rows) or (subject.startswith("[") and reasons[subject] == 1)
        more = f" and {len(names) - _NAMED_IN_A_NOTE} more" * (len(names) > _NAMED_IN_A_NOTE)
        subjects["" if obvious else f" ({', '.join(names[:_NAMED_IN_A_NOTE])}{more})", reason].append(subject)
    return [Note(f"{', '.join(names)}{which}: {note.fact}", note.advice) for (which, note), names in subjects.items()]
