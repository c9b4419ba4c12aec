"""Captions or concepts by image id, and the names of concepts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...console import warn
from ...errors import InputError, suggest
from ...limits import MAX_CAPTION_CHARACTERS, MAX_CONCEPTS
from .ids import matched_ids, paired_by_line
from .problems import at_lines, excerpt, refuse, some
from .reading import read_table, table_text, without_garbage_collection
from .tables.columns import DATASETS_OWN, NAME_COLUMNS, Columns, GoldColumns, RunColumns, label_columns
from .tables.rows import Missing, Row, Table
from .values import CUI, Cell, concepts_in, image_ids, listed, sample_of, split_name, task_by_content

TASKS = ("captions", "concepts")
_MAX_REFERENCES = 100
_MAX_LABEL_CHARACTERS = 200
# What the 2025 download says of a concept without a name.
_NO_NAME = "name nicht gefunden"


@dataclass
class LabelFile:
    path: Path
    task: str
    values: dict[str, Any]
    """Each id's caption (its first, if it has several) or list of concepts, in the file's order."""
    lines: dict[str, int]
    columns: Sequence[str] = ()
    """The names of the values' columns, and below those of the others that a prediction could be in."""
    spare: Sequence[str] = ()
    id_column: str | None = None
    references: dict[str, list[str]] = field(default_factory=dict)
    """Each id's captions. Empty unless some image has several."""
    groups: dict[str, str] = field(default_factory=dict)
    """Each id's patient. Empty unless a column of them was asked for."""
    splits: Sequence[str] = ()
    """The splits that its rows say they are of."""
    free_labels: bool = False
    """Whether a concept may be any word or phrase, and not only a CUI."""


def read_labels(
    path: str | Path,
    task: str | None = None,
    run: RunColumns | GoldColumns = DATASETS_OWN,
    *,
    free_labels: bool = False,
) -> LabelFile:
    """A gold file, or with `RunColumns` a run file. Without `task`, the file itself tells captions from concepts."""
    check_task(task)
    path = Path(path)
    columns = label_columns(task, run, free_labels)
    with without_garbage_collection():
        table = read_table(path, columns)
        task = _task_of(table, path, columns, free_labels)
        labels = LabelFile(path, task, {}, {}, table.columns, table.choice.spare, table.key, free_labels=free_labels)
        rows = table.rows
        if isinstance(run, GoldColumns):
            rows = _gold_rows(table, run, path)
            labels.splits = list(dict.fromkeys(row.split for row in rows if row.split))
        elif run.by_line and run.order:
            rows = paired_by_line(rows, run.order(task), run.limit, path)
        return checked_labels(labels, _with_values(rows, path), run, table.repeats)


def _gold_rows(table: Table, gold: GoldColumns, path: Path) -> list[Row]:
    rows = table.rows
    if gold.split:
        if not (held := list(dict.fromkeys(row.split for row in rows if row.split))):
            raise InputError(
                f"{path} has no column named split, so --gold takes the place of --data and --split. Leave out --split."
            )
        wanted = {name for name in held if split_name(name) == split_name(gold.split)}
        if not (rows := [row for row in rows if row.split in wanted]):
            raise InputError(
                f"{path} has no split {gold.split!r}. Give --split one of {some(list(map(excerpt, held)))}."
            )
    if gold.by_line and not any(row.key for row in rows):
        while table.choice.values == [0] and len(rows) > 1 and rows[-1].value == "":
            rows.pop()
        rows = [row._replace(key=str(number)) for number, row in enumerate(rows, 1)]
    if gold.group and (lines := [row.line for row in rows if not row.group]):
        raise InputError(
            f"{at_lines(path, lines)}: {excerpt(gold.group)} is empty. Fill it in, or leave out --group-column."
        )
    return rows


def _with_values(rows: list[Row], path: Path) -> list[Row]:
    gaps = defaultdict(list)
    for row in rows:
        if isinstance(row.value, Missing):
            gaps[row.value.reason].append(row.line)
    reasons = list(gaps)
    for reason in reasons[:5]:
        warn(f"{at_lines(path, gaps[reason])}: {reason} was skipped.")
    if lines := sorted(line for reason in reasons[5:] for line in gaps[reason]):
        warn(f"{at_lines(path, lines)}: further rows without a value were skipped.")
    if not (rows := [row for row in rows if not isinstance(row.value, Missing)]):
        raise InputError(f"{path} has no rows with a value. Check the program that wrote it.")
    return rows


