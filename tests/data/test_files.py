"""Label and run files in the forms that people have them."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from harness import InputError
from harness.data.files import read_concept_names, read_labels
from harness.data.files.listings import read_ids

CAPTIONS = {
    "img_001": "Chest film, left; 3 × 2 cm | µ",
    "img_002": '"Halo" sign',
    "img_003": "NA",
    "img_004": "007",
    "img_005": "",
    "img_006": "=1+1 ",
    "img_007": "C5 fracture",
}
CONCEPTS = {"img_001": ["C01", "C02"], "img_002": ["C03"], "img_003": [], "img_004": ["C02", "C01", "C04"]}


def table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def write(content, name="run.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


FORMS = {
    "tabs": lambda rows: table(rows, "\t"),
    "pipes": lambda rows: table(rows, "|"),
    "semicolons": lambda rows: table(rows, ";"),
    "no header": lambda rows: table(rows[1:]),
    "semicolons, no header": lambda rows: table(rows[1:], ";"),
    "unquoted pipes": lambda rows: "".join("|".join(row) + "\n" for row in rows[1:]),
    "unquoted tabs": lambda rows: "".join("\t".join(row) + "\n" for row in rows),
    "unquoted commas": lambda rows: "".join(",".join(row) + "\n" for row in rows),
    "unquoted semicolons": lambda rows: "".join(";".join(row) + "\n" for row in rows[1:]),
    "all quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "all quoted, tabs": lambda rows: table(rows, "\t", quoting=csv.QUOTE_ALL),
    "typed": lambda rows: "".join(line.replace(",", ", ", 1) for line in table(rows).splitlines(True)),
    "byte-order mark": lambda rows: table(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: table(rows, "\t").encode("utf-16"),
    "utf-16 without a mark": lambda rows: table(rows).encode("utf-16-be"),
    "utf-32": lambda rows: table(rows).encode("utf-32"),
    "windows": lambda rows: table(rows).replace("\n", "\r\n").encode("cp1252"),
    "doubled carriage returns": lambda rows: table(rows).replace("\n", "\r\r\n"),
    "old mac": lambda rows: table(rows).replace("\n", "\r").rstrip("\r"),
    "title": lambda rows: "Results, second try\n\nExported: 2024-05-01,\n" + table(rows),
    "title, no header": lambda rows: "My results,\n" + table(rows[1:]),
    "separator hint": lambda rows: "sep=;\n" + table(rows[1:], ";"),
    "blank rows": lambda rows: "\n" + table(rows[:2]) + " \n,\n\n" + table(rows[2:]) + ",,\n",
    "padding": lambda rows: table([*row, "", ""] for row in rows),
    "padding, no header": lambda rows: table([*row, ""] for row in rows[1:]),
    "columns swapped": lambda rows: table(row[::-1] for row in rows),
    "index and notes": lambda rows: table([n or "", *row, "notes"] for n, row in enumerate(rows)),
    "other names": lambda rows: table([("image_id ", "Prediction"), *rows[1:]]),
    "file names": lambda rows: table([rows[0], *((f" test\\{key}.JPG", value) for key, value in rows[1:])]),
    "joined files": lambda rows: f"\ufeff{table(rows[:3])}\ufeff{table([rows[0], *rows[3:]])}",
    "code fence": lambda rows: f"```csv\n{table(rows)}```\n",
    "zip": lambda rows: zipped({"out/": "", "out/run.csv": table(rows), "__MACOSX/out/._run.csv": "x"}),
    "gzip": lambda rows: gzip.compress(table(rows).encode()),
    "json object": lambda rows: json.dumps(dict(rows[1:])),
    "json in a code fence": lambda rows: f"```json\n{json.dumps(dict(rows[1:]))}\n```",
    "json pairs": lambda rows: json.dumps(rows[1:]),
    "json rows": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]], indent=1),
    "json lines": lambda rows: "".join(json.dumps({"id": key, "value": value}) + "\n" for key, value in rows[1:]),
    "json wrapped": lambda rows: json.dumps({"run": "a", "rows": [{"image": k, "pred": v} for k, v in rows[1:]]}),
    "json columns": lambda rows: json.dumps({name: dict(enumerate(rest)) for name, *rest in zip(*rows, strict=True)}),
    "json lists": lambda rows: json.dumps({name: rest for name, *rest in zip(*rows, strict=True)}),
    "json by row number": lambda rows: json.dumps(
        {n: dict(zip(rows[0], r, strict=True)) for n, r in enumerate(rows[1:])}
    ),
    "json by id": lambda rows: json.dumps({key: {rows[0][1]: value, "score": 0.5} for key, value in rows[1:]}),
    "json column by id": lambda rows: json.dumps({rows[0][1]: dict(rows[1:])}),
    "json split": lambda rows: json.dumps({"columns": rows[0], "index": list(range(len(rows) - 1)), "data": rows[1:]}),
    "json split by id": lambda rows: json.dumps(
        {"columns": rows[0][1:], "index": [key for key, _ in rows[1:]], "data": [row[1:] for row in rows[1:]]}
    ),
    "json table": lambda rows: json.dumps(
        {"schema": {"fields": [{"name": "ID"}]}, "data": [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]}
    ),
    "json of llava": lambda rows: "".join(
        json.dumps({"question_id": key, "prompt": "Say what it is.", "text": value, "metadata": {}}) + "\n"
        for key, value in rows[1:]
    ),
    "json of a pipeline": lambda rows: json.dumps({key: [{"generated_text": value}] for key, value in rows[1:]}),
    "json of coco": lambda rows: json.dumps(
        {
            "images": [{"id": key, "file_name": "x.jpg"} for key, _ in rows[1:]],
            "annotations": [{"id": n, "image_id": key, "pred": value} for n, (key, value) in enumerate(rows[1:])],
        }
    ),
    "json with a name": lambda rows: json.dumps({"name": "a", "results": [{"id": k, "pred": v} for k, v in rows[1:]]}),
    "json object wrapped": lambda rows: json.dumps({"model": "a", "predictions": dict(rows[1:])}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_values(form):
    captions = read_labels(write(FORMS[form]([("ID", "Caption"), *CAPTIONS.items()])))
    assert (captions.task, list(captions.values.items())) == ("captions", list(CAPTIONS.items()))
    concepts = read_labels(write(FORMS[form]([("ID", "CUIs"), *((k, ";".join(v)) for k, v in CONCEPTS.items())])))
    assert (concepts.task, list(concepts.values.items())) == ("concepts", list(CONCEPTS.items()))


@pytest.mark.parametrize(
    "form", [name for name in FORMS if "json" not in name and name not in ("file names", "other names")]
)
def test_every_form_of_the_names(form):
    names = {"C01": "Cyst, simple", "C02": "NA", "C03": "Sjögren"}
    assert read_concept_names(write(FORMS[form]([("CUI", "Canonical name"), *names.items()]))) == names


PRINTED = ["['C1', 'C2']", "('C1', 'C2')", "{'C1', 'C2'}", "frozenset({'C1', 'C2'})", "['C1' 'C2']", "[('C1', 'C2')]"]
PRINTED += ["array(['C1', 'C2'], dtype='<U2')", "[np.str_('C1'), np.str_('C2')]"]


@pytest.mark.parametrize("cell", PRINTED)
def test_printed_collections_are_concepts_even_without_a_header(cell):
    labels = read_labels(write(table([("a1", cell), ("a2", "('C3',)"), ("a3", "()"), ("a4", "set()")])))
    assert (labels.task, labels.values) == ("concepts", {"a1": ["C1", "C2"], "a2": ["C3"], "a3": [], "a4": []})


@pytest.mark.parametrize("cell", ["c1; C2 ", "C1;C2;", "C1;;C2;C1", '"C1,C2"', "C1,C2", "C1 C2"])
def test_concept_lists_as_typed(cell):
    assert read_labels(write(f"ID,CUIs\na1,{cell}\na2\n")).values == {"a1": ["C1", "C2"], "a2": []}


def test_concepts_spread_over_a_spreadsheets_columns():
    assert read_labels(write("ID;CUIs;;\na1;C1;C2;C3\na2;C1;;\n")).values == {"a1": ["C1", "C2", "C3"], "a2": ["C1"]}


@pytest.mark.parametrize("separator", "|\t")
def test_quotes_in_an_unquoted_file_are_text(separator):
    captions = {"a1": '"opens', "a2": "plain", "a3": 'closes"', "a4": '"Whole"'}
    assert read_labels(write("".join(f"{k}{separator}{v}\n" for k, v in captions.items()))).values == captions


@pytest.mark.parametrize("form", [name for name in FORMS if "json" not in name and "no header" not in name])
def test_every_form_of_the_ids(form):
    assert read_ids(write(FORMS[form]([("ID", "Caption"), ("a2", ""), ("a1", "")]))) == ["a2", "a1"]


@pytest.mark.parametrize("text", ["ID\na2\na1", "a2\r\na1\r\n", "ID,\na2,\na1,\n", "ID,Caption\na2\na1\n"])
def test_ids_need_no_second_column(text):
    assert read_ids(write(text)) == ["a2", "a1"]


def test_an_empty_name_is_no_name():
    assert read_concept_names(write("C1,\nC2,cyst\n")) == {"C2": "cyst"}
    with pytest.raises(InputError, match="Every name"):
        read_concept_names(write("C1,\nC2, \n"))


def test_json_numbers_keep_their_spelling():
    assert read_labels(write('{"a1": 1.50, "a2": ["one text"]}')).values == {"a1": "1.50", "a2": "one text"}
    assert read_labels(write('[{"image_id": 7, "cuis": ["C1", "c2"]}]')).values == {"7": ["C1", "C2"]}


def test_lines_count_breaks_inside_captions():
    labels = read_labels(write('Title\r\nID,Caption\r\n\r\na1,"one,\r\ntwo"\r\na2,x\u2028y\r\na3,z'))
    assert labels.values == {"a1": "one,\ntwo", "a2": "x\u2028y", "a3": "z"}
    assert labels.lines == {"a1": 4, "a2": 6, "a3": 7}


def test_the_task_picks_the_column():
    path = write("ID,Caption,CUIs\na1,text,C1\n")
    assert read_labels(path, "captions").values == {"a1": "text"}
    assert read_labels(path, "concepts").values == {"a1": ["C1"]}
    with pytest.raises(InputError, match="holds concepts, where captions"):
        read_labels(write("ID,CUIs\na1,C1\n"), "captions")


REFUSED = [
    ("", "is empty"),
    ("ID,Caption\n", "has no rows"),
    ("a1\na2\n", "no comma, tab, pipe or semicolon"),
    ("a1,\na2,\n", "--task"),
    ("ID,Caption,CUIs\na1,text,C1\n", "line 1: .* --task"),
    ("ID,Caption,Text\na1,gold,mine\n", "line 1: any of 'Caption', 'Text'"),
    ("a1,text,0.9\na2,more,0.8\n", "line 1: every row has 3 cells"),
    ("ID,Caption\na1,text,0.9\na2,more,0.8\n", "line 2: every row has 3 cells"),
    ('ID,Caption\na1,x\na2,"a, b",0.9\n', "line 3: more than two cells"),
    ("ID,Caption,score\na1,left, right,0.9\n", "line 2: more cells than the header"),
    ("ID,Caption,,\na1,left, right,\n", "line 2: more cells than the header"),
    ("n,ID,Caption\n0,a1\n", "line 2: only 2"),
    ('ID,Caption\na1,"open\na2,x\na3,"y, z"\n', "line 2: a quote is not closed"),
    ("ID,Caption,Caption\na1,x,y\n", "'Caption"),
    ('ID,Caption\na1,x\na2,"cut, of', "line 3: a quote is not closed"),
    ("ID,Caption\na1,first\nsecond\na2,x\n", "line 3: 'second' is not an id"),
    ("ID,Caption\na1,first\nand then, more\na2,x\n", "line 3: 'and then' is not an id"),
    ("a1,x\nID,Caption\na2,y\n", "line 1: a row stands above the header"),
    ("ID,Caption\na1,x\n,y\n", "line 3: the id is empty"),
    ("a1,x\na2,y\na1.jpg,z\n", "line 3: the id 'a1' is repeated from line 1"),
    ('{\n"a1": "x",\n"a1": "y"\n}', "line 3: the id 'a1' is repeated from line 2"),
    ("ID,CUIs\na1,C1\na2,nan\n", "line 3: 'NAN' is not a CUI"),
    ('{"ID": "a1", "Caption": "x"}\n{"ID": "a2", ', "line 2, column 14: not valid JSON"),
    ('{"a1": ["no", "mass", "is", "seen", "here", "."]}', "single words"),
    ('// mine\n{"a1": "x",\n"a2": "y"}', "line 1, column 1: not valid JSON"),
    ("C1;C2,img_1\nC1,img_2\n,img_3\n", "ids seem to be in the last column"),
    ("left lung|img_1\nheart, large|img_2\nliver|img_3\n", "ids seem to be in the last column"),
    ('[{"caption": "x"}, {"caption": "y"}]', "entry 1: no id was found among 'caption'"),
    ('{"case": "a1", "text": "x"}', "no id was found among 'case', 'text'"),
    ('{"ID": ["a1", "a2"], "Caption": ["x"]}', "differ in length"),
    ('{"columns": ["ID", "Caption"], "data": [["a1"]]}', "does not match"),
    ('[{"id": "a1", "output": [{"role": "assistant"}]}]', "neither text nor"),
    ('{"a1": true}', "neither text nor"),
    ('{"a1": "\\ud800"}', "surrogate"),
    ("[" * 100_000, "nested too deeply|not valid JSON"),
    ("a1,x\na2,y\0\n", "line 2: a NUL"),
    (zipped({"a.csv": "a1,x", "b.csv": "a1,y"}), "a.csv, b.csv. Zip exactly one"),
    (zipped({"a.csv": "a1,x"})[:-9], "cannot be unzipped"),
    (zipped({"[Content_Types].xml": ""}), "workbook"),
    (gzip.compress(b"a1,x")[:-6], "damaged gzip"),
    ("a1,x\na2," + "x" * 20_001, "line 2: .* limit of 20,000"),
    ("a1,x\na2," + "x," * 600_000, "line 2: .* 20,000"),
    ("a1," + ";".join(f"C{n}" for n in range(101)), "line 1: 101 concepts"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_ambiguous_and_broken_files_name_the_cause(content, message):
    with pytest.raises(InputError, match=f"run.csv.*({message})"):
        read_labels(write(content))


def test_values_at_the_limits_are_read():
    assert len(read_labels(write("a1," + "x" * 20_000)).values["a1"]) == 20_000
    assert len(read_labels(write("a1," + ";".join(f"C{n}" for n in range(100)))).values["a1"]) == 100


def test_files_over_the_limit_are_refused_by_their_stated_size():
    with open("big.csv", "wb") as file:
        file.truncate(512 * 2**20 + 1)
    packed = bytearray(zipped({"run.csv": "a1,x"}))
    size_field = packed.index(b"PK\x01\x02") + 24
    packed[size_field : size_field + 4] = (512 * 2**20 + 1).to_bytes(4, "little")
    for path in ("big.csv", write(bytes(packed))):
        with pytest.raises(InputError, match="over 512 MB"):
            read_labels(path)


def test_files_that_state_no_size_are_capped_too(monkeypatch):
    monkeypatch.setattr("harness.data.files.text.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over 512 MB"):
        read_labels(write(gzip.compress(b"a1," + b"x" * 2000)))


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("a1,x\na2,café\n".encode("cp1252"), "WINDOWS-1252 (line 2: 'a2,café')"),
        ("a1,x\na2,left, right\n", "line 2: ',' outside quotes"),
        ("a1,C1;\n", "line 1: a spare ';'"),
        ("first,second\na1,x\n", "line 1: no id"),
        ('{"a1": "x",\n"a2": null}', "line 2: null"),
    ],
)
def test_every_guess_is_announced(content, warning, capfd):
    read_labels(write(content))
    assert warning in capfd.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Рентгенограмма грудной клетки показывает выпот в правой плевральной полости"),
        ("cp1253", "Η ακτινογραφία θώρακος δείχνει πλευριτική συλλογή στη δεξιά πλευρά"),
        ("cp1254", "Göğüs röntgeninde sağ akciğerde sıvı birikimi ve kalp büyüklüğü görülüyor"),
        ("cp1250", "Zdjęcie klatki piersiowej wykazuje płyn w prawej jamie opłucnej oraz zmiany śródmiąższowe"),
        ("cp1252", "Thorax: größere Verschattung, 5 µm, wie bei Sjögren’s – unverändert"),
        ("gb18030", "胸部平片显示右侧胸腔积液和心脏增大"),
        ("ascii", "CD3 +ABCDEFGH- cells ~{ab~}"),
    ],
)
def test_other_encodings_are_read_and_named(encoding, text, capfd):
    captions = {f"a{number}": text for number in range(5)}
    assert read_labels(write(table([("ID", "Caption"), *captions.items()]).encode(encoding))).values == captions
    assert ("was read as" in capfd.readouterr().err) == (encoding != "ascii")


def test_real_files_equal_the_csv_modules_reading(shared, capfd):
    paths = [path for name in ("clef*", "roco*") for path in (shared / "data").glob(f"{name}/**/*.csv")]
    paths = [path for path in paths if path.stem not in ("cui_mapping", "license_information")]
    assert len(paths) > 10
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.reader(file, delimiter="\t" if "2023" in path.name else ",") if row[0] != "ID"]
        values = read_labels(path).values
        assert [[k, v if isinstance(v, str) else ";".join(v)] for k, v in values.items()] == rows
    assert capfd.readouterr().err == ""


@pytest.fixture
def score(cli):
    Path("data").mkdir()
    write("ID,Caption\na1,left lung\na2,right lung\na3,heart\n", "data/valid_captions.csv")
    write("ID,Caption\nb1,liver\n", "data/test_captions.csv")
    common = ["--data", "data", "--split", "valid", "--metrics", "rouge1", "--json"]
    return lambda content, *flags, status=0: cli("score", write(content), *common, *flags, status=status)


def test_rows_are_matched_by_id(score):
    assert score("a3,heart\na2,right\na1,left lung\n").json[0]["scores"]["rouge1"] == pytest.approx((2 + 2 / 3) / 3)


def test_unknown_and_missing_ids_are_named_together(score):
    error = score("a1,x\nz9,x\n", status=2).err
    assert "'z9' (line 2)" in error and "missing: a2, a3" in error and "--allow-missing" in error
    assert "--split test" in score("b1,x\n", "--allow-missing", status=2).err


def test_gaps_score_as_empty_only_when_allowed(score):
    (run,) = score("a3,heart\n", "--allow-missing").json
    assert run["partial"] and run["scores"]["rouge1"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("content", ["a1,left lung\n", "a3,x\na1,left lung\n"])
def test_ids_beyond_the_limit_are_neither_unknown_nor_missing(score, content):
    (run,) = score(content, "--limit", 1).json
    assert (run["images"], run["partial"], run["scores"]["rouge1"]) == (1, False, 1)


@pytest.mark.parametrize(
    ("caption", "warning"),
    [("#NAME?", "spreadsheet"), ("cafÃ©", "garbled"), ("cafe\u0301", "NFD"), ("Crohn’s", "curly")],
)
def test_captions_that_another_program_changed_are_pointed_out(score, caption, warning):
    message = score(f"a1,x\na2,{caption}\na3,x\n").err
    assert "line 2" in message and warning in message
