"""Captions or concepts by image id, and the checks that each must pass."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...console import say, warn
from ...errors import InputError, suggest
from ...limits import MAX_CAPTION_CHARACTERS, MAX_CONCEPTS
from .ids import matched_ids, paired_by_line
from .problems import at_lines, excerpt, quoted, refuse
from .reading import read_table, without_garbage_collection
from .tables.choice import Choice, choose
from .tables.columns import DATASETS_OWN, Columns, GoldColumns, RunColumns, label_columns
from .tables.dumps import answers_in
from .tables.extracting import chosen_keys, chosen_values, filled_rows, rows_of_split, split_column
from .tables.patients import patients_in
from .tables.rows import Missing, Row, Tags, Value
from .tables.table import Table, by_id
from .values import CUI, Cell, concepts_in, image_ids, listed, sample_of, task_by_content

TASKS = ("captions", "concepts")
_MAX_REFERENCES = 100
_MAX_LABEL_CHARACTERS = 200


@dataclass
class LabelFile:
    """The gold or the predictions of one task."""

    path: Path
    task: str
    values: dict[str, Any]
    """Each id's caption (its first, if it has several) or list of concepts, in the file's order."""
    lines: dict[str, int]
    columns: Sequence[str] = ()
    """The names of the values' columns."""
    are_flags: bool = False
    """Whether each of those is named for a label."""
    spare: Sequence[str] = ()
    """Other columns that a prediction could be in."""
    id_column: str | None = None
    free_labels: bool = False
    """Whether a concept may be any word or phrase, and not only a CUI."""

    # Only gold has these.
    references: dict[str, list[str]] = field(default_factory=dict)
    """Each id's captions. Empty unless some image has several."""
    groups: dict[str, str] = field(default_factory=dict)
    """Each id's patient, if a column names them."""
    group_column: str | None = None
    splits: Sequence[str] = ()
    """The splits that its rows say they are of."""
    other_columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """The text for each id in each column that is not otherwise used."""

    # Only predictions have these.
    probabilities: dict[str, Mapping[str, float]] = field(default_factory=dict)
    thinking: int = 0
    """From how many predictions a model's thinking was dropped."""
    cut: int = 0
    """How many replies reached their limit of tokens."""


def read_labels(
    source: object,
    task: str | None = None,
    asked: RunColumns | GoldColumns = DATASETS_OWN,
    *,
    free_labels: bool = False,
) -> LabelFile:
    """The gold in a file; or with `RunColumns`, the predictions in a file or in memory.

    Without `task`, the content tells captions from concepts.
    """
    check_task(task)
    columns = label_columns(task, asked, free_labels)
    with without_garbage_collection():
        table = read_table(Path(source) if isinstance(source, str | os.PathLike) else source, columns)
        choice = choose(table, columns)
        labels = LabelFile(table.path, "", {}, {}, free_labels=free_labels)
        if table.header_line:
            labels.columns, labels.id_column = choice.values, choice.key
            labels.are_flags, labels.spare = choice.are_flags, choice.spare
        if isinstance(asked, GoldColumns):
            return _with_gold(labels, rows_of_split(table, asked.split), choice, columns, asked)
        return _with_predictions(labels, table, choice, columns, asked)


def _with_gold(labels: LabelFile, table: Table, choice: Choice, columns: Columns, gold: GoldColumns) -> LabelFile:
    keys, values = chosen_keys(table, choice, columns), chosen_values(table, choice, columns)
    labels.task = _task_of(values, labels, columns)
    if choice.are_flags and gold.has_flags and not all(CUI.fullmatch(name.upper()) for name in choice.values):
        labels.free_labels = True
    if gold.has_flags and labels.task == "captions":
        values = ["" if isinstance(value, Missing) else value for value in values]
    if gold.by_line and not any(keys):
        while len(table.names) == 1 and len(values) > 1 and values[-1] == "":
            values.pop()
        keys = [str(number) for number in range(1, len(values) + 1)]
    ids, split = image_ids(keys), split_column(table)
    labels.splits = list(filter(None, dict.fromkeys(map(str.strip, table.texts(split))))) if split else []
    checked_labels(labels, filled_rows(table, ids, values, threshold=1), gold, table.repeats)
    used = {choice.key, *choice.values, *(part for name in choice.values for part in name.split("+"))}
    if (unused := [name for name in table.names if name not in used]) or gold.group:
        rows: dict[str, list[int]] = {image_id: [] for image_id in labels.values}
        for row, image_id in enumerate(ids):
            rows.get(image_id, []).append(row)
        labels.group_column, labels.groups = patients_in(table, unused, rows, gold)
        labels.other_columns = by_id(table, [name for name in unused if name != labels.group_column], rows)
    return labels


