"""The files in ../shared/cases/a09b383, each of which release 0.2 misread or refused."""

import re
import runpy
import shutil

import pytest

import harness

ROUGE, COCO = "--metrics rouge1", "--protocol rocov2 --metrics"
# A folder, a command, its exit status, and what it prints.
COMMANDS = [
    # All four images are read, so none is left out.
    ("dicom-left-out", "eval --system constant --images scans --json", 0, "4,"),
    ("gold-cannot-be-chosen", f"score run.csv --gold test.json {ROUGE}", 0, "rouge1=0.3497"),
    ("gold-cannot-be-chosen", f"score run.csv --gold annotation.json --split test {ROUGE}", 0, "rouge1=0.3497"),
    ("gold-cannot-be-chosen", f"score run.csv --gold annotation.json {ROUGE}", 2, "--split"),
    ("gold-cannot-be-chosen", f"score run.csv --gold karpathy.json {ROUGE}", 0, "rouge1=0.3497"),
    ("gold-takes-prediction", f"score second.csv --gold first.json {ROUGE}", 0, "rouge1=0.3415 'ref'"),
    ("gold-takes-prediction", f"score first.json --gold first.json --column pred {ROUGE}", 0, "rouge1=0.3497"),
    ("gold-takes-question", f"score run.csv --gold questions.jsonl {ROUGE}", 2, "'text', 'answer' --gold-column"),
    ("gold-takes-question", f"score run.csv --gold questions.jsonl --gold-column answer {ROUGE}", 0, "rouge1=0.3497"),
    ("nested-values", f"score batch.jsonl --gold gold.csv {ROUGE}", 0, "rouge1=0.3497"),
    (
        "nested-values",
        f"score batch.jsonl --gold gold.csv --id-column custom_id --column response {ROUGE}",
        0,
        "0.3497",
    ),
    ("nested-values", f"score swift.jsonl --gold gold.csv {ROUGE}", 0, "rouge1=0.3497"),
    ("nested-values", f"score swift.jsonl --gold gold.csv --id-column images --column response {ROUGE}", 0, "0.3497"),
    ("no-ids", f"score generated_predictions.jsonl --gold gold.csv {ROUGE}", 2, "no id --by-line"),
    ("no-ids", f"score generated_predictions.jsonl --gold gold.csv --by-line {ROUGE}", 0, "rouge1=0.3497"),
    ("no-ids", f"score res.csv --gold gts.csv {ROUGE}", 2, "--by-line"),
    ("no-ids", f"score res.csv --gold gts.csv --by-line {ROUGE}", 0, "rouge1=0.5518"),
    ("pretokenized-reports", f"score preds.json --gold refs.json {COCO} bleu4", 0, "bleu4=0.4367 tokenized"),
    ("pretokenized-reports", f"score preds.json --gold refs.json {COCO} bleu4 --set bleu4.tokenizer=none", 0, "0.4695"),
    (
        "pretokenized-reports",
        "score preds.json --gold refs.json --protocol r2gen --metrics bleu1,bleu4,rouge_l",
        0,
        "bleu1=0.6086 bleu4=0.4695 rouge_l=0.5938",
    ),
    ("reference-columns", f"score run.csv --gold cols.csv {COCO} bleu1", 2, "--gold-column Caption,Caption2"),
    (
        "reference-columns",
        f"score run.csv --gold cols.csv --gold-column Caption,Caption2 {COCO} bleu1",
        0,
        "bleu1=1.0000",
    ),
    ("reference-columns", f"score run.csv --gold pandas.csv {COCO} bleu1", 0, "bleu1=1.0000"),
    ("same-file-name", f"score run.csv --gold gold.csv {ROUGE}", 0, "rouge1=0.3497"),
    ("sequence-markers", f"score keras.csv --gold gold.csv {ROUGE}", 0, "special token"),
    ("sequence-markers", f"score tags.csv --gold gold.csv {ROUGE}", 0, "special token"),
    (
        "several-references",
        f"score results.json --gold coco.json {COCO} bleu1,rouge_l",
        0,
        "bleu1=0.4072 rouge_l=0.3857",
    ),
    ("unknown-header", f"score run.csv --gold gold.csv {ROUGE}", 0, "rouge1=0.3497"),
    ("unknown-header", f"score wide.csv --gold gold_plain.csv {ROUGE}", 2, "'index', 'prediction' --id-column"),
    (
        "unknown-header",
        f"score wide.csv --gold gold_plain.csv --id-column index --column prediction {ROUGE}",
        0,
        "0.3497",
    ),
]
SCRIPTED = {"dataframe-column-names", "gold-files-one-stem", "score-texts-stale-plugin"}


@pytest.fixture
def enter(shared):
    return lambda case: shutil.copytree(shared / "cases" / "a09b383" / case, ".", dirs_exist_ok=True)


def test_no_case_is_left_out(shared):
    folders = {path.name for path in (shared / "cases" / "a09b383").iterdir() if path.is_dir()}
    assert folders == SCRIPTED | {case for case, *_ in COMMANDS}


@pytest.mark.parametrize(("case", "command", "status", "expected"), COMMANDS)
def test_a_command_gives_the_expected_value(cli, enter, request, case, command, status, expected):
    if "rocov2" in command:
        request.getfixturevalue("java")
    enter(case)
    outcome = cli(*command.split(), status=status)
    assert [word for word in expected.split() if word not in outcome.out + outcome.err] == []


def test_two_gold_files_of_one_name_have_two_boards(cli, enter):
    enter("gold-files-one-stem")
    for folder in ("g1", "g2"):
        cli("score", "run.csv", "--gold", f"{folder}/gold.csv", *ROUGE.split())
    assert sorted(row["scores"]["rouge1"] for row in harness.leaderboard()) == pytest.approx([0.2, 0.65])


def test_data_frames_are_refused(enter):
    enter("dataframe-column-names")
    with pytest.raises(harness.InputError, match="DataFrame"):
        runpy.run_path("score.py")


def test_an_edited_plugin_is_loaded_again(enter, capfd):
    enter("score-texts-stale-plugin")
    runpy.run_path("t.py")
    assert re.findall(r"[\d.]+", capfd.readouterr().out) == ["0.25", "0.75"]
