"""What runs give away of their dataset once they leave the workspace."""

from collections.abc import Sequence

from ...data.files.problems import some
from ..lookup import display_name
from ..runs import Run
from .exporting import Manifest


def holds_training_captions(run: Run) -> bool:
    """Whether some of its predictions are captions of the training data, as a neighbour system's are."""
    if run.record.task != "captions":
        return False
    was_counted = any(each.variety and each.variety.copied for each in run.evaluations)
    # A run on an unlabelled split has no count.
    return was_counted or any(part.system == "caption_pool" for part in run.record.lineage)


def what_it_holds(runs: Sequence[Run], manifest: Manifest) -> list[str]:
    """A sentence for each kind of the dataset's content in an export."""
    scored = [(run, evaluation) for run in runs for evaluation in run.evaluations]
    labelled = {f"{each.dataset} {run.record.split}" for run, each in scored if each.gold not in manifest.withheld}
    sentences = []
    if labelled:
        sentences.append(f"It holds the gold labels of {', '.join(sorted(labelled))}.")
    elif scored:
        sentences.append(
            "It holds no gold labels (--with-gold adds them), but each image's scores, which can hint at them."
        )
    if copying := list({display_name(run.record): None for run in runs if holds_training_captions(run)}):
        sentences.append(f"It holds training captions, among the predictions of {some(copying, 3)}.")
    if manifest.models:
        sentences.append("Its models hold what was learned from train, for a neighbour system the labels themselves.")
    return sentences