def checked_labels(
    labels: LabelFile, rows: Sequence[Row], asked: RunColumns | GoldColumns = DATASETS_OWN, repeats: bool = False
) -> LabelFile:
    """`labels`, filled with the rows. With `repeats`, the rows of one id are its references."""
    path, keys, is_gold = labels.path, [row.key for row in rows], isinstance(asked, GoldColumns)
    order = asked.order if isinstance(asked, RunColumns) else None
    ids = matched_ids(keys, order(labels.task)) if order else image_ids(keys)
    repeats = isinstance(asked, GoldColumns) and labels.task == "captions" and (repeats or asked.repeats)
    # An id with a space is a stray line of text, unless that is how this dataset names its images.
    spaces_are_usual = sum(" " in key.strip() for key in keys) > len(keys) / 2
    problems: list[str] = []
    untidy = []
    several: dict[str, list[str]] = {}
    for image_id, row in zip(ids, rows, strict=True):
        assert not isinstance(row.value, Missing)
        if not image_id:
            problem: str | None = "the id is empty. Fill it in, or remove the line."
        elif not image_id.isprintable() or (" " in image_id.rpartition("/")[2] and not spaces_are_usual):
            problem = f"{excerpt(image_id)} is not an id. If it continues the text above, put that text in quotes."
        elif image_id in labels.lines and not repeats:
            problem = f"the id {excerpt(image_id)} is repeated from line {labels.lines[image_id]}. Keep one row."
            problem += "" if problems else _allowing_repeats(labels, asked)
        else:
            if labels.task == "concepts":
                concepts = labels.values[image_id] = list(dict.fromkeys(concepts_in(row.value, labels.free_labels)))
                problem = value_problem(concepts, labels.free_labels)
            else:
                problem = _add_captions(labels, several, image_id, row.value, is_gold)
            labels.lines.setdefault(image_id, row.line)
            if row.group:
                labels.groups.setdefault(image_id, row.group)
        if problem:
            problems.append(f"{path}, line {row.line}: {problem}")
        elif labels.task == "concepts" and row.text.strip() and not all(map(str.strip, row.text.split(";"))):
            untidy.append(row.line)
    if not problems and (problem := words_problem(several.values())):
        problems.append(f"{path}, line {labels.lines[next(iter(several))]}: {problem}")
    refuse(problems)
    if untidy and not labels.free_labels:
        warn(
            f"{at_lines(path, untidy)}: a spare ';' was ignored. The organizers count it as a wrong concept, "
            "so send the file that `harness submit` writes."
        )
    if several:
        labels.references = {image_id: several.get(image_id, [first]) for image_id, first in labels.values.items()}
    return labels


def _add_captions(
    labels: LabelFile, several: dict[str, list[str]], image_id: str, cell: Cell, is_gold: bool
) -> str | None:
    """Returns the row's problem, if it has one."""
    texts = listed(cell) if is_gold or isinstance(cell, list) else None
    if texts is None and image_id not in labels.values:
        labels.values[image_id] = cell
        return value_problem(cell)
    if texts and not is_gold:
        return f"a list of {len(texts)} texts, such as {excerpt(texts[0])}. Give one caption, or only CUIs."
    earlier = several.get(image_id) or ([labels.values[image_id]] if image_id in labels.values else [])
    texts = [text for text in [*earlier, *([str(cell)] if texts is None else texts)] if text.strip()] or [""]
    labels.values[image_id] = texts[0]
    if len(texts) > 1:
        several[image_id] = texts[: _MAX_REFERENCES + 1]
    return references_problem(texts)


def _allowing_repeats(labels: LabelFile, asked: RunColumns | GoldColumns) -> str:
    if isinstance(asked, RunColumns):
        return ""
    if asked.has_flags and len(labels.splits) > 1:
        return f" Or choose one of its splits, {some(list(map(excerpt, labels.splits)))}, with --split."
    if labels.task == "concepts":
        return ""
    if not asked.has_flags:
        return ' Several references go into one cell, as ["the first", "the second"].'
    return " If each row is a reference of that image, pass --several-references."


def check_task(task: str | None) -> None:
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. {suggest(task, TASKS)} (--task)")


