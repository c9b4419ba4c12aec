"""`score --scores`: per-image scores that another tool computed, attached to a scored run."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..console import say
from ..data.files.ids import matched_ids
from ..data.files.problems import at_lines, counted, excerpt, quoted, some
from ..data.files.reading import read_rows
from ..data.files.tables.names import FURTHER_ID_NAMES, ID_NAMES, plain_name, role_of
from ..data.run_file import Reading
from ..errors import InputError, suggest
from ..store.gold import read_gold
from ..store.records import Evaluation
from ..store.runs import Run, save_evaluation
from ..store.workspace import Workspace
from .scoring.stored import store_imported

# By plain name, so the second also holds ReXrank's 1/RadCliQ.
_LOWER = re.compile(r"(radcliq|fineradscore|cxrmetricscore)(v\d+)?(score)?")
_HIGHER = re.compile(
    r"1(radcliq|fineradscore)(v\d+)?|(f1)?radgraph(xl)?(f1)?(combined|simple|partial|complete)?|rg(e|er|barer)"
    r"|(green|semb|rate|bert|bleu\d?|rouge[12l]|meteor|cider)(score)?(f1)?|(f1)?chexbert(f1)?"
)
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "none", "null")


class ScoresFile:
    """A table with a row an image and a column a metric. Making one reads it, and settles each column's direction."""

    def __init__(self, path: Path, higher: Sequence[str], lower: Sequence[str], reading: Reading) -> None:
        self._path, self._reading = path, reading
        id_names = [plain_name(reading.id_column)] if reading.id_column else []
        self._id_names = [*id_names, *ID_NAMES, *FURTHER_ID_NAMES]
        rows = read_rows(path)
        self._lines = [line for line, _ in rows]
        self._cells = {name.strip(): [_as_text(row[name]) for _, row in rows] for name in rows[0][1]}
        self._higher_is_better = self._directions(higher, lower)
        self._values = {name: self._numbers(name) for name in self._higher_is_better}

    @property
    def caption_columns(self) -> list[str]:
        """Those that may repeat the captions that were scored."""
        named = [name for name in self._cells if role_of(name) == "prediction" or plain_name(name) == "report"]
        return [name for name in named if any(self._cells[name]) and not self._may_be_a_score(name)]

    def _directions(self, higher: Sequence[str], lower: Sequence[str]) -> dict[str, bool]:
        """Of the columns that are imported: those that the user names, and those of the metrics that we know."""
        spelled = {plain_name(name): name for name in self._cells}
        for name in [*higher, *lower]:
            if plain_name(name) not in spelled:
                raise InputError(f"{self._path} has no column {name!r}. {suggest(name, self._cells)}")
        if both := set(map(plain_name, higher)) & set(map(plain_name, lower)):
            raise InputError(f"{spelled[min(both)]} is under both --higher-is-better and --lower-is-better. Give one.")
        known = {name: True for plain, name in spelled.items() if _HIGHER.fullmatch(plain)}
        known |= {name: False for plain, name in spelled.items() if _LOWER.fullmatch(plain)}
        known |= {spelled[plain_name(name)]: name in higher for name in [*higher, *lower]}
        others = [name for name in self._cells if name not in known and self._may_be_a_score(name)]
        remedy = "Name each that you want under --higher-is-better or --lower-is-better."
        if not known:
            found = f"The direction of {quoted(others)} is not known." if others else "It has no column of scores."
            raise InputError(f"{self._path}: {found} {remedy}")
        if others:
            say(f"note: {self._path}: {quoted(others)} were not imported, as their direction is not known. {remedy}")
        return {name: known[name] for name in self._cells if name in known}

    def _may_be_a_score(self, name: str) -> bool:
        is_index = re.fullmatch(r"(unnamed\d*|index|level\d+|column\d+)?", plain_name(name))
        if is_index or plain_name(name) in self._id_names or name.lower().endswith("_id"):
            return False
        return any(math.isfinite(_number(cell)) for cell in self._cells[name][:100])

    def _numbers(self, name: str) -> list[float]:
        cells = self._cells[name]
        values = list(map(_number, cells))
        wrong = [
            at for at, value in enumerate(values) if not math.isfinite(value) and cells[at].lower() not in _NO_VALUE
        ]
        if wrong:
            raise InputError(
                f"{at_lines(self._path, [self._lines[at] for at in wrong])}: {name} is {excerpt(cells[wrong[0]])}. "
                "Give a finite number, with a point for decimals."
            )
        return values

    def attach(self, workspace: Workspace, run: Run, evaluation: Evaluation, taken: Collection[str]) -> Evaluation:
        """Put the scores beside the evaluation's. A column that is called like a `taken` metric gets a prefix."""
        predictions = run.predictions()
        ids = [row["id"] for row in predictions]
        row_of = self._rows_by_id(ids)
        if run.record.task == "captions":
            gold = read_gold(workspace, evaluation.gold, len(ids))
            self._refuse_other_captions(run, row_of, {row["id"]: row["value"] for row in predictions}, gold)
        columns = {name: self._in_order(name, ids, row_of) for name in self._values}
        scores = {}
        for column, values in columns.items():
            name = re.sub(r"[^\w./-]+", "_", column).strip("_")[:60]
            name = f"imported_{name}" if name.lower() in taken else name
            scores[name] = store_imported(run, name, values, self._higher_is_better[column])
        ranking = list(dict.fromkeys([*evaluation.ranking, *scores]))
        evaluation = evaluation.model_copy(update={"scores": evaluation.scores | scores, "ranking": ranking})
        save_evaluation(workspace, run, evaluation)
        return evaluation

    def _rows_by_id(self, ids: Sequence[str]) -> dict[str, int]:
        """Rows of other images are passed over: a run may lack those without a reference, or have a limit."""
        wanted = set(ids)
        choices = [matched_ids(self._cells[name], ids) for name in self._cells if plain_name(name) in self._id_names]
        row_ids = max(choices, key=lambda each: len(wanted.intersection(each)), default=[])
        if wanted.isdisjoint(row_ids):
            if not self._reading.by_line:
                raise InputError(
                    f"{self._path} has no column with the run's ids, such as {excerpt(ids[0])}. Name it with "
                    "--id-column, or pair the rows by position with --by-line."
                )
            if len(self._lines) != len(ids):
                raise InputError(f"{self._path} has {len(self._lines):,} rows for {len(ids):,} images. Add their ids.")
            row_ids = list(ids)
        if repeated := [each for each, count in Counter(row_ids).items() if count > 1 and each in wanted]:
            lines = [line for line, each in zip(self._lines, row_ids, strict=True) if each == repeated[0]]
            raise InputError(f"{at_lines(self._path, lines)}: {excerpt(repeated[0])} has several rows. Keep one.")
        return {image_id: at for at, image_id in enumerate(row_ids) if image_id in wanted}

    def _refuse_other_captions(self, run: Run, row_of: Mapping[str, int], *sides: Mapping[str, object]) -> None:
        """Such files often repeat the captions that were scored, which shows whose scores they are."""
        sample = list(row_of)[:200]
        for name in self.caption_columns:
            cells = self._cells[name]
            same = [any(_letters(cells[row_of[each]]) == _letters(side[each]) for side in sides) for each in sample]
            if 2 * sum(same) < len(same):
                raise InputError(
                    f"{self._path}: the texts under {excerpt(name)} are not those of the run {run.id}, so these may "
                    "be another system's scores. Give that run's file, or remove the column."
                )

    def _in_order(self, name: str, ids: Sequence[str], row_of: Mapping[str, int]) -> list[float]:
        values = [self._values[name][row_of[each]] if each in row_of else math.nan for each in ids]
        lacking = [each for each, value in zip(ids, values, strict=True) if math.isnan(value)]
        if lacking and not self._reading.allow_missing:
            raise InputError(
                f"{self._path} has no {name} for {counted(len(lacking), 'image')}: {some(lacking)}. Add the values, "
                "or pass --allow-missing to leave those images out of it."
            )
        return values


def _as_text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _letters(text: object) -> str:
    return re.sub(r"[\W\d_]+", "", str(text).lower())
