"""`harness submit` and `harness check`."""

import csv
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import Image
from test_files import table, write, zipped

TEXTS = ["<script>", "[bold]", "=1+1", "50% & a_b", "NA", "007", 'a, "b" ', ""]
IDS = [f"a{number}" for number in (3, 1, 2, 4, 5, 6, 7, 8)]
CAPTIONS = dict(zip(IDS, TEXTS, strict=True))
VALID = ["--data", "data", "--split", "valid"]
CLEAN = "ID,Caption\n" + "".join(f"{key},x\n" for key in IDS)


@pytest.fixture(autouse=True)
def data(isolated):
    Path("data/valid").mkdir(parents=True)
    write(table([("ID", "Caption"), *((key, "a script in bold") for key in IDS)]), "data/valid/captions.csv")
    write(table([("ID", "CUIs"), *((key, "C1") for key in sorted(IDS))]), "data/valid/concepts.csv")
    write(table(sorted(CAPTIONS.items()), "\t").encode("utf-16"))


def unzip(path="submission.zip"):
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["submission.csv"]
        return archive.read("submission.csv").decode()


def test_captions_are_written_verbatim_in_the_gold_order(cli):
    assert cli("submit", "run.csv", *VALID).err == ""
    assert unzip() == 'ID,Caption\na3,<script>\na1,[bold]\na2,=1+1\na4,50% & a_b\na5,NA\na6,007\na7,"a, ""b"" "\na8,\n'
    assert "valid clef2026 submission" in cli("check", "submission.zip", *VALID).out


def test_concepts_are_tidied_and_follow_their_own_gold_file(cli):
    write("".join(f"{key}.jpg|c2; C1;C2;\n" for key in IDS[1:]) + "a3|\n")
    cli("submit", "run.csv", *VALID)
    assert unzip().splitlines()[:4] == ["ID,CUIs", "a1,C2;C1", "a2,C2;C1", "a3,"]
    cli("check", "submission.zip", *VALID)


@pytest.mark.parametrize("line_break", ["\n", "\v", "\x85", "\u2028", "\u2029"])
def test_a_line_break_becomes_a_space_and_is_announced(cli, line_break):
    write(table((CAPTIONS | {"a2": f"one{line_break}two"}).items(), quoting=csv.QUOTE_ALL))
    assert "1 caption (a2), a line break became a space" in cli("submit", "run.csv", *VALID).err
    assert "a2,one two\n" in unzip()


def test_the_2023_file_is_unquoted_and_keeps_its_score(cli):
    write(table((CAPTIONS | {"a2": "in|to a | script"}).items()))
    assert "'|' was removed" in cli("submit", "run.csv", *VALID, "--protocol", "clef2023").err
    lines = Path("submission.csv").read_text().splitlines()
    assert (lines[0], lines[2], lines[6]) == ("a3|<script>", "a2|into a  script", 'a7|a, "b" ')
    cli("check", "submission.csv", *VALID, "--protocol", "clef2023")
    before, after = cli("score", "run.csv", "submission.csv", *VALID, "--metrics", "rouge1", "--json").json
    assert before["scores"] == after["scores"] != {"rouge1": 0}


def test_an_unlabelled_test_split(cli):
    Path("data/test/images").mkdir(parents=True)
    for name in ("t2", "t1"):
        Image.new("L", (4, 4)).save(f"data/test/images/{name}.jpg")
    cli("submit", write("t2,C1\nt1,C2\n"), "--data", "data", "--split", "test", "--out", "out/mine.zip")
    assert unzip("out/mine.zip") == "ID,CUIs\nt1,C2\nt2,C1\n"
    cli("check", "out/mine.zip", "--data", "data", "--split", "test")


def test_a_stored_run_knows_its_dataset_and_split(cli):
    (run,) = cli("score", "run.csv", *VALID, "--metrics", "rouge1", "--json").json
    cli("submit", "run.csv", *VALID, "--out", "from_file.zip")
    cli("submit", run["run"])
    assert Path("submission.zip").read_bytes() == Path("from_file.zip").read_bytes()
    assert "was run on valid, not test" in cli("submit", run["run"], "--split", "test", status=2).err
    shutil.move("data", "moved")
    assert "--data" in cli("submit", run["run"], status=2).err
    cli("submit", run["run"], "--data", "moved")


