"""Run files with more columns than two, and captions that deserve a second look."""

import json
import shlex
from pathlib import Path

import pytest
from test_files import table, write

import harness

GOLD = {"1": "chest film", "2": "liver cyst", "3": "left knee"}
MINE = {"1": "chest scan", "2": "skull view", "3": "left knee"}
VALID = ["--data", "data", "--split", "valid"]


@pytest.fixture(autouse=True)
def data(isolated):
    Path("data").mkdir()
    write(table([("ID", "Caption"), *GOLD.items()]), "data/valid_captions.csv")
    write("ID,CUIs\n1,C1;C2\n2,C3\n3,C4\n", "data/valid_concepts.csv")
    Path("harness.toml").write_text('metrics = "rouge1,f1"\nprotocol = "quick"\n')


def as_csv(columns):
    return write(table([list(columns), *zip(*columns.values(), strict=True)]))


def as_json_rows(columns):
    return write(json.dumps([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]))


def as_pandas_json(columns):
    return write(json.dumps({name: dict(enumerate(cells)) for name, cells in columns.items()}))


@pytest.fixture(params=[as_csv, as_json_rows, as_pandas_json])
def save(request):
    return request.param


@pytest.mark.parametrize("name", ["generated_text", "blip2", "answer", "Πρόβλεψη", "notes", "prediction", "refined"])
@pytest.mark.parametrize("gold_first", [True, False])
def test_a_second_column_of_text_is_never_passed_over(cli, save, name, gold_first):
    columns = [("Caption", GOLD.values()), (name, MINE.values())]
    path = save({"ID": GOLD, **dict(columns if gold_first else columns[::-1])})
    for command in ("score", "submit"):
        error = cli(command, path, *VALID, status=2).err
        assert "'Caption'" in error and f"'{name}'" in error and "--column" in error
    assert cli("score", path, *VALID, "--column", name, "--json").json[0]["scores"] == {"rouge1": 0.5}
    cli("submit", path, *VALID, "--column", name, "--out", "sent.csv")
    assert Path("sent.csv").read_text() == table([("ID", "Caption"), *MINE.items()])


@pytest.mark.parametrize("flags", [[], ["--task", "concepts"]])
def test_a_second_column_of_concepts_is_never_passed_over(cli, save, flags):
    path = save({"ID": GOLD, "CUIs": ["C1;C2", "C3", "C4"], "mine": ["C9", "('C3',)", ""]})
    assert "'CUIs', 'mine'" in cli("score", path, *VALID, *flags, status=2).err
    assert harness.score(path, data="data", split="valid", column="mine")[0]["scores"] == {"f1": pytest.approx(1 / 3)}


@pytest.mark.parametrize("name", ["modality", "model", "created", "actual", "notes"])
def test_details_of_a_row_are_no_predictions(cli, save, name):
    path = save({"ID": GOLD, "Caption": MINE.values(), name: ["Some words here"] * 3})
    assert cli("score", path, *VALID, "--json").json[0]["scores"] == {"rouge1": 0.5}


@pytest.mark.parametrize("other", [{"reference": "liver cyst"}, {"error": "CUDA out of memory"}, {}])
def test_a_row_without_its_prediction_is_missing_and_gets_no_other_member(cli, other):
    rows = [{"ID": key, **other, "prediction": text} for key, text in MINE.items()]
    del rows[1]["prediction"]
    path = write("\n".join(map(json.dumps, rows)))
    assert "line 2: a row without 'prediction'" in cli("submit", path, *VALID, status=2).err
    cli("submit", path, *VALID, "--allow-missing", "--out", "sent.csv")
    assert Path("sent.csv").read_text().splitlines()[2] == "2,"


@pytest.mark.parametrize("cells", [["ct", "mri", "ct"], ["", "", ""]])
def test_single_words_count_as_predictions_only_beside_the_gold(cli, save, cells):
    error = cli("score", save({"ID": GOLD, "Caption": GOLD.values(), "out": cells}), *VALID, status=2).err
    assert "'Caption' holds the gold" in error and "'out'" in error
    cli("score", save({"ID": GOLD, "Caption": MINE.values(), "out": cells}), *VALID)


def test_columns_that_cannot_be_predictions_are_passed_over(cli, save):
    others = {"reference": GOLD.values(), "prompt": ["Describe the image."] * 3, "score": [0.5, 1, -2e-3]}
    others |= {"path": [f"My Drive/scans/{key}.jpg" for key in GOLD], "when": ["2026-03-01 12:00"] * 3}
    outcome = cli("score", save({"ID": GOLD, "Caption": MINE.values(), **others}), *VALID, "--json")
    assert outcome.json[0]["scores"] == {"rouge1": 0.5} and outcome.err == ""


def test_two_columns_of_one_file_are_two_rows_of_the_board_and_each_is_reproduced(cli):
    path = as_csv({"study": GOLD, "first": MINE.values(), "second": ["chest film", "a b", "c d"]})
    for column in ("first", "second"):
        [run] = cli("score", path, *VALID, "--id-column", "study", "--column", column, "--json").json
        command = cli("show", run["run"]).out.splitlines()[-1]
        assert cli(*shlex.split(command)[1:], "--json").json == [run]
    assert [row["label"] for row in harness.leaderboard()] == ["run:first", "run:second"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("ID,Caption\n1,x\n", ["--column", "mine"], "--column mine must name exactly one of the columns: 'ID'"),
        ("ID,Caption\n1,x\n", ["--id-column", "study"], "--id-column study must name"),
        ("1,x\n2,y\n", ["--column", "mine"], "no header with 'mine'"),
        ('{"1": "x"}', ["--column", "mine"], "no header with 'mine'"),
    ],
)
def test_a_chosen_column_must_exist(cli, content, flags, message):
    assert message in cli("score", write(content), *VALID, *flags, status=2).err


