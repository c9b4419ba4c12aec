"""A stored run or a run file, standing in for a system."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...data.dataset import Dataset
from ...data.files.tables.columns import RunColumns
from ...data.images import Images
from ...data.run_file import read_predictions
from ...disk.writing import digest
from ...errors import InputError
from ...plugins.options import Added
from ...plugins.options import Options as BaseOptions
from ...plugins.system import Prediction, System
from ...store.lookup import find_run, live_runs
from ...store.predictions import from_row
from ...store.runs import Run, RunRecord, list_runs
from ...store.workspace import Workspace


class Stored(System):
    """Predictions that exist already: run ids or run files, one for each split that is needed."""

    name = "stored"
    version = "1"
    batch_size = 4096
    needs_images = False

    class Options(BaseOptions):
        sources: list[str] = Field(min_length=1)
        column: Annotated[str | None, Added(None)] = None
        """The run files' column of predictions."""
        id_column: Annotated[str | None, Added(None)] = None
        """The run files' column of image ids."""

    def open(self, workspace: Workspace, dataset: Dataset | None = None) -> None:
        """Read the sources. The task, and the `content` that stands for them in keys, follow from them."""
        self.rows: dict[str, Prediction] = {}
        self.runs: list[RunRecord] = []
        self.files: dict[str, str] = {}
        self._covered: Images | None = None
        tasks = set()
        for source in self.options.sources:
            path = Path(source).expanduser()
            if path.is_file():
                labels = read_predictions(path, None, RunColumns(self.options.column, self.options.id_column), dataset)
                tasks.add(labels.task)
                rows = {image_id: Prediction(value) for image_id, value in labels.values.items()}
                self.files[str(path.resolve())] = workspace.fingerprints.of([path])[0]
            elif path.suffix:
                raise InputError(f"The run file {source} does not exist. Check its path.")
            else:
                run = find_run(workspace, source)
                tasks.add(run.record.task)
                rows = _rows_of(run)
                self.runs.append(run.record)
            if clash := next((i for i in rows if i in self.rows and self.rows[i].value != rows[i].value), None):
                raise InputError(f"{source} and an earlier source both predict {clash}. Give one source a split.")
            self.rows |= rows
        if len(tasks) > 1:
            raise InputError(f"{', '.join(self.options.sources)} mix captions and concepts. Give one kind.")
        self.found_task = tasks.pop()
        namesakes = _namesakes_to_learn_from(workspace, self.runs)
        self._rows_by_split = {run.record.split: _rows_of(run) for run in namesakes}
        records = [*self.runs, *(run.record for run in namesakes)]
        self.content = digest(list(self.files.values()), [record.predictions for record in records])

    def predict(self, images: Images) -> Sequence[Prediction]:
        rows = self._rows_by_split.get(images.split, self.rows)
        if images.whole is not self._covered:
            self._refuse_gaps(images.whole, rows)
            self._covered = images.whole
        return [rows[image_id] for image_id in images.ids]

    def _refuse_gaps(self, images: Images, rows: dict[str, Prediction]) -> None:
        if missing := [image_id for image_id in images.ids if image_id not in rows]:
            raise InputError(
                f"{', '.join(self.options.sources)} has no prediction for {len(missing)} of the {images.split} images, "
                f"such as {missing[0]}. Add a run or a file for that split, as in stored(FIRST, SECOND)."
            )


def _rows_of(run: Run) -> dict[str, Prediction]:
    return {row["id"]: from_row(row) for row in run.predictions()}


def _namesakes_to_learn_from(workspace: Workspace, given: Sequence[RunRecord]) -> list[Run]:
    """One named run's twins on `train` and `valid`, so that `soft_vote(ours, knn)` can be tuned for test."""
    if len(given) != 1 or not given[0].name:
        return []

    def system_of(record: RunRecord) -> tuple[object, ...]:
        return record.name, record.task, record.step, record.repeat, record.environment.get("dataset_path")

    runs = live_runs(list_runs(workspace, quiet=True))
    twins = {
        run.record.split: run for run in runs if system_of(run.record) == system_of(given[0]) and not run.record.limit
    }
    return [twins[split] for split in ("train", "valid") if split in twins and split != given[0].split]
