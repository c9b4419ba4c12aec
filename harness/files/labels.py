"""Captions or concepts by image id, and the names of concepts."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..console import warn
from ..errors import InputError, suggest
from .columns import NAME_COLUMNS, Columns, Row, Table, label_columns
from .delimited import read_delimited
from .json_rows import is_json, read_json_rows
from .limits import MAX_CAPTION_CHARACTERS, MAX_CONCEPTS
from .problems import at_lines, excerpt, refuse
from .text import read_text

TASKS = ("captions", "concepts")
CUI = re.compile(r"C[0-9]+")
_IMAGE_FILE = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|gif)$", re.IGNORECASE)
# Besides the official semicolon: commas, spaces and a printed Python list.
_CONCEPT = re.compile(r"""[^\s;,|\[\]{}'"]+""")


@dataclass
class LabelFile:
    path: Path
    task: str
    values: dict[str, Any]
    """Each id's caption or list of CUIs, in the file's order."""
    lines: dict[str, int]


def read_labels(path: str | Path, task: str | None = None) -> LabelFile:
    """A gold or run file. Without `task`, the file itself tells captions from concepts."""
    check_task(task)
    path = Path(path)
    table = _read_table(path, label_columns(task))
    labels = LabelFile(path, _task_of(table, path, task), {}, {})
    # An id with a space is a stray line of text, unless that is how this dataset names its images.
    spaces_are_usual = sum(" " in row.key.strip() for row in table.rows) > len(table.rows) / 2
    problems, untidy = [], []
    for line, key, text in table.rows:
        image_id = _image_id(key)
        value = text if labels.task == "captions" else list(dict.fromkeys(_CONCEPT.findall(text.upper())))
        if not image_id:
            problem: str | None = "the id is empty. Fill it in, or remove the line."
        elif not image_id.isprintable() or (" " in image_id and not spaces_are_usual):
            problem = f"{excerpt(image_id)} is not an id. If it continues the text above, put that text in quotes."
        elif image_id in labels.lines:
            problem = f"the id {excerpt(image_id)} is repeated from line {labels.lines[image_id]}. Keep one row."
        else:
            problem = value_problem(value)
            labels.values[image_id], labels.lines[image_id] = value, line
        if problem:
            problems.append(f"{path}, line {line}: {problem}")
        elif labels.task == "concepts" and text.strip() and not all(map(str.strip, text.split(";"))):
            untidy.append(line)
    refuse(problems)
    if untidy:
        warn(
            f"{at_lines(path, untidy)}: a spare ';' was ignored. The organizers count it as a wrong concept, "
            "so send the file that `harness submit` writes."
        )
    return labels


def check_task(task: str | None) -> None:
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. {suggest(task, TASKS)} (--task)")


def value_problem(value: str | list[str]) -> str | None:
    """Why a caption or a list of concepts cannot be scored or submitted."""
    if isinstance(value, str):
        if len(value) > MAX_CAPTION_CHARACTERS:
            return f"the caption has {len(value):,} characters, over the limit of 20,000. Shorten it."
        return None
    for concept in value:
        if not CUI.fullmatch(concept):
            return f"{excerpt(concept)} is not a CUI. Write concepts as C0040405;C0817096, or nothing for none."
    if len(value) > MAX_CONCEPTS:
        return f"{len(value):,} concepts, over the limit of {MAX_CONCEPTS} for an image. Keep the likeliest."
    return None


def read_concept_names(path: str | Path) -> dict[str, str]:
    """Each CUI's name, from a cui_mapping file."""
    path = Path(path)
    names: dict[str, str] = {}
    problems, renamed = [], []
    for line, key, name in _read_table(path, NAME_COLUMNS).rows:
        cui = key.strip().upper()
        if not CUI.fullmatch(cui):
            problems.append(f"{path}, line {line}: {excerpt(key)} is not a CUI. Expected {NAME_COLUMNS.header}.")
        elif name.strip() and names.setdefault(cui, name.strip()) != name.strip():
            renamed.append(line)
    refuse(problems)
    if not names:
        raise InputError(f"Every name in {path} is empty. Expected rows of {NAME_COLUMNS.header}.")
    if renamed:
        warn(f"{at_lines(path, renamed)}: a second name for a CUI. The first name is used.")
    return names


def _read_table(path: Path, columns: Columns) -> Table:
    text = _without_code_fence(read_text(path))
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Expected rows of {columns.header}.")
    table = (read_json_rows if is_json(text) else read_delimited)(text, path, columns)
    if not table.rows:
        raise InputError(f"{path} has no rows. Expected rows of {columns.header}.")
    return table


def _without_code_fence(text: str) -> str:
    """What is copied from a chat or a README comes between lines of backticks."""
    opening = re.match(r"\s*(```\w*) *\n", text)
    return text[: opening.start(1)] + text[opening.end(1) :].rstrip().removesuffix("\n```") if opening else text


def _image_id(key: str) -> str:
    name, was_file = _IMAGE_FILE.subn("", key.strip())
    return name.replace("\\", "/").rpartition("/")[2] if was_file else name


def _task_of(table: Table, path: Path, asked: str | None) -> str:
    seen = task_by_content(table.rows)
    if asked and table.task == seen and seen not in (asked, None):
        raise InputError(f"{path} holds {seen}, where {asked} are expected. Check the file's name and --task.")
    task = asked or (table.task if table.task == "concepts" else seen or table.task)
    if task is None:
        raise InputError(f"Every value in {path} is empty, so it could hold captions or concepts. Choose with --task.")
    return task


def task_by_content(rows: list[Row]) -> str | None:
    """A caption may start with the vertebra C5, so a value counts only if most of its words are CUIs."""
    sample = [_CONCEPT.findall(row.value[:2000].upper()) for row in rows[:: len(rows) // 1000 + 1]]
    sample = [words for words in sample if words] or [
        words for row in rows if (words := _CONCEPT.findall(row.value[:2000].upper()))
    ]
    if not sample:
        return None
    lists = sum(2 * sum(bool(CUI.fullmatch(word)) for word in words) > len(words) for words in sample)
    return "concepts" if 2 * lists >= len(sample) else "captions"
