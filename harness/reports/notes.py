"""The notes under a board: what its signs mean, what limits its scores, and why any cell is empty."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from ..boards.collapse import BASELINE
from ..boards.model import FEW_IMAGES, LEVEL, Board, Note, Row
from ..boards.statistics.place import Place
from ..store.records import ScoreRecord
from .names import usual_name
from .text import percent

LIKE_BEST = "≈"
UNDECIDED = "?"
ONE_SEED = "†"
LIKE_CONSTANT = "!"
UNCONFIRMED = "*"
UNCONFIRMED_NOTE = f"{UNCONFIRMED} unconfirmed: the organizers' exact settings for this metric are not known."
IMPORTED = "‡"
IMPORTED_NOTE = f"{IMPORTED} imported: computed by another program, whose settings harness cannot check."
LOWER = "↓"
LOWER_NOTE = f"{LOWER} lower is better."
COVERAGE_NOTE = "In brackets: the share of the images that a score covers."
_NAMED_IN_A_NOTE = 3


def heading_of(metric: str, score: ScoreRecord | None, for_readers: bool = False) -> str:
    """A metric's name with its signs."""
    name = usual_name(metric) if for_readers else metric
    if score is None:
        return name
    signs = {UNCONFIRMED: score.unconfirmed, IMPORTED: score.imported, LOWER: not score.higher_is_better}
    return name + "".join(sign for sign, applies in signs.items() if applies)


def notes_on_headings(scores: Collection[ScoreRecord]) -> list[str]:
    """What `*` and `‡` mean, where one of these scores has them."""
    meanings = {
        UNCONFIRMED_NOTE: any(score.unconfirmed for score in scores),
        IMPORTED_NOTE: any(score.imported for score in scores),
    }
    return [meaning for meaning, applies in meanings.items() if applies]


def sign_of(place: Place) -> str:
    """The sign of a score that is not called worse than the best."""
    return {"tied": LIKE_BEST, "undecided": UNDECIDED}.get(place.verdict or "", "")


def shows_coverage(rows: Sequence[Row], metric: str) -> bool:
    """Whether it stands beside each score, since a run can lower an error rate by saying less. Else a note gives it."""
    shares = {row.coverage(metric) for row in rows if row.value(metric) is not None} - {None}
    return len(shares) > 1 or (bool(shares) and any(row.direction(metric) < 0 for row in rows))


def board_notes(
    board: Board, columns: Sequence[str], called: Sequence[str], brief: bool = False, signed: Collection[Place] = ()
) -> list[Note]:
    """The notes for the `columns` that are shown. `called` is how a note refers to each row.

    `brief` keeps only those that change what a reader concludes. `signed` are the places whose signs stand in cells.
    """
    shown = [name for name in board.metrics if name in columns]
    relied_on = [name for name in board.metrics if name in columns or name == board.metric]
    notes = [
        *board.notes,
        *_on_images(board),
        *_on_choices(board, _NAMED_IN_A_NOTE if brief else len(board.rows)),
        *notes_on_steps(board),
        *_on_tests(board, columns),
        *_on_signs(board, signed),
        *_on_scores(board, shown),
        *_by_reason(board, called, lambda row: [(f"[{mark}]", _on_mark(row, mark)) for mark in row.marks]),
        *_by_reason(board, called, lambda row: [(name, note) for name in relied_on for note in _on_metric(row, name)]),
    ]
    if brief:
        return notes
    synthetic = (
        [Note("Synthetic data: these scores say nothing about real radiology images.")] if board.synthetic else []
    )
    return [*synthetic, *notes, *_on_method(board, columns)]


def _on_images(board: Board) -> Iterator[Note]:
    if count := board.without_reference:
        yield Note(f"Images that are left out for having no reference: {count:,}.")


def notes_on_steps(board: Board) -> Iterator[Note]:
    """How each curve of training steps came to be shown by one of them."""
    for row in board.rows:
        if not row.curve or row.step_count == 1:
            continue
        choice = row.curve.chosen
        if choice is None:
            fact = f"{row.label}: the last of its {row.step_count} steps, since no validation split has scored them."
            yield Note(fact, "Evaluate each with --split valid to choose one.")
        elif row.curve.preferred_step != row.step:
            yield Note(
                f"{row.label}: of its {choice.count} steps, {choice.split} prefers step {row.curve.preferred_step} by "
                f"{choice.metric}, which is not on this board."
            )
        else:
            caution = " Its score here is therefore optimistic." if choice.split == board.split else ""
            yield Note(f"{row.label}: the best of {choice.count} steps on {choice.split} by {choice.metric}.{caution}")