@pytest.mark.parametrize("name", ["image_id", "filename", "image"])
@pytest.mark.parametrize("numbers", [[2, 3, 1], [7, 8, 9]])
def test_a_column_that_names_the_image_goes_before_one_that_numbers_the_row(cli, save, name, numbers):
    images = [key if name == "image_id" else f"valid/{key}.jpg" for key in MINE]
    path = save({"id": numbers, name: images, "caption": MINE.values()})
    assert cli("score", path, *VALID, "--json").json[0]["scores"] == {"rouge1": 0.5}


def test_of_two_id_columns_the_one_with_the_splits_ids_counts(cli, save):
    path = save({"ID": GOLD, "image_id": ["PMC7", "PMC8", "PMC9"], "caption": MINE.values()})
    assert cli("score", path, *VALID, "--json").json[0]["scores"] == {"rouge1": 0.5}
    path = save({"image": ["2", "1", "3"], "filename": GOLD, "caption": MINE.values()})
    assert "name different images" in cli("score", path, *VALID, status=2).err
    assert cli("score", path, *VALID, "--id-column", "filename", "--json").json[0]["scores"] == {"rouge1": 0.5}


@pytest.mark.parametrize("task", ["captions", "concepts"])
@pytest.mark.parametrize("command", ["score", "submit"])
def test_a_run_that_equals_its_gold_is_pointed_out(cli, task, command):
    path = write(Path(f"data/valid_{task}.csv").read_text())
    assert cli(command, path, *VALID).err.count(f"equals the gold {task}") == 1


RESIDUE = ["x<|im_end|>", "<pad> x</s>", "x <unk> y", "[CLS] x [SEP]", "x<end_of_turn>", "<extra_id_0> x", "[/INST] x"]
SUSPICIOUS = [(text, "special token") for text in RESIDUE]
SUSPICIOUS += [(text, "printed list") for text in ["['liver cyst']", "('x',)", "[{'generated_text': 'x'}]", "b'x'"]]
SUSPICIOUS += [(text, "ROUGE finds no word") for text in ["ακτινογραφία θώρακος", "胸部", "...", "é"]]


@pytest.mark.parametrize(("caption", "warning"), SUSPICIOUS)
def test_what_a_model_left_is_kept_and_pointed_out(cli, caption, warning):
    path = write(table((MINE | {"2": caption}).items()))
    for message in (cli("score", path, *VALID).err, cli("submit", path, *VALID, "--out", "sent.csv").err):
        assert "line 2" in message and warning in message
    assert Path("sent.csv").read_text("utf-8").splitlines()[2] == table([("2", caption)]).strip()


@pytest.mark.parametrize("caption", ["p<0.05 and >3", "[A] axial, [B] coronal", "(arrow)", "CT (<b>", "12", ""])
def test_ordinary_captions_are_not(cli, caption):
    assert cli("submit", write(table((MINE | {"2": caption}).items())), *VALID, "--protocol", "clef2026").err == ""


def test_a_systems_own_captions_are_looked_at_too(squares, capfd):
    class Leaky(harness.Captioner):
        name = "leaky"

        def predict(self, images):
            return ["a square</s>"] * len(images)

    harness.evaluate(Leaky)
    assert "special token" in capfd.readouterr().err


CASES = [
    ("check-order-flood", "check run.csv", 2, "In all, 29 of the 30 rows must move"),
    ("coco-id-and-image-id", "score run.json", 0, "rouge1=1.0000"),
    ("concept-tuples", "submit bare.csv", 0, "concepts for the 2 images"),
    ("concept-tuples", "score run.csv", 0, "f1=1.0000"),
    ("gold-column-scored", "score run.csv", 2, "'Caption', 'generated_text'"),
    ("gold-column-scored", "score concepts.csv", 2, "'CUIs', 'pred_concepts'"),
    ("json-forms", "score index.json", 0, "rouge1=1.0000"),
    ("json-forms", "score split.json", 0, "rouge1=1.0000"),
    ("json-forms", "score llava.jsonl", 0, "rouge1=1.0000"),
    ("non-latin-no-warning", "score run.csv", 0, "ROUGE finds no word"),
    ("residue-no-warning", "submit run.csv", 0, "special token"),
    ("residue-no-warning", "submit run.csv", 0, "printed list"),
]


@pytest.mark.parametrize(("case", "command", "status", "expected"), CASES)
def test_the_shared_cases(cli, shared, case, command, status, expected):
    Path("harness.toml").write_text('metrics = "rouge1,f1"\n')
    (verb, file), folder = command.split(), shared / "cases" / case
    outcome = cli(verb, folder / file, "--data", folder / "data", "--split", "valid", status=status)
    assert expected in outcome.out + outcome.err and len(outcome.err.splitlines()) < 4
