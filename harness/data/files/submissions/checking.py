"""The organizers' rules for a submission, applied to the file exactly as it is."""

import codecs
import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ....limits import MAX_CONCEPTS
from ..labels import value_problem
from ..problems import counted, excerpt, some
from ..tables.columns import label_columns
from ..tables.names import plain_name
from ..tables.rows import Row
from ..text import ZIP_START, encoding_of, open_zip, read_bytes, read_member
from ..values import CUI, task_by_content
from .editions import HEADERS, LINE_BREAK, MEMBER, Edition, Order

_SEPARATOR_NAMES = {",": "a comma", "|": "a pipe", "\t": "a tab", ";": "a semicolon"}
_SHOWN_OF_A_KIND = 5
_PARTICULARS = re.compile(r"""^['"].*(?=: )|['"].*['"]|[\d,]+""")
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass
class Verdict:
    task: str = "captions"
    rows: int = 0
    zipped: bool = False
    order: str = ""
    """The order that the rows were held against."""
    problems: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line, or with 0 where it concerns the whole file."""

    def add(self, line: int, problem: str) -> None:
        self.problems.append((line, problem))

    def summary(self) -> list[tuple[int, str]]:
        """The problems, with only the first few of a kind."""
        kinds = [_PARTICULARS.sub("", problem) for _, problem in self.problems]
        totals, seen, shown = Counter(kinds), Counter[str](), []
        for kind, (line, problem) in zip(kinds, self.problems, strict=True):
            seen[kind] += 1
            if seen[kind] == _SHOWN_OF_A_KIND < totals[kind]:
                problem += f" Likewise on {counted(totals[kind] - seen[kind], 'more line')}."
            if seen[kind] <= _SHOWN_OF_A_KIND:
                shown.append((line, problem))
        return shown


def check_submission(path: Path, edition: Edition, task: str | None, order_of: Callable[[str], Order]) -> Verdict:
    """`order_of` gives the ids for a task."""
    verdict = Verdict()
    content = _unpack(path, verdict)
    if content is None:
        return verdict
    lines = _lines(content, verdict)
    separator = _separator(lines, edition, verdict)
    records = list(_records(lines, separator, verdict))
    columns, first = label_columns(None), records[0][1] if records else []
    is_header = columns.key_among(first) is not None and not any(map(str.isdigit, first[0]))
    header = records.pop(0) if is_header else None
    named = columns.task_of(first[-1]) if is_header else None
    rows = [Row(line, cells[0], separator.join(cells[1:])) for line, cells in records]
    verdict.task = task or named or task_by_content([row.text for row in rows]) or "captions"
    verdict.rows = len(rows)
    _check_header(header, edition, separator, verdict)
    for (line, cells), row in zip(records, rows, strict=True):
        if len(cells) != 2:
            remedy = "Put the text in quotes." if separator == "," else f"Remove each further {separator!r}."
            remedy = remedy if len(cells) > 2 else f"Write the id, {_SEPARATOR_NAMES[separator]} and the value."
            verdict.add(line, f"{counted(len(cells), 'column')} instead of 2. {remedy}")
        problems = _concept_problems(row.text) if verdict.task == "concepts" else [value_problem(row.text)]
        verdict.problems += [(line, problem) for problem in problems if problem]
    _check_ids(rows, order_of(verdict.task), edition, verdict)
    verdict.problems.sort(key=lambda problem: problem[0])
    return verdict


def _unpack(path: Path, verdict: Verdict) -> bytes | None:
    content = read_bytes(path)
    verdict.zipped = content.startswith(ZIP_START)
    if not verdict.zipped:
        if path.suffix.lower() == ".zip":
            verdict.add(0, "it is named .zip but is not a zip file. Zip it.")
        return content
    with open_zip(content, path) as archive:
        members = archive.infolist()
        if (names := archive.namelist()) != [MEMBER]:
            verdict.add(0, f"the zip holds {some(names) or 'nothing'}. It must hold only {MEMBER}, in no folder.")
        files = [member for member in members if not member.filename.endswith("/")]
        files = [member for member in files if PurePosixPath(member.filename).name == MEMBER] or files
        return read_member(archive, files[0], path) if len(files) == 1 else None


def _lines(content: bytes, verdict: Verdict) -> list[str]:
    encoding = encoding_of(content)
    if encoding.startswith(("utf-16", "utf-32")):
        verdict.add(0, f"it is {encoding.upper()}. Save it as UTF-8.")
        content = content.decode(encoding, "replace").encode()
    elif content.startswith(codecs.BOM_UTF8):
        verdict.add(1, "it starts with a byte-order mark. Save it as UTF-8 without one.")
    text = content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape")
    lines = re.split("\r\n?|\n", text)
    if not lines[-1]:
        lines.pop()
    for number, line in enumerate(lines, 1):
        if _UNDECODED.search(line):
            verdict.add(number, "not valid UTF-8. Save the file as UTF-8.")
        if found := LINE_BREAK.search(line) or re.search("\0", line):
            verdict.add(number, f"U+{ord(found[0]):04X} counts as a line break or an error. Replace it with a space.")
    return lines


def _separator(lines: list[str], edition: Edition, verdict: Verdict) -> str:
    votes = Counter(found[0] for line in lines[:200] if (found := re.search("[,|\t;]", line)))
    separator = max(votes, key=votes.__getitem__, default=edition.separators[0])
    if separator not in edition.separators:
        wanted = " or ".join(_SEPARATOR_NAMES[each] for each in edition.separators)
        verdict.add(0, f"{_SEPARATOR_NAMES[separator]} separates the columns. {edition.name} needs {wanted}.")
    return separator


def _records(lines: list[str], separator: str, verdict: Verdict) -> Iterator[tuple[int, list[str]]]:
    """Read with the csv module, as the organizers do."""
    quoting = csv.QUOTE_NONE if separator in "|\t" else csv.QUOTE_MINIMAL
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, quoting=quoting)  # type: ignore[arg-type]
    while (line := reader.line_num + 1) <= len(lines):
        try:
            cells = next(reader)
        except csv.Error:
            verdict.add(line, "a quote is not closed, or the text is far over 20,000 characters. Correct the row.")
            continue
        if not lines[line - 1].strip():
            verdict.add(line, "a blank line. Remove it.")
            continue
        raw = lines[line - 1].partition(separator)[2]
        if any("\n" in cell for cell in cells):
            verdict.add(
                line, f"the text in quotes runs on to line {reader.line_num}. End it and its quotes on its line."
            )
        elif separator == "," and len(cells) == 2 and "," in raw and not raw[0] == raw[-1] == '"':
            verdict.add(line, "a text with a comma must be in quotes from its first character to its last.")
        yield line, cells


def _check_header(header: tuple[int, list[str]] | None, edition: Edition, separator: str, verdict: Verdict) -> None:
    wanted = HEADERS[verdict.task]
    if header is None:
        if edition.strict:
            verdict.add(1, f"there is no header. The first line must be {','.join(wanted)}.")
        return
    line, cells = header
    loosely_equal = cells[0] == "ID" and [*map(plain_name, cells)] == [*map(plain_name, wanted)]
    if cells != wanted and (edition.strict or not loosely_equal):
        verdict.add(line, f"the header is {excerpt(separator.join(cells))}. It must be {separator.join(wanted)}.")


def _concept_problems(text: str) -> Iterator[str]:
    if text != text.strip():
        yield "a space before or after the concepts. Remove it."
    concepts = [concept.strip() for concept in text.split(";")] if text.strip() else []
    if "" in concepts:
        yield "an empty concept, which is scored as a wrong one. Remove the spare ';'."
    if wrong := [excerpt(concept) for concept in concepts if concept and not CUI.fullmatch(concept)]:
        yield f"{some(wrong)}: not a capital C and digits. Write concepts as C0040405;C0817096."
    if repeated := [excerpt(concept) for concept, count in Counter(concepts).items() if concept and count > 1]:
        yield f"{some(repeated)}: repeated. Give each concept once."
    if len(concepts) > MAX_CONCEPTS:
        yield f"{len(concepts):,} concepts, over the limit of {MAX_CONCEPTS} for an image. Keep the likeliest."


def _check_ids(rows: list[Row], order: Order, edition: Edition, verdict: Verdict) -> None:
    gold, verdict.order = order.ids, order.origin
    place = {image_id: index for index, image_id in enumerate(gold)}
    seen: dict[str, int] = {}
    for line, key, *_ in rows:
        image_id = key.strip()
        if image_id != key:
            verdict.add(line, f"a space before or after the id {excerpt(image_id)}. Remove it.")
        if image_id not in place:
            verdict.add(line, f"unknown id {excerpt(image_id)}. The split's ids look like {excerpt(gold[0])}.")
        elif seen.setdefault(image_id, line) != line:
            verdict.add(line, f"the id {excerpt(image_id)} is repeated from line {seen[image_id]}. Keep one row.")
    if missing := [image_id for image_id in gold if image_id not in seen]:
        verdict.add(0, f"{len(missing):,} of the {len(gold):,} ids are missing: {some(missing, 20)}. Add their rows.")
    ids = list(seen)
    if edition.ordered and (moved := _misplaced([place[image_id] for image_id in ids])):
        first = ids[moved[0]]
        count = f" In all, {len(moved):,} of the {len(ids):,} rows must move." * (len(moved) > 1)
        verdict.add(
            seen[first], f"{excerpt(first)} is out of {order.origin}. It belongs on line {place[first] + 2}.{count}"
        )


def _misplaced(places: list[int]) -> list[int]:
    """The fewest rows to move: those outside a longest rising subsequence."""
    tails: list[int] = []
    lengths = []
    for place in places:
        length = bisect_left(tails, place)
        tails[length : length + 1] = [place]
        lengths.append(length)
    wanted, moved = len(tails) - 1, []
    for index in reversed(range(len(places))):
        if lengths[index] == wanted:
            wanted -= 1
        else:
            moved.append(index)
    return moved[::-1]
