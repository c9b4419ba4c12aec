"""Properties of the readers, the writer and the checker, on seeded random input."""

import csv
import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from test_files import CAPTIONS, FORMS, table, write

from harness import InputError
from harness.data.files import read_concept_names, read_labels, read_rows
from harness.data.files.submissions.checking import check_submission
from harness.data.files.submissions.editions import Order, choose_edition
from harness.data.files.submissions.writing import submission_bytes

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
PIECES = [*',;|\t\n\r"" {}[]:\\\0\ufeff\u2028é', "ID", "Caption", "CUIs", "CUI", "a1", "a2", "C1", "x", "sep=", "```"]
soup = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
cells = st.lists(st.sampled_from([*',;|\t"" \u2028é=', "ID", "Caption", "a1", "C1", "word"]), max_size=6).map("".join)
names = st.sampled_from(["ID", "Caption", "cuis", "a1", "a2", "C1", "", "rows"])
documents = st.recursive(
    st.none() | st.booleans() | st.floats() | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
EDITIONS = ["clef2023", "clef2024", "clef2026"]


def read_every_way(content):
    """Anything but an InputError fails the test."""
    path = write(content)
    for task in (None, "captions", "concepts"):
        with suppress(InputError):
            labels = read_labels(path, task)
            assert labels.values and labels.values.keys() == labels.lines.keys() and all(labels.values)
    with suppress(InputError):
        assert read_concept_names(path)
    for edition in EDITIONS:
        with suppress(InputError):
            assert check_submission(path, choose_edition(edition), None, lambda _: Order(["absent"], "")).problems


@seeded
@given(st.binary(max_size=60) | soup | soup.map("ID,Caption\na1,".__add__) | soup.map("n;CUIs;ID\n".__add__))
def test_no_text_causes_a_traceback(content):
    read_every_way(content)


@seeded
@given(st.lists(documents, min_size=1, max_size=2))
def test_no_json_causes_a_traceback(lines):
    read_every_way("\n".join(map(json.dumps, lines)))


@seeded
@given(
    st.sampled_from(list(FORMS)), st.integers(0, 500), st.integers(0, 8), st.binary(max_size=3) | soup.map(str.encode)
)
def test_no_damage_causes_a_traceback(form, place, lost, inserted):
    content = FORMS[form]([("ID", "Caption"), *CAPTIONS.items()])
    content = content.encode() if isinstance(content, str) else content
    place %= len(content)
    read_every_way(content[:place] + inserted + content[place + lost :])


@seeded
@given(st.lists(cells, min_size=1, max_size=4), st.sampled_from(",;|\t"), st.booleans(), st.booleans())
@example([" a", " b"], ",", False, False)
@example(["CT, image, text"], "|", False, False)
@example([";ID;Caption"], ",", False, True)
def test_what_the_csv_module_writes_is_read_verbatim(texts, separator, header, quote_all):
    captions = {f"a{number}": text for number, text in enumerate(["plain", *texts])}
    rows = [("ID", "Caption")] * header + list(captions.items())
    text = table(rows, separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    assert read_labels(write(text), "captions").values == captions


texts = st.lists(
    st.sampled_from([*',;|\t\n"" é\\', "\n7", "\nimg_7", "\nID", "Caption", "5,000", "word", '""']), max_size=7
)


@seeded
@given(
    st.lists(st.tuples(texts.map("".join), texts.map("".join)), min_size=1, max_size=4),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([int, "img_{}".format]),
    st.booleans(),
)
@example([("Cell count was\n5,000 per ml.", "")], ",", csv.QUOTE_MINIMAL, "\r\n", int, False)
@example([("Values:\n7\tmm nodule", ""), ("x", "")], "\t", csv.QUOTE_MINIMAL, "\n", int, False)
@example([("a\nID|Caption\nimg_7|b", ' "c')], "|", csv.QUOTE_MINIMAL, "\n", "img_{}".format, True)
def test_any_table_that_the_csv_module_writes_is_read_back_equal(rows, separator, quoting, line_end, make_id, is_wide):
    header = ["ID", "Caption", "notes"][: 3 if is_wide else 2]
    body = [[make_id(number), *cells][: len(header)] for number, cells in enumerate(rows, 1)]
    with open("written.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows([header, *body])
    assert [list(cells.values()) for _, cells in read_rows("written.csv")] == [list(map(str, row)) for row in body]
    assert read_labels("written.csv", "captions").values == {str(row[0]): row[1] for row in body}


@pytest.mark.parametrize("separator", ",;|\t")
def test_without_a_header_a_quoted_text_keeps_lines_that_look_like_rows(separator):
    rows = {"1": f"Values:\n7{separator}mm, left, upper\n8, 9, 10\nand, more", "2": "plain", "3": 'a 5" nail'}
    assert read_labels(write(table(rows.items(), separator))).values == rows


def test_quotes_that_never_close_are_not_searched_again_for_each_line(monkeypatch):
    lines_read, reader = [], csv.reader
    monkeypatch.setattr(csv, "reader", lambda lines, **how: reader((lines_read.append(1) or x for x in lines), **how))
    with pytest.raises(InputError):
        read_labels(write("ID,Caption\n" + 'b","c\n' * 2000))
    assert len(lines_read) < 20 * 2000


@seeded
@given(st.lists(soup | st.text(max_size=8), min_size=1, max_size=4), st.sampled_from(EDITIONS), st.booleans())
@example(["ID"], "clef2023", False)
def test_a_submission_passes_the_check_and_is_read_as_the_organizers_read_it(texts, name, zipped):
    captions, edition = {f"a{number}": text for number, text in enumerate(texts)}, choose_edition(name)
    lines = submission_bytes(captions, "captions", edition, False).decode().splitlines()
    theirs = dict(line.split("|") for line in lines) if name == "clef2023" else dict(csv.reader(lines[1:]))
    path = write(submission_bytes(captions, "captions", edition, zipped))
    assert check_submission(path, edition, "captions", lambda _: Order(list(captions), "")).problems == []
    ours = read_labels(path, "captions").values
    if name == "clef2023":
        # With no header and no quoting rule, quotes and a first space are ambiguous. No 2023 metric sees either.
        ours, theirs = ({k: v.replace('"', "").lstrip(" ") for k, v in each.items()} for each in (ours, theirs))
    assert ours == theirs and list(theirs) == list(captions)
