"""The papers' scores."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from stored_runs import noisy, store


@pytest.fixture
def published(cli):
    return cli("leaderboard", "--published", "--format", "json").json


def table(published, name, split):
    return [row for row in published if row["published"].endswith(name) and row["split"] == split]


def test_published_and_measured_runs_never_mix(cli):
    store("mine", {"bertscore": noisy(0.7)}, protocol="clef2024")
    assert [row["system"] for row in cli("leaderboard", "--format", "json").json] == ["mine"]
    rows = cli("leaderboard", "--published", "--format", "json").json
    assert all(row["rank"] is None and row["system"] != "mine" for row in rows)
    assert {(row["protocol"], row["split"], row["images"]) for row in rows} == {
        ("clef2024", "test", 17_237),
        ("clef2024", "dev", 7_973),
        ("clef2023", "unstated", 2_000),
    }


def test_the_2024_scores_are_those_of_the_paper(published, shared):
    paper = ElementTree.parse(shared / "papers" / "aueb-imageclefmedical-caption-2024.tei.xml")
    lines = [" ".join(" ".join(row.itertext()).split()) for row in paper.iterfind(".//{*}row")]
    printed = {(line[:3], *map(float, re.findall(r"\b0\.\d{4}\b", line))) for line in lines}
    ours = []
    for name in ("Table 5", "Table 7", "Table 8"):
        dev = {row["run"]: row["scores"] for row in table(published, name, "dev")}
        for row in table(published, name, "test"):
            pairs = [(dev.get(row["run"], {}).get(metric), value) for metric, value in row["scores"].items()]
            ours.append((row["run"], *(value for pair in pairs for value in pair if value is not None)))
    assert len(set(ours)) == 10 + 9 + 9
    assert set(ours) <= printed


def test_the_thesis_scores_are_those_of_the_thesis(published, shared):
    thesis = (shared / "papers" / "tuples-dmm-thesis.txt").read_text("utf-8")
    printed = re.findall(r"(?m)" + r"\t(\d\d\.\d\d)" * 4 + "$", thesis)
    rows = [row for row in published if row["protocol"] == "clef2023"]
    order = ("rouge1", "bleurt", "bleu1", "bertscore")
    assert [tuple(f"{100 * row['scores'][name]:.2f}" for name in order) for row in rows] == printed
    best = max(rows, key=lambda row: row["scores"]["bertscore"])
    assert (best["system"], best["scores"]["bertscore"]) == ("Tuples-DMM with DF (α=0.20)", 0.6226)


def test_the_note_names_every_disagreement_between_tables_7_and_8(cli, published):
    seven, eight = ({row["run"]: row["scores"] for row in table(published, f"Table {n}", "test")} for n in (7, 8))
    text = " ".join(cli("leaderboard", "--published").out.split())
    for metric in ("bertscore", "rouge1"):
        *runs, last = sorted(run for run in seven if seven[run][metric] != eight[run][metric])
        assert f"{metric} of runs {', '.join(runs)} and {last}" in text


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "html"])
def test_every_format_gives_the_edition_split_and_size(cli, form):
    text = " ".join(cli("leaderboard", "--published", "--task", "concepts", "--format", form).out.split())
    assert all(part in text for part in ["clef2024", "test", "17,237 images", "0.6319", "not measured here"])
    assert "0.6226" not in text


def test_filters(cli):
    text = cli("leaderboard", "--published", "--protocol", "clef2023", "--format", "csv").out
    assert [row["images"] for row in csv.DictReader(io.StringIO(text))] == ["2000"] * 28
    assert "--protocol clef2024" in cli("leaderboard", "--published", "--protocol", "quick", status=2).err
    assert "--task or --protocol" in cli("leaderboard", "--published", "--sort", "f1", status=2).err