def _with_predictions(labels: LabelFile, table: Table, choice: Choice, columns: Columns, run: RunColumns) -> LabelFile:
    keys, values = chosen_keys(table, choice, columns), chosen_values(table, choice, columns)
    values, thinking, cut = answers_in(table, values, choice.dump is not None, run.keep_thinking)
    labels.task, labels.thinking, labels.cut = _task_of(values, labels, columns), len(thinking), len(cut)
    if run.order and run.by_line:
        ids = paired_by_line(keys, values, run.order(labels.task), run.limit, table.path)
    else:
        ids = matched_ids(keys, run.order(labels.task)) if run.order else image_ids(keys)
    checked_labels(labels, filled_rows(table, ids, values, run.threshold), run)
    tagged = {key: value.probabilities for key, value in zip(ids, values, strict=False) if isinstance(value, Tags)}
    if not choice.are_flags or any(number < 1 for each in tagged.values() for number in each.values()):
        labels.probabilities = tagged if any(tagged.values()) else {}
    if thinking:
        say(
            f"note: {at_lines(table.path, thinking)}: the model's thinking was dropped from {len(thinking):,} of the "
            f"{len(ids):,} predictions. To keep the text as it is, pass --keep-thinking."
        )
    if cut:
        warn(
            f"{at_lines(table.path, cut)}: {len(cut):,} of the {len(ids):,} replies ended in 'length', so they were "
            "cut short, perhaps while the model was still thinking. Ask again with more tokens."
        )
    return labels


def _task_of(values: Sequence[Value], labels: LabelFile, columns: Columns) -> str:
    asked, named = columns.task, columns.task_of(next(iter(labels.columns), None))
    texts = [each if isinstance(each, str) else ";".join(each) for each in values if isinstance(each, str | list)]
    seen = task_by_content(texts)
    if any(isinstance(value, Tags) for value in values):
        named = seen = "concepts"
    elif seen == "captions" and labels.free_labels and columns.run and not (asked or named):
        known, sample = columns.run.vocabulary(), [concepts_in(text, free=True) for text in sample_of(texts)]
        if 2 * sum(any(label.upper() in known for label in row) for row in sample) > len(sample):
            seen = "concepts"
    if asked and named == seen and seen not in (asked, None):
        raise InputError(f"{labels.path} holds {seen}, where {asked} are expected. Check the file's name and --task.")
    task = asked or (named if named == "concepts" else seen or named)
    if task is None and texts:
        raise InputError(
            f"Every value in {labels.path} is empty, so it could hold captions or concepts. Choose with --task."
        )
    return task or "captions"


def checked_labels(
    labels: LabelFile, rows: Sequence[Row], asked: RunColumns | GoldColumns = DATASETS_OWN, repeats: bool = False
) -> LabelFile:
    """`labels`, filled with the rows. With `repeats`, the rows of one id are its references."""
    path, gold = labels.path, asked if isinstance(asked, GoldColumns) else None
    repeats = gold is not None and labels.task == "captions" and (repeats or gold.repeats)
    # An id with a space is a stray line of text, unless that is how this dataset names its images.
    spaces_are_usual = sum(" " in row.key for row in rows) > len(rows) / 2
    problems: list[str] = []
    untidy = []
    several: dict[str, list[str]] = {}
    first_cells: dict[str, Cell] = {}
    for line, image_id, cell in rows:
        if not image_id:
            problem: str | None = "the id is empty. Fill it in, or remove the line."
        elif not image_id.isprintable() or (" " in image_id.rpartition("/")[2] and not spaces_are_usual):
            problem = f"{excerpt(image_id)} is not an id. If it continues the text above, put that text in quotes."
        elif image_id in labels.lines and not repeats:
            # With a row an image, a study's gold stands in each of its rows.
            if gold and gold.has_flags and cell == first_cells[image_id]:
                continue
            problem = f"the id {excerpt(image_id)} is repeated from line {labels.lines[image_id]}. Keep one row."
            problem += _allowing_repeats(labels, gold) if gold and not problems else ""
        else:
            if labels.task == "concepts":
                concepts = labels.values[image_id] = list(dict.fromkeys(concepts_in(cell, labels.free_labels)))
                problem = value_problem(concepts, labels.free_labels)
                if problem and gold and not problems and "not a CUI" in problem:
                    allowing = "pass --free-labels" if gold.has_flags else "write free_labels = true in dataset.toml"
                    problem += f" If the labels are names, {allowing}."
                if isinstance(cell, str) and cell.strip() and not all(map(str.strip, cell.split(";"))):
                    untidy.append(line)
            else:
                problem = _add_captions(labels, several, image_id, cell, gold is not None)
            labels.lines.setdefault(image_id, line)
            first_cells.setdefault(image_id, cell)
        if problem:
            problems.append(f"{path}, line {line}: {problem}")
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


def _allowing_repeats(labels: LabelFile, gold: GoldColumns) -> str:
    if gold.has_flags and len(labels.splits) > 1:
        return f" Or choose one of its splits, {quoted(labels.splits)}, with --split."
    if labels.task == "concepts":
        return ""
    if not gold.has_flags:
        return ' Several references go into one cell, as ["the first", "the second"].'
    return " If each row is a reference of that image, pass --several-references."


def check_task(task: str | None) -> None:
    """Refuse a --task that does not exist."""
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
    """Why an image's references cannot be scored."""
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
    return f"the lists hold single words, such as {quoted(longest, 5)}. Join each into one caption."
