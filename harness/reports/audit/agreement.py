"""How far metrics agree with people's ratings."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...boards.statistics.means import BOUNDS, SEED
from ...console import say, warn
from ...data.files.problems import at_lines, excerpt, refuse
from ...data.files.reading import read_rows
from ...data.files.suspicions import damage_in_transit
from ...data.files.tables.columns import Columns
from ...data.split import Split
from ...errors import InputError
from ...execution.lists import as_split
from ...store.workspace import Workspace
from ..review.ratings import is_saved_review, read_review
from ..shares import share_of
from .trials import Judges

_PAIRS, _GRADES = ("reference", "a", "b", "preferred"), ("reference", "candidate", "rating")
_HEADER = Columns(["reference"], {"preferred": None, "rating": None}, ",".join(_GRADES))
_PREFERRED = {"a": 1.0, "b": 0.0, "tie": 0.5}
_SUMMARY = re.compile(
    r"((grand|overall|sub) ?)?(totals?|sum|mean|average|avg|median|count|std?|stdev|overall)( (rating|score)s?)?[:.]?",
    re.I,
)
_RESAMPLES = 500
_Row = tuple[int, dict[str, Any]]


@dataclass
class Rated:
    """A row a rating. Between two columns of captions, a value is 1 for the first, 0 for the second, or 0.5."""

    references: list[list[str]]
    captions: list[list[str]]
    values: list[float]

    @property
    def gold(self) -> Split:
        fields: dict[str, Any] = {"captions": [each[0] for each in self.references], "references": self.references}
        return as_split(fields, len(self.references))

    @property
    def images(self) -> list[list[int]]:
        """The rows of each reference, which are not independent."""
        rows = defaultdict(list)
        for row, references in enumerate(self.references):
            rows[tuple(references)].append(row)
        return list(rows.values())


def read_rated(workspace: Workspace, paths: Sequence[Path]) -> Rated:
    if all(map(is_saved_review, paths)):
        if not (rated := read_review(workspace, paths).preferences()):
            raise InputError("These ratings hold no preference between two captions, so no metric can agree with them.")
        if not all(item.references for item, _ in rated):
            raise InputError("The reviewed images had no references, so no metric can score their captions.")
        captions = [[item.captions[side] for item, _ in rated] for side in (0, 1)]
        return Rated([item.references for item, _ in rated], captions, [value for _, value in rated])
    if len(paths) > 1:
        raise InputError("--ratings takes the files that one review page saved, or one table. Join the tables first.")
    return _from_table(paths[0])


def _from_table(path: Path) -> Rated:
    named = read_rows(path, _HEADER)
    rows = [(line, {name.strip().lower(): cell for name, cell in cells.items()}) for line, cells in named]
    names = next((names for names in (_PAIRS, _GRADES) if rows[0][1].keys() >= set(names)), None)
    if names is None:
        raise InputError(
            f"{path} has the columns {excerpt(', '.join(rows[0][1]))}. Name them {','.join(_PAIRS)} for preferences, "
            f"or {','.join(_GRADES)} for grades."
        )
    rows = _without_summaries(path, rows, names[1:-1])
    rated, problems = Rated([], [[] for _ in names[2:]], []), []
    wanted = "a, b or tie" if names == _PAIRS else "a number, with a point for decimals"
    for line, cells in rows:
        reference, *captions, answer = (str(cells.get(name, "")).strip() for name in names)
        value = _PREFERRED.get(answer.lower(), math.nan) if names == _PAIRS else _number(answer)
        if not reference or not all(isinstance(cells.get(name), str) for name in names[:-1]):
            problems.append(f"{path}, line {line}: give one text for each of {', '.join(names[:-1])}.")
        elif not math.isfinite(value):
            problems.append(f"{path}, line {line}: {names[-1]} is {excerpt(answer)}. Give {wanted}.")
        rated.references.append([reference])
        rated.values.append(value)
        for column, caption in zip(rated.captions, captions, strict=True):
            column.append(caption)
    refuse(problems)
    _warn_of_odd_texts(path, [line for line, _ in rows], rated)
    return rated


def _without_summaries(path: Path, rows: list[_Row], caption_columns: Sequence[str]) -> list[_Row]:
    """A spreadsheet often ends with a total or a mean, which is no rating."""
    summaries = [line for line, cells in rows if _SUMMARY.fullmatch(str(cells.get("reference", "")).strip())]
    if summaries:
        say(f"note: {at_lines(path, summaries)}: left out, as a summary of the other rows.")
    rows = [(line, cells) for line, cells in rows if line not in summaries]
    if not rows:
        raise InputError(f"{path} has no ratings.")
    line, last = rows[-1]
    if not any(character.isalpha() for name in caption_columns for character in str(last.get(name) or "")):
        raise InputError(
            f"{path}, line {line}: the last row has no caption, so it may be a total. Remove it or, if an empty "
            "caption was rated, move it above another row."
        )
    return rows


def _warn_of_odd_texts(path: Path, lines: list[int], rated: Rated) -> None:
    found = defaultdict(list)
    for line, references, *captions in zip(lines, rated.references, *rated.captions, strict=True):
        doubts = {damage_in_transit(text) if text else "a caption is empty" for text in (*references, *captions)}
        for doubt in sorted(filter(None, doubts)):
            found[doubt].append(line)
    for doubt, where in found.items():
        warn(
            f"{at_lines(path, where)}: {doubt}. Such rows count as they are, so correct or remove any that should not."
        )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def agreement(judges: Judges, rated: Rated) -> dict[str, dict[str, Any]]:
    gold, found = rated.gold, {}
    for ready in judges.metrics:
        if len(rated.captions) == 2:
            outcome = _same_choice(judges.preferences(ready, rated.captions[0], rated.captions[1], gold), rated)
        else:
            outcome = _same_order(judges.merits(ready, rated.captions[0], gold), rated)
        found[ready.name] = judges.describe(ready) | {"agreement": outcome}
    return found


def _same_choice(verdicts: Sequence[float], rated: Rated) -> dict[str, Any]:
    """Where a person had a preference. A metric's tie counts as half, which is what a guess would get."""
    by_image = [
        [1 - abs(verdicts[at] - rated.values[at]) for at in rows if rated.values[at] != 0.5 and verdicts[at] >= 0]
        for rows in rated.images
    ]
    share = share_of([fmean(each) for each in by_image if each])
    counts = {"images": share["count"], "ratings": sum(map(len, by_image))}
    return {"measure": "same choice", "value": share["share"], "interval": share["interval"], **counts}


def _same_order(merits: Sequence[float], rated: Rated) -> dict[str, Any]:
    from scipy.stats import kendalltau

    images = [kept for rows in rated.images if (kept := [at for at in rows if not math.isnan(merits[at])])]
    table = np.array([merits, rated.values])

    def tau(chosen: Sequence[int] | np.ndarray) -> float:
        scores, grades = table[:, [at for image in chosen for at in images[image]]]
        return float(kendalltau(scores, grades).statistic) if len(set(scores)) > 1 < len(set(grades)) else math.nan

    value, interval = tau(range(len(images))), None
    if not math.isnan(value) and len(images) > 1:
        random = np.random.default_rng(SEED)
        resampled = [tau(random.integers(len(images), size=len(images))) for _ in range(_RESAMPLES)]
        interval = np.nanquantile(resampled, BOUNDS).tolist()
    counts = {"images": len(images), "ratings": sum(map(len, images))}
    return {"measure": "Kendall's tau", "value": None if math.isnan(value) else value, "interval": interval, **counts}
