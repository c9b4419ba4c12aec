"""`harness.error_report`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..boards.finding import find_shown_run
from ..boards.model import Note
from ..console import say
from ..errors import InputError
from ..execution.settings import load_settings
from ..reports.errors.printing import all_sheets, headlines, place_of
from ..reports.errors.scorecard import Scorecard, scorecard_of
from ..reports.pages.contents import what_it_holds
from ..store.workspace import Workspace
from .results import Report, RunName, run_name
from .results.base import data_frame

if TYPE_CHECKING:
    import pandas


class ErrorReport(Report):
    """The dictionary that `harness errors --json` prints. It shows as the scorecard and the tables behind it."""

    def __init__(self, values: Mapping[str, Any], scorecard: Scorecard) -> None:
        sheets = all_sheets(dict(values))
        sheets[0].title += f" · {place_of(dict(values))}"
        sheets[0].notes[:0] = map(Note, headlines(dict(values)))
        super().__init__(values, sheets)
        self._scorecard = scorecard

    def to_pandas(self) -> "pandas.DataFrame":
        """A DataFrame with a row a run, and a column for `facts` and for each error rate."""
        return data_frame({"run": run["run"], "label": run["label"]} | run["scores"] for run in self["runs"])

    def to_html(self, *, with_images: bool = False, allow_burned_in: bool = False) -> str:
        """One page that loads nothing, and says at its top what gold and images it holds.

        Args:
            with_images: Put each example's pictures into the page.
            allow_burned_in: Do so even for a DICOM file that is marked as having text in its pixels.
        """
        from ..reports.pages.cards import embedded_pictures
        from ..reports.pages.errors import errors_page

        ids = self._example_ids() if with_images else []
        pictures = embedded_pictures(self._scorecard.context, ids, allow_burned_in)
        if holds := self.holds(len(pictures)):
            say(f"note: The page holds {holds}.")
        return errors_page(self, pictures, holds)

    def holds(self, pictures: int = 0) -> str:
        """In words, what of it may not be free to share. Empty if nothing."""
        sentences = [each for run in self["runs"] for each in run["repeated"] if each["sentence"]]
        gold = len(self._example_ids())
        quoted = [side.run for side in self._scorecard.sides] if gold or sentences else []
        others = ["sentences that recur in the gold"] if any(each["references"] for each in sentences) else []
        return what_it_holds(pictures, gold, quoted, others)

    def _example_ids(self) -> list[str]:
        kinds = (kind for run in self["runs"] for kind in run["mistakes"].values())
        return list(dict.fromkeys(example["id"] for kind in kinds for example in kind["worst"]))


def error_report(
    run: RunName,
    other: RunName | None = None,
    *,
    split: str | None = None,
    top: int = 10,
    examples: int = 6,
    with_gold: bool = True,
    single: bool = False,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    home: str | Path | None = None,
) -> ErrorReport:
    """What is clinically wrong with a run's captions, as `harness errors` reports it.

    The run need not have been scored with the clinical metrics, and its board does not change.

    Args:
        run: A run's id or name, or what `evaluate` or `score` returned.
        other: A second run on the same images. The report then tests the first against it.
        split: Which split is meant, where a name has runs on several.
        top: The most rows in a table of findings or sentences.
        examples: How many of the worst images are quoted for each kind of mistake.
        with_gold: With False the report quotes no text, so that it can be shared: it has no examples, and a repeated
            sentence is only counted.
        single: Score only these runs, without their other seeds.
        set: Options of `facts`, as in `{"facts.size_tolerance": 0.1}`.
        home: The workspace, in place of `HARNESS_HOME`.

    Returns:
        A dictionary whose `runs` hold each run's `scores`, `modalities`, `by_finding`, `mistakes` and more, and whose
        `tests` compare two runs. It shows as tables, and has `to_pandas()` and `to_html()`.
    """
    if top < 1 or examples < 0:
        raise InputError(f"top must be at least 1, and examples at least 0. They are {top} and {examples}.")
    for name in set or ():
        if name.strip().partition(".")[0] != "facts":
            raise InputError(f"--set {name}: only the options of facts apply, as in --set facts.size_tolerance=0.1.")
    settings = load_settings(home=home, set=set or None)
    workspace = Workspace(settings.home)
    runs = [find_shown_run(workspace, run_name(each), split) for each in (run, other) if each is not None]
    scorecard = scorecard_of(workspace, settings, runs, single)
    summary = scorecard.summary(top, examples if with_gold else 0)
    if not with_gold:
        # A repeated sentence may be one of the gold's, or of the training captions.
        for each in summary["runs"]:
            each["repeated"] = [counts | {"sentence": None} for counts in each["repeated"]]
    return ErrorReport(summary, scorecard)
