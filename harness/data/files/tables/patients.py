"""Which column says whose each image is. Images of one patient are not independent, so it must not be overlooked."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ....errors import InputError
from ..problems import at_lines, excerpt
from ..values import CUI
from .choice import named
from .columns import NO_COLUMN, GoldColumns
from .names import names_patients, plain_name, words_of
from .table import Table

_NO_PATIENT = re.compile(
    "age|years?|month|day|date|time|datetime|timestamp|dob|born|birth|width|height|rows|columns|size|spacing|weight|"
    "bmi|count|length|words|tokens|score|grade|fold|slice|frames?|index|order|rank|site|hospital|centre|center|"
    "scanner|device|model|view|label|class|category|icd|radiologist|reader|rater|licen[cs]e|kvp"
)
_DATE_OR_DECIMAL = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?\b.*|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.*|-?\d*[.,]\d*[1-9]\d*")
_FEWEST_PATIENTS = 5


def patient_column(names: Sequence[str]) -> str | None:
    """The column with one of the usual names. An id goes before a patient's name, which two people may share."""
    usual = [name for plain in ("patientid", "patient", "subjectid") for name in names if plain_name(name) == plain]
    others = sorted(filter(names_patients, names), key=lambda name: plain_name(name).endswith("name"))
    return next(iter([*usual, *others, *(name for name in names if plain_name(name) == "subject")]), None)


def patients_in(
    table: Table, unused: Sequence[str], rows: Mapping[str, Sequence[int]], gold: GoldColumns
) -> tuple[str | None, dict[str, str]]:
    """A gold file's column of patients, and each id's patient. `rows` are each id's."""
    yes, no = "--group-column NAME", f"--group-column {NO_COLUMN}"
    if not gold.has_flags:
        yes, no = 'columns.patient = "NAME" in dataset.toml', f'columns.patient = "{NO_COLUMN}"'
    if gold.group == NO_COLUMN:
        return None, {}
    # What a dataset declares for all its files may be in only some of them.
    is_chosen = bool(gold.group) and (gold.has_flags or table.find(str(gold.group)) is not None)
    column = named(table, str(gold.group), "--group-column") if is_chosen else patient_column(unused)
    first_rows = [own[0] for own in rows.values()]
    if column is None:
        refuse_unnamed_patients(table, unused, first_rows, f"If it names patients, give {yes}. If not, give {no}.")
        return None, {}
    texts = table.texts(column)
    patients = [texts[row].strip() for row in first_rows]
    known = list(filter(None, patients))
    if not is_chosen and len(set(known)) == len(known):
        return column, {}
    if lines := [table.lines[row] for row, patient in zip(first_rows, patients, strict=True) if not patient]:
        raise InputError(f"{at_lines(table.path, lines)}: {excerpt(column)} is empty. Fill it in, or give {no}.")
    return column, dict(zip(rows, patients, strict=True))


def refuse_unnamed_patients(table: Table, unused: Sequence[str], rows: Sequence[int], remedy: str) -> None:
    """`rows` are one for each example. `remedy` says how to answer yes and no, with NAME for the column."""
    for name in unused:
        # The last word says what a column holds: scanner_id holds scanners, but hospital_number may hold patients.
        words = [word for word in words_of(name) if word not in ("id", "code", "name", "x", "y")]
        if not (words and _NO_PATIENT.fullmatch(words[-1])) and "age" not in words and not table.paths_in(name):
            texts = table.texts(name)
            counts = Counter(filter(None, (texts[row].strip() for row in rows)))
            if _repeat_as_patients_do(counts, len(rows)):
                raise InputError(
                    f"{table.where}: {excerpt(name)} has {len(counts):,} different values in {len(rows):,} rows, as "
                    "the ids of patients would. Overlooking patients makes scores look better and surer than they "
                    f"are. {remedy.replace('NAME', name)}"
                )


def _repeat_as_patients_do(counts: Counter[str], rows: int) -> bool:
    """Many small groups, with values that look like codes. A sex, a view or a site makes a few large ones."""
    filled = counts.total()
    if not max(_FEWEST_PATIENTS, math.sqrt(filled) / 2) <= len(counts) < filled or 2 * filled < rows:
        return False
    if 2 * max(counts.values()) > filled:
        return False
    values = list(counts)[:1000]
    if len(set(map(len, values))) == 1 and all(value.isalpha() and value.isupper() for value in values):
        return len(values[0]) > 2
    return 10 * sum(map(_is_code, values)) >= 9 * len(values)


def _is_code(value: str) -> bool:
    """Such as 77001, P-12, "case 3", or Doe^Jane as DICOM writes a name."""
    if len(value) > 80 or value.count(" ") > 1 or _DATE_OR_DECIMAL.fullmatch(value):
        return False
    return bool(re.search(r"[\d^]", value)) and ";" not in value and not (len(value) == 8 and CUI.fullmatch(value))