def _on_tests(board: Board, columns: Sequence[str]) -> Iterator[Note]:
    rows = board.rows
    if any(row.p is not None for row in rows):
        if "p" in columns:
            kind = "test" if any(row.repeats for row in rows) else "paired randomisation test"
            correction = f", corrected for every pair of the {board.compared} runs" if board.compared > 2 else ""
            yield Note(f"p: {kind} of {board.metric} against the best{correction}.")
        if len({row.coverage(board.metric) for row in board.ranked} - {None}) > 1:
            yield Note("Each test uses the images that both its runs cover.")
    if (patients := board.patients) and any(row.interval for row in rows):
        yield Note(patients.note)
    if board.metric and not any(row.resamplable(board.metric) for row in rows):
        yield Note(f"{board.metric} is a total over the split, not a mean of images, so it has no interval or test.")
    if board.subgroups:
        yield Note(f"Each subgroup's column gives {board.metric}, and its heading the number of images.")
    if board.subgroups and board.compared > 1:
        yield Note(
            f"A ranked score without a sign is worse than its column's best (p ≤ {LEVEL}, also corrected for the "
            f"{len(board.subgroups)} subgroups)."
        )


def _on_signs(board: Board, signed: Collection[Place]) -> Iterator[Note]:
    verdicts = {place.verdict for place in [*signed, *(row.place for row in board.rows)]}
    if "tied" in verdicts:
        where = " in its column" if signed else ""
        yield Note(f"{LIKE_BEST} cannot be told from the best{where} (p > {LEVEL}).")
    if "undecided" in verdicts:
        yield _on_undecided(board)
    if any(row.seed_untested for row in board.rows):
        yield Note(
            f"{ONE_SEED} rests on one training seed: its p cannot tell a better method from a luckier seed.",
            "Repeat the trained systems with --seeds 3.",
        )
    if any(row.beats_constant is False for row in board.rows):
        yield Note(f"{LIKE_CONSTANT} {not_above_constant(board.metric)}")


def _on_undecided(board: Board) -> Note:
    fact = f"{UNDECIDED} undecided, not tied: it is behind rows that are called worse, but its own gap is less certain"
    if any(row.repeats for row in board.rows if row.place.undecided):
        return Note(f"{fact}, since its test must also allow for how much its seeds vary.", "More seeds would decide.")
    return Note(f"{fact} (p > {LEVEL}).")


def not_above_constant(metric: str | None) -> str:
    return f"does not beat the {BASELINE} baseline, one caption for every image, on {metric} with p ≤ {LEVEL}."


def _on_scores(board: Board, shown: Sequence[str]) -> Iterator[Note]:
    """How to read the headings and the cells of the metrics that are shown."""
    if shown and (counts := sorted({len(row.repeats) for row in board.rows} - {0})):
        seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        yield Note(
            f"±: the mean and standard deviation of {seeds} seeds. Their intervals and tests cover the seeds too."
        )
    if any(map(board.lower_is_better, shown)):
        yield Note(LOWER_NOTE)
    if board.lower_is_better(board.metric) and board.metric not in shown:
        yield Note(f"Ranked by {board.metric}, where lower is better.")
    if any(shows_coverage(board.rows, name) for name in shown):
        has_few = len(board.rows) > 1 and any(row.rests_on_few(name) for row in board.rows for name in shown)
        never_bold = f" One that rests on under {FEW_IMAGES} images is never bold." if has_few else ""
        yield Note(COVERAGE_NOTE + never_bold)
    for name in (name for name in shown if not shows_coverage(board.rows, name)):
        if (share := max(row.coverage(name) or 0 for row in board.rows)) not in (0, 1):
            yield Note(f"{name} covers {percent(share)} of the images.")
    yield from map(Note, notes_on_headings([board.scores[name] for name in board.measured if name in shown]))


def _on_choices(board: Board, most_named: int) -> Iterator[Note]:
    chosen = defaultdict(list)
    for row in board.rows:
        if choice := row.chosen:
            chosen[choice.split, choice.metric].append(f"{row.label} from {choice.count} settings")
    for (split, metric), rows in chosen.items():
        more = f"; and {len(rows) - most_named} more" if len(rows) > most_named else ""
        yield Note(f"Chosen on {split} by {metric}: {'; '.join(rows[:most_named])}{more}.")


def _on_method(board: Board, columns: Sequence[str]) -> Iterator[Note]:
    if "dev" in columns and board.dev_images:
        yield Note(f"dev: {board.metric} of the same system on {board.dev_images:,} dev images.")
    meanings = {
        "distinct": "distinct: different captions, as a share of the images.",
        "copied": "copied: captions that occur in train.",
    }
    if shown := [meaning for name, meaning in meanings.items() if name in columns]:
        yield Note(" ".join(shown))
    can_run = any(row.copied is not None for row in board.rows)
    if can_run and not any(row.beats_constant is not None or row.run.record.system == BASELINE for row in board.rows):
        yield Note("", f"To see which runs beat one constant caption, evaluate --system {BASELINE} on this split.")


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
        more = f" and {len(names) - _NAMED_IN_A_NOTE} more" if len(names) > _NAMED_IN_A_NOTE else ""
        subjects["" if obvious else f" ({', '.join(names[:_NAMED_IN_A_NOTE])}{more})", reason].append(subject)
    return [Note(f"{', '.join(names)}{which}: {note.fact}", note.advice) for (which, note), names in subjects.items()]
