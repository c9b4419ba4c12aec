"""The results of `evaluate`, `score` and `compare`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...boards.model import Note
from ...errors import InputError
from ...reports.sheet import Column, Sheet
from ...reports.text import number
from .base import Report, Row, Rows, data_frame

if TYPE_CHECKING:
    import pandas

RunName = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
"""A run's id or name, a row of a result, or a result that holds one run."""


def run_name(run: RunName) -> str:
    """What the store finds the run by. The repeats of one system over seeds count as one run."""
    if isinstance(run, str):
        return run
    if isinstance(run, Mapping) and isinstance(run.get("run"), str):
        return run["run"]
    if not isinstance(run, list | tuple):
        raise InputError(f"A {type(run).__name__} is not a run. Give its id, its name, or a result of evaluate.")
    names = [run_name(each) for each in run]
    systems = {each.get("seed_group", each["run"]) if isinstance(each, Mapping) else each for each in run}
    if len(systems) != 1:
        raise InputError(f"One run is needed, and this list has {len(run)}. Give one item of it, as in runs[0].")
    return names[0]


class Runs(Rows):
    """A dictionary a run, as `--json` prints them."""

    def sheets(self) -> list[Sheet]:
        by_title: dict[str, list[Row]] = {}
        for row in self[: self.most_shown]:
            by_title.setdefault(self._title_of(row), []).append(row)
        sheets = [self._sheet(title, rows) for title, rows in by_title.items()]
        if not sheets:
            return [Sheet("No runs", [Column("system", [], left=True)], [])]
        sheets[-1].notes += self.notes_on_hidden_rows()
        return sheets

    def _title_of(self, row: Row) -> str:
        dataset = f"{row['dataset']} (synthetic)" if row["synthetic"] else row["dataset"]
        return " · ".join(filter(None, [dataset, row["split"], row["task"], f"{row['images']:,} images"]))

    def _sheet(self, title: str, rows: list[Row]) -> Sheet:
        ids = Column("run", [row["run"] for row in rows], left=True)
        notes = [] if any(row["scores"] for row in rows) else [Note("The predictions are stored, without scores.")]
        return Sheet(title, [ids, _systems(rows)], _scores(rows), notes)


class Comparison(Report):
    """Each metric's `difference`, `p` and more, as `harness compare --json` prints them."""

    def to_pandas(self) -> "pandas.DataFrame":
        """A DataFrame with a column a metric, and a row each for `difference`, `p` and the rest."""
        return data_frame(self.values()).set_axis(list(self)).T


def _systems(rows: list[Row]) -> Column:
    def described(row: Row) -> str:
        marks = row.get("marks", [mark for mark in ("oracle", "partial") if row[mark]])
        step = [] if row.get("step") is None else [f"step {row['step']}"]
        return " ".join([row["name"] or row["label"], *(f"[{mark}]" for mark in [*step, *marks])])

    return Column("system", [described(row) for row in rows], left=True)


def _scores(rows: list[Row], first: str | None = None) -> list[Column]:
    names = sorted(dict.fromkeys(name for row in rows for name in row["scores"]), key=lambda name: name != first)
    lower = {name for row in rows for name in row.get("lower_is_better", ())}
    return [
        Column(f"{name}↓" if name in lower else name, [number(row["scores"].get(name)) for row in rows])
        for name in names
    ]
