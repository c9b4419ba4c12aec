"""Faults of earlier releases that spoiled only some runs, and how a stored run's record shows that it met one.

A part that is free of a fault names it in `corrections`, which also gives the mended run another key.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...data.files.thinking import has_thinking
from ..damage import Damaged
from ..records import SAMPLE_SEED, Ancestor, RunRecord
from ..runs import Run

OWN_PENALTY, THINKING = "own_penalty", "thinking"
MAY_THINK = ("vlm", "served", "fuse")


class Fault(NamedTuple):
    name: str
    reason: str
    met_by: Callable[[Ancestor, RunRecord], object]


def _varies(part: Ancestor, record: RunRecord) -> bool:
    return bool(part.seeded) or any(_varies(each, record) for each in _named_by(part, record, *part.options))


def _named_by(part: Ancestor, record: RunRecord, *options: str) -> Iterator[Ancestor]:
    values = [part.options.get(name) for name in options]
    labels = [each for value in values for each in (value if isinstance(value, list) else [value])]
    return (each for each in record.lineage if each is not part and each.label in labels)


def _shared_a_penalty(part: Ancestor, record: RunRecord) -> bool:
    is_guided = record.repeat > 0 and {"alpha", "scoring"} <= part.options.keys()
    steady = (not _varies(captioner, record) for captioner in _named_by(part, record, "captioner"))
    return is_guided and any(steady) and not part.seeded and _varies(part, record)


def _merged_into_half_weights(part: Ancestor, record: RunRecord) -> bool:
    options = part.options
    has_adapter = options.get("lora") if options.get("epochs") else options.get("adapter")
    return part.system == "vlm" and bool(has_adapter) and options["precision"] != "fp32" and not options["four_bit"]


def _trained_on_a_coarse_adapter(part: Ancestor, record: RunRecord) -> bool:
    options = part.options
    is_coarse = options.get("four_bit") or (options.get("precision") != "fp32" and options.get("lora"))
    return part.system == "vlm_model" and bool(options["adapter"] and is_coarse)


FAULTS = [
    Fault("lora-in-half-precision", "its adapter was rounded away in half precision", _merged_into_half_weights),
    Fault("trained-on-adapter", "it was trained without the whole of its adapter", _trained_on_a_coarse_adapter),
    Fault(OWN_PENALTY, "its repeats could be guided by the tags of repeat 0", _shared_a_penalty),
    Fault(
        SAMPLE_SEED,
        "every repeat sampled with one seed",
        lambda part, record: record.repeat and SAMPLE_SEED in part.options and part.options.get("temperature"),
    ),
]


def parts_that_thought(run: Run) -> list[Ancestor]:
    """Only the captions show it: no option says that a model reasons."""
    parts = [part for part in run.record.lineage if part.system in MAY_THINK and THINKING not in part.corrections]
    if not parts or run.record.environment.get("versions", {}).get("harness") != "0.1.0":
        return []
    try:
        return parts if any(has_thinking(str(row["value"])) for row in run.predictions()) else []
    except Damaged:
        return []


def faults_of(run: Run) -> list[str]:
    """Why the run may be wrong."""
    record = run.record
    reasons = [
        fault.reason
        for fault in FAULTS
        if any(fault.name not in part.corrections and fault.met_by(part, record) for part in record.lineage)
    ]
    reasons += ["a model's thinking was taken for its caption"] * bool(parts_that_thought(run))
    return [f"a fault of an earlier release was mended: {reason}" for reason in reasons]