@pytest.mark.parametrize("flags", [["--limit", 1], ["--allow-missing"]])
def test_gaps_are_sent_only_when_allowed(cli, flags):
    (run,) = cli("score", write("a3,script\n"), *VALID, "--metrics", "rouge1", "--json", *flags).json
    for source in ([run["run"]], ["run.csv", *VALID]):
        assert "--allow-missing" in cli("submit", *source, status=2).err
        assert not Path("submission.zip").exists()
        assert "7 images had no prediction" in cli("submit", *source, "--allow-missing").err
        assert unzip().splitlines()[1:3] == ["a3,script", "a1,"]
        Path("submission.zip").unlink()


@pytest.mark.parametrize("out", ["run.csv", "data/valid/../valid/concepts.csv"])
def test_no_input_is_overwritten(cli, out):
    before = Path(out).read_bytes()
    assert "overwrite" in cli("submit", "run.csv", *VALID, "--out", out, status=2).err
    assert Path(out).read_bytes() == before


def test_mistyped_arguments(cli):
    assert "absent.csv cannot be read" in cli("submit", "absent.csv", *VALID, status=2).err
    assert "no run 'abcdef'" in cli("submit", "abcdef", status=2).err
    assert "Did you mean clef2024" in cli("submit", "run.csv", *VALID, "--protocol", "clef24", status=2).err
    assert "Did you mean captions" in cli("check", "run.csv", *VALID, "--task", "caption", status=2).err


BROKEN = [
    ("\ufeff" + CLEAN, "line 1: it starts with a byte-order mark"),
    (CLEAN.encode("utf-16"), "it is UTF-16"),
    (CLEAN.replace("a1,x", "a1,é").encode("cp1252"), "line 3: not valid UTF-8"),
    (CLEAN.replace("Caption", "caption"), "line 1: the header is 'ID,caption'"),
    (CLEAN.partition("\n")[2], "line 1: there is no header"),
    (CLEAN.replace(",", ";"), "a semicolon separates"),
    (CLEAN + "\n", "line 10: a blank line"),
    (CLEAN.replace("a1,x", "a1,x, y"), "line 3: 3 columns"),
    (CLEAN.replace("a1,x", "a1"), "line 3: 1 column"),
    (CLEAN.replace("a1,x", 'a1,"x, y" z'), "line 3: a text with a comma"),
    (CLEAN.replace("a1,x", 'a1,"x\ny"'), "line 3: the text in quotes runs on to line 4"),
    (CLEAN.replace("a1,x", "a1,x\u2028y"), "line 3: U+2028"),
    (CLEAN.replace("a1,x", "a1," + "x" * 20_001), "line 3: the caption has 20,001"),
    (CLEAN.replace("a1,", "a1 ,"), "line 3: a space before or after the id"),
    (CLEAN + "a1,x\n", "line 10: the id 'a1' is repeated from line 3"),
    (CLEAN + "a1.jpg,x\n", "line 10: unknown id"),
    (CLEAN.replace("a1,x\n", ""), "1 of the 8 ids are missing: a1"),
    (CLEAN.replace("a1,x\n", "") + "a1,x\n", "line 9: 'a1' is out of the gold file's order. It belongs on line 3"),
    (zipped({"out/submission.csv": CLEAN}), "must hold only submission.csv"),
    (zipped({"submission.csv": CLEAN, "notes.txt": ""}), "must hold only submission.csv"),
]


@pytest.mark.parametrize(("content", "problem"), BROKEN, ids=[problem for _, problem in BROKEN])
def test_each_fault_is_exactly_one_problem(cli, content, problem):
    error = cli("check", write(content), *VALID, status=2).err
    assert problem in error and "error: 1 problem " in error


def test_every_problem_is_listed(cli):
    cells = ["C1;", " C1", "c1", "C1;C1", ";".join(f"C{n}" for n in range(101)), "", "C1; C2", "C1;;x"]
    write(table([("ID", "CUIs"), *zip(sorted(IDS), cells, strict=True)]).replace("\n", "\r\n"))
    _, *problems, _ = cli("check", "run.csv", *VALID, status=2).err.splitlines()
    assert [int(problem.split()[2].rstrip(":")) for problem in problems] == [2, 3, 4, 5, 6, 9, 9]


def test_the_real_concept_run_keeps_the_organizers_score(cli, shared):
    folder = shared / "data/clef2024-concepts"
    run, flags = folder / "runs/densenet.csv", ["--data", folder, "--split", "valid"]
    cli("check", run, *flags)
    assert "no header" in cli("check", run, *flags, "--protocol", "clef2026", status=2).err
    cli("submit", run, *flags, "--out", "submission.zip")
    cli("check", "submission.zip", *flags, "--protocol", "clef2026")
    assert cli("score", "submission.zip", *flags, "--json").json[0]["scores"]["f1"] == pytest.approx(
        0.595443723, abs=1e-9
    )
