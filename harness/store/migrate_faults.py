"""Part of the migration: the faults of releases 0.1 to 0.3 that spoiled only some results, and how to tell which."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ..data.files.thinking import has_thinking
from ..disk.writing import read_json
from .damage import MALFORMED, Damaged, Unreadable
from .migrate_rereading import Rereading
from .predictions import PredictionRow
from .records import OWN_PENALTY, SAMPLE_SEED, Ancestor, Evaluation, RunRecord, ScoreRecord
from .run_folder import Run
from .workspace import Workspace

THINKING = "thinking"
_MENDED = "a fault of an earlier release was mended: "
_THOUGHT = "a model's thinking was taken for its caption"


class _PartFault(NamedTuple):
    """A fault of 0.2. A part that is free of it has `correction` in its key, so the spoiled run never matches again."""

    correction: str
    reason: str
    is_met_by: Callable[[Ancestor, RunRecord], bool]

    def spoiled(self, record: RunRecord) -> bool:
        return any(self.correction not in part.corrections and self.is_met_by(part, record) for part in record.lineage)


def _varies(part: Ancestor, record: RunRecord) -> bool:
    return part.seeded or any(_varies(each, record) for each in _named_by(part, record, *part.options))


def _named_by(part: Ancestor, record: RunRecord, *options: str) -> Iterator[Ancestor]:
    values = [part.options.get(name) for name in options]
    labels = [each for value in values for each in (value if isinstance(value, list) else [value])]
    return (each for each in record.lineage if each is not part and each.label in labels)


def _shared_a_penalty(part: Ancestor, record: RunRecord) -> bool:
    is_guided = record.repeat > 0 and {"alpha", "scoring"} <= part.options.keys()
    steady = (not _varies(captioner, record) for captioner in _named_by(part, record, "captioner"))
    return is_guided and any(steady) and not part.seeded and _varies(part, record)


def _shared_a_sample_seed(part: Ancestor, record: RunRecord) -> bool:
    return record.repeat > 0 and SAMPLE_SEED in part.options and bool(part.options.get("temperature"))


def _merged_into_half_weights(part: Ancestor, record: RunRecord) -> bool:
    options = part.options
    has_adapter = options.get("lora") if options.get("epochs") else options.get("adapter")
    is_half = options.get("precision") != "fp32" and not options.get("four_bit")
    return part.system == "vlm" and bool(has_adapter) and is_half


def _trained_on_a_coarse_adapter(part: Ancestor, record: RunRecord) -> bool:
    options = part.options
    is_coarse = options.get("four_bit") or (options.get("precision") != "fp32" and options.get("lora"))
    return part.system == "vlm_model" and bool(options.get("adapter") and is_coarse)


_PART_FAULTS = [
    _PartFault("lora-in-half-precision", "its adapter was rounded away in half precision", _merged_into_half_weights),
    _PartFault("trained-on-adapter", "it was trained without the whole of its adapter", _trained_on_a_coarse_adapter),
    _PartFault(OWN_PENALTY, "its repeats could be guided by the tags of repeat 0", _shared_a_penalty),
    _PartFault(SAMPLE_SEED, "every repeat sampled with one seed", _shared_a_sample_seed),
]


class Faults:
    """Finds the faults that the stored runs of one workspace met."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._rereading = workspace, Rereading(workspace)

    def close(self) -> None:
        self._rereading.close()

    def of_run(self, run: Run) -> list[str]:
        """Why its predictions are wrong."""
        reasons = [fault.reason for fault in _PART_FAULTS if fault.spoiled(run.record)]
        if self.parts_that_thought(run):
            reasons.append(_THOUGHT)
        return [_MENDED + reason for reason in reasons]

    def parts_that_thought(self, run: Run) -> list[Ancestor]:
        """In 0.2. Only the captions show it: no option says that a model reasons."""
        record = run.record
        parts = [part for part in record.lineage if part.system in ("vlm", "served", "fuse")]
        parts = [part for part in parts if THINKING not in part.corrections]
        is_before_0_3 = record.environment.get("versions", {}).get("harness") == "0.1.0"
        return parts if parts and is_before_0_3 and _holds_thinking(run) else []

    def mark(self, run: Run, evaluation: Evaluation) -> None:
        """Fill in why the scoring, or one of its scores, is wrong. Scoring again clears that."""
        if not run.record.lineage and _holds_thinking(run):
            reasons = [_THOUGHT]
        else:
            reasons = self._rereading.differences(run, evaluation)
        evaluation.stale = [_MENDED + reason for reason in reasons]
        for name, score in evaluation.scores.items():
            if reason := _fault_of_score(name, score):
                score.stale = _MENDED + reason
        if "f1_secondary" in evaluation.scores and evaluation.scores["f1_secondary"].stale:
            evaluation.arguments = _without_metric(evaluation.arguments, "f1_secondary")

    def overlap(self, run: Run) -> int:
        """How many of its images have their patient or their picture in the data that it learned from."""
        return self._rereading.overlap(run.record, run.evaluations[-1]) if run.evaluations else 0

    def may_have_learned_split(self, run: Run) -> bool:
        """Whether a model that was trained elsewhere was scored on a `dev` that we drew from `train`."""
        record = run.record
        if record.split != "dev" or not any(_was_trained_elsewhere(part, record) for part in record.lineage):
            return False
        ids = {row["id"] for row in _predictions(run)}
        return bool(ids) and any(ids <= drawn for drawn in self._drawn_devs)

    @cached_property
    def _drawn_devs(self) -> list[set[str]]:
        draws = []
        for path in self._workspace.splits.glob("dev-*.json"):
            with suppress(OSError, *MALFORMED):
                draws.append(set(read_json(path)["dev"]))
        return draws


def _was_trained_elsewhere(part: Ancestor, record: RunRecord) -> bool:
    if part.system in (*record.versions, "stored"):
        return bool(part.options.get("checkpoint") or part.options.get("adapter"))
    # A user's system may leave its training to a part that no option names. That part comes just before it.
    before = record.lineage[: record.lineage.index(part)][-1:]
    named = list(_named_by(part, record, *part.options))
    return not (part.model or record.oracle or any(each.model and each not in named for each in before))


def _fault_of_score(name: str, score: ScoreRecord) -> str | None:
    if any("has no manual concepts" in note for note in score.notes):
        return f"{name} was scored against the main concepts, since the split has no manual ones"
    if name == "judge" and "url:" not in score.signature:
        return "the judge's address was not recorded, so two judges could share a board"
    if name.startswith("hf:") and "script:None" in score.signature:
        return f"the script of {name} was not recorded, so two versions of it could share a board"
    return None


def _without_metric(arguments: list[str], metric: str) -> list[str]:
    """Asked for by name, a metric that can no longer run would stop `runs refresh`."""
    if "--metrics" not in arguments[:-1]:
        return arguments
    at = arguments.index("--metrics") + 1
    others = ",".join(name for name in arguments[at].split(",") if name != metric)
    return [*arguments[:at], others or metric, *arguments[at + 1 :]]


def _holds_thinking(run: Run) -> bool:
    return run.record.task == "captions" and any(has_thinking(str(row["value"])) for row in _predictions(run))


def _predictions(run: Run) -> list[PredictionRow]:
    """Empty where they are damaged. A failed read is raised, so that the run is not migrated without them."""
    try:
        return run.predictions()
    except Damaged:
        return []
    except Unreadable as error:
        raise OSError(str(error)) from error
