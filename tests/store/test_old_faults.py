"""Results that release 0.3 got wrong are marked when its workspace is opened, and its right ones are not."""

import json
import zipfile
from pathlib import Path

import pytest
from stored_workspaces import FOLDER

import harness
from harness.disk.writing import digest

REASONS = {
    "patients": "column of patients",
    "mrn": "column of patients",
    "blank": "blank references",
    "misread_gold": "other text was taken for its gold",
    "misread_run": "predictions was misread",
    "thinking": "thinking",
    "guessed": "other text was taken for its gold",
    "secondary": "no manual ones",
}


@pytest.fixture(autouse=True)
def stored(tmp_path):
    """As if release 0.3 had worked in this folder."""
    with zipfile.ZipFile(FOLDER / "faults-0.3.zip") as archive:
        archive.extractall()
    for path in Path("home").glob("runs/*/*.json"):
        record = json.loads(path.read_text("utf-8").replace("PROJECT", tmp_path.as_posix()))
        if record.get("lineage") == []:
            record["identity"] = digest("file", *record["sources"])[:16]
        path.write_text(json.dumps(record))


def marks():
    return {row["name"] or row["label"]: row["marks"] for row in harness.leaderboard()}


def stale():
    return {name: marked["stale"] for name, marked in marks().items() if "stale" in marked}


def test_exactly_the_wrong_results_are_stale_and_say_why():
    found = stale()
    assert found.keys() == REASONS.keys()
    assert {name: reason for name, reason in found.items() if REASONS[name] not in reason} == {}


def test_without_the_files_only_what_the_records_show_is_marked():
    for path in [*Path().glob("*.csv"), *Path().glob("*.jsonl"), *Path("studies").glob("*.csv")]:
        path.unlink()
    assert stale().keys() == {"blank", "thinking", "secondary"}


def test_rows_that_may_have_learned_from_their_split_are_marked(cli):
    rows = {row["name"]: row for row in cli("runs", "--json").json}
    assert {name for name, row in rows.items() if row["may_have_learned_split"]} == {"elsewhere"}
    assert {name: row["overlap"] for name, row in rows.items() if row["overlap"] and name != "mrn"} == {"overlap": 7}
    [today] = harness.evaluate("fitted", data="studies/shared.csv", split="test", plugin="mine.py", home="new")
    assert today["overlap"] == 7


def test_refreshing_clears_every_mark_and_loses_no_row(cli):
    # Once MRN counts as the patient, that table is the one of `clean`, and the two would be one run.
    cli("runs", "remove", "clean")
    before = marks().keys()
    cli("runs", "refresh")
    assert stale() == {} and marks().keys() == before and len(harness.leaderboard()) == len(before)
    [row] = harness.leaderboard(task="concepts")
    assert row["scores"].keys() == {"f1"}


def test_scoring_the_stored_run_again_clears_its_mark(cli):
    ids = {row["label"]: row["run"] for row in harness.leaderboard()}
    said = cli("score", ids["secondary"], "--gold", "concepts_gold.csv", "--metrics", "f1").err
    cli("score", ids["patients"], "--gold", "patients_gold.csv")
    cli("score", ids["guessed"], "--gold", "nested_gold.jsonl", "--gold-column", "Description.Caption")
    assert "The stale f1_secondary" in said and stale().keys() == REASONS.keys() - {"secondary", "patients", "guessed"}
    assert {row["label"]: row["run"] for row in harness.leaderboard()} == ids
