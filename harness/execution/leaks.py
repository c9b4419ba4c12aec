"""Whether a system may have learned from the images that it is scored on."""

from pathlib import Path

from ..console import warn_once
from ..data.dataset import Dataset
from ..data.overlap import Overlap, overlap_of
from ..data.split import Split
from ..plugins.identity.built_in import is_built_in
from ..plugins.system import has_fit
from ..store.records import RunRecord
from .planning.node import Node

_OWN_WEIGHTS = ("checkpoint", "adapter")


def trained_elsewhere(node: Node) -> Node | None:
    """A part whose weights are the user's and were not fitted here. It has probably seen the whole `train` file."""
    return next(filter(_brings_weights, node.lineage), None)


def _brings_weights(part: Node) -> bool:
    cls, values = part.cls, [getattr(part.options, name, None) for name in _OWN_WEIGHTS]
    named = [value for value in values if value and isinstance(value, str | Path)]
    if is_built_in(cls):
        return bool(named)
    if any(Path(name).expanduser().exists() for name in named):
        return True
    # A system may leave its training to a `Part`.
    is_fitted_here = has_fit(cls) or any(each.task is None and has_fit(each.cls) for each in part.parts.values())
    return part.task is not None and not is_fitted_here and not cls.oracle


def stored_runs_in(node: Node) -> list[RunRecord]:
    """The stored runs that stand in for some of its parts."""
    return [run for part in node.lineage if part.stored for run in part.stored.runs]


def may_have_learned(node: Node, dataset: Dataset, split: str) -> bool:
    """Whether the split is a `dev` that was drawn from a `train` file which a part may have learned from."""
    if split != "dev" or not dataset.draws_dev:
        return False
    return bool(trained_elsewhere(node)) or any(run.may_have_learned_split for run in stored_runs_in(node))


def count_overlap(node: Node, dataset: Dataset, split: Split, told: dict[str, object]) -> int:
    """The examples whose patient or picture the node's parts learn from. `told` keeps the warning to one a command."""
    fields = {field for part in node.lineage for field in part.fields}
    overlap = overlap_of(dataset, split, fields)
    if overlap.size:
        effect = "A system that learns from them is marked, and not ranked if they are over 1%"
        warn_once(_described(overlap, split, effect), told)
    elif trained_elsewhere(node) and (likely := overlap_of(dataset, split, ["train.groups"])).size:
        # What it learned from is not known here.
        warn_once(_described(likely, split, "If your model learned from them, it scores too high"), told)
    inherited = [run.overlap for run in stored_runs_in(node) if run.split == split.name]
    return min(len(split), max([overlap.size, *inherited]))


def _described(overlap: Overlap, split: Split, effect: str) -> str:
    patients, pictures = map(len, overlap)
    findings = [f"{patients:,} are of patients who are also in train"] if patients else []
    findings += [f"{pictures:,} are the same picture as one of train"] if pictures else []
    return (
        f"Of the {len(split):,} images of {split.name}, {', and '.join(findings)}. {effect}. "
        "`harness data info` lists them, and `harness data split` keeps each patient in one split."
    )