def value_problem(value: Cell, free_labels: bool = False) -> str | None:
    """Why a caption or a list of concepts cannot be scored or submitted."""
    if isinstance(value, str):
        if len(value) > MAX_CAPTION_CHARACTERS:
            return (
                f"the caption has {len(value):,} characters, over the limit of {MAX_CAPTION_CHARACTERS:,}. Shorten it."
            )
        return None
    for concept in value:
        if not free_labels and not CUI.fullmatch(concept):
            return f"{excerpt(concept)} is not a CUI. Write concepts as C0040405;C0817096, or nothing for none."
        if free_labels and not (
            0 < len(concept) <= _MAX_LABEL_CHARACTERS and concept.isprintable() and ";" not in concept
        ):
            return f"{excerpt(concept)} is not a label. Write up to {_MAX_LABEL_CHARACTERS} characters, with no ';'."
    if len(value) > MAX_CONCEPTS:
        return f"{len(value):,} concepts, over the limit of {MAX_CONCEPTS} for an image. Keep the likeliest."
    return None


def references_problem(texts: Sequence[str]) -> str | None:
    if len(texts) > _MAX_REFERENCES:
        return f"over {_MAX_REFERENCES} references, the limit for an image. If they are words, join them."
    return next(filter(None, map(value_problem, texts)), None)


def words_problem(lists: Iterable[Sequence[str]]) -> str | None:
    """A tokenized caption is a list of texts too."""
    longest: Sequence[str] = ()
    for texts in lists:
        if any(" " in text.strip() or (not text.isascii() and len(text) > 8) for text in texts):
            return None
        longest = max(longest, texts, key=len)
    if len(longest) <= 5:
        return None
    return f"the lists hold single words, such as {some(list(map(excerpt, longest)))}. Join each into one caption."


def read_ids(path: Path) -> list[str]:
    """The ids of an ids.csv, in its order: a header, and rows with or without an empty value."""
    columns, text = label_columns("captions"), table_text(path)
    lines = enumerate((re.split("[\t,;|]", line.strip(' \t,;|"')) for line in text.split("\n")), 1)
    body = [
        (line, cells) for line, cells in lines if cells[0] not in ("", "sep=") and columns.key_among(cells[:1]) is None
    ]
    # The table reader needs a second column, which this file may lack.
    is_list = all(len(cells) == 1 for _, cells in body)
    rows = [Row(line, cells[0], "") for line, cells in body] if is_list else read_table(path, columns).rows
    if not rows:
        raise InputError(f"{path} has no rows. Expected an id a line.")
    rows = [Row(row.line, row.key, "") for row in rows]
    return list(checked_labels(LabelFile(path, "captions", {}, {}), rows, RunColumns()).values)


def read_concept_names(path: str | Path) -> dict[str, str]:
    """Each CUI's name, where it has one."""
    path = Path(path)
    names: dict[str, str] = {}
    problems, renamed = [], []
    rows = read_table(path, NAME_COLUMNS).rows
    for row in rows:
        cui, name = row.key.strip().upper(), row.text.strip()
        if not CUI.fullmatch(cui):
            problems.append(
                f"{path}, line {row.line}: {excerpt(row.key)} is not a CUI. Expected {NAME_COLUMNS.header}."
            )
        elif name.lower() not in ("", _NO_NAME) and names.setdefault(cui, name) != name:
            renamed.append(row.line)
    refuse(problems)
    if not any(row.text.strip() for row in rows):
        raise InputError(f"Every name in {path} is empty. Expected rows of {NAME_COLUMNS.header}.")
    if renamed:
        warn(f"{at_lines(path, renamed)}: a second name for a CUI. The first name is used.")
    return names


def _task_of(table: Table, path: Path, columns: Columns, free_labels: bool) -> str:
    asked, named = columns.task, columns.task_of(next(iter(table.columns), None))
    texts = [row.text for row in table.rows]
    seen = task_by_content(texts)
    if free_labels and columns.run and seen == "captions" and not (asked or named):
        known, sample = columns.run.vocabulary(), [concepts_in(text, free=True) for text in sample_of(texts)]
        seen = (
            "concepts"
            if 2 * sum(any(each.upper() in known for each in labels) for labels in sample) > len(sample)
            else seen
        )
    if asked and named == seen and seen not in (asked, None):
        raise InputError(f"{path} holds {seen}, where {asked} are expected. Check the file's name and --task.")
    task = asked or (named if named == "concepts" else seen or named)
    if task is None and all(isinstance(row.value, Missing) for row in table.rows):
        _with_values(table.rows, path)
    if task is None:
        raise InputError(f"Every value in {path} is empty, so it could hold captions or concepts. Choose with --task.")
    return task
