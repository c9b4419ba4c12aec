"""Error analysis: by concept, by image, and against a swept option."""

import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support
from stored_runs import AWKWARD, noisy, store
from support import needs

import harness
from harness.boards.analysis.sweeps import sweeps_of
from harness.boards.ranking import build_boards
from harness.store.records import Ancestor
from harness.store.workspace import Workspace

CT, MRI = "C0040405", "C0024485"
GOLD = [[CT, "C1"], [CT], [CT, "C1"], [MRI]]
GUESSED = [[CT, "C2"], [MRI, "C2"], ["C2"], [MRI]]


def tagger(label, values, gold=GOLD, **fields):
    f1 = [2 * len({*a} & {*b}) / (len(a) + len(b) or 1) for a, b in zip(values, gold, strict=True)]
    return store(label, {"f1": f1}, task="concepts", values=values, gold=gold, **fields)


def part(label, **options):
    return Ancestor(system=label.partition("(")[0], label=label, key=label, options=options)


@pytest.mark.parametrize("seed", range(3))
def test_the_report_by_concept_agrees_with_scikit_learn(cli, seed):
    gold, *runs = np.random.default_rng(seed).random((3, 30, 12)) < np.linspace(0.01, 0.6, 12)
    gold_lists, *lists = ([[f"C{i}" for i in np.flatnonzero(row)] for row in each] for each in (gold, *runs))
    ids = [tagger(name, values, gold_lists) for name, values in zip("ab", lists, strict=True)]
    report = cli("concepts", "a", "b", "--json").json
    assert report["runs"] == ids and len(report["concepts"]) == np.any([gold, *runs], axis=(0, 1)).sum()
    for prefix, run in zip(("", "other_"), runs, strict=True):
        expected = np.transpose(precision_recall_fscore_support(gold, run, zero_division=np.nan))
        for row in report["concepts"]:
            index = int(row["concept"][1:])
            found = [row[prefix + key] for key in ("precision", "recall", "f1")] + [row["support"]]
            assert np.array(found, float) == pytest.approx(expected[index], nan_ok=True)
            assert (row[prefix + "missed"], row[prefix + "wrong"]) == (
                (gold > run)[:, index].sum(),
                (gold < run)[:, index].sum(),
            )


def test_the_report_names_the_worst_concepts_and_the_confused_modalities(cli):
    tagger("a", GUESSED, synthetic=True)
    tagger("b", GOLD, synthetic=True)
    _, missed, wrong, modalities = " ".join(cli("concepts", "a").out.split()).split(" (synthetic data) ")[1:]
    assert f"{CT} 3 2 0 1.00 0.33 0.50" in missed and MRI not in missed
    assert wrong.index("C2 0 0 3") < wrong.index(f"{MRI} 1 0 1")
    assert "CT MRI 3 1" in modalities and "CT none 3 1" in modalities
    pair = cli("concepts", "a", "b", "--top", "1").out
    assert "Where A" not in pair and "C2" in pair.split("Where B makes fewer mistakes")[1]
    table = list(csv.DictReader(io.StringIO(cli("concepts", "a", "--format", "csv", "--top", "1").out)))
    assert [(row["concept"], row["recall"]) for row in table[1:]] == [("C1", "0.0"), (MRI, "1.0"), ("C2", "")]


def test_what_has_no_report_by_concept_is_refused(cli):
    tagger("a", GUESSED)
    tagger("elsewhere", GUESSED, split="dev")
    store("guided", {"rouge1": [0.1] * 4}, options={"tags": "knn"}, lineage=[part("knn"), part("guided")])
    assert "a run of its tagger, knn" in cli("concepts", "guided", status=2).err
    assert "predict different things" in cli("concepts", "a", "elsewhere", status=2).err
    assert "no html form" in cli("concepts", "a", "--out", "report.html", status=2).err


def test_a_row_an_image(cli):
    tagger("a", GUESSED)
    rows = harness.predictions("a", sort="f1")
    assert rows == cli("predictions", "a", "--sort", "f1", "--json").json
    assert [row["id"] for row in rows] == ["test_1", "test_2", "test_0", "test_3"]
    mistakes = {"missed": ["C1"], "wrong": ["C2"]}
    assert rows[2] == {"id": "test_0", "gold": GOLD[0], "prediction": GUESSED[0], "scores": {"f1": 0.5}} | mistakes
    assert cli("predictions", "a", "--format", "csv", "--top", "1").out.splitlines() == [
        "ID,gold,prediction,missed,wrong,f1",
        f"test_0,{CT};C1,{CT};C2,C1,C2,0.5",
    ]
    assert "Did you mean f1?" in cli("predictions", "a", "--sort", "f", status=2).err
    assert harness.predictions(harness.leaderboard()) == harness.predictions("a")
    with pytest.raises(harness.InputError, match="One run is needed"):
        harness.predictions(["a", "b"])


def test_captions_stay_text_and_a_file_has_them_all(cli, tmp_path):
    said, replies = [*AWKWARD, "see /a/b/c", *["x"] * 19], [{"errors": index} for index in range(25)]
    store("a", {"judge": ([np.nan, *range(24)], {"details": replies, "caveat": "Unvalidated."})}, values=said)
    outcome = cli("predictions", "a")
    assert all(text in outcome.out for text in AWKWARD) and "20 of 25" in outcome.err and "Unvalidated" in outcome.err
    cli("predictions", "a", "--out", "all.csv", "--with-gold")
    table = list(csv.DictReader(io.StringIO((tmp_path / "all.csv").read_text("utf-8"))))
    assert [row["prediction"] for row in table] == ["'" * text.startswith("=") + text for text in said]
    assert (table[0]["judge"], table[0]["judge_details"]) == ("", '{"errors": 0}')
    assert harness.predictions("a", sort="judge")[-1]["scores"] == {"judge": None}


def test_a_run_without_gold_labels_has_rows_too(cli, tmp_path):
    run = store("a", {"rouge1": [0.1]}, values=["a lung"])
    (tmp_path / "home/runs" / run / "scores.json").unlink()
    assert harness.predictions(run) == [{"id": "test_0", "gold": None, "prediction": "a lung", "scores": {}}]
    assert "a lung" in cli("predictions", run).out and cli("show", run, "--json").json["evaluations"] == []


def test_the_guiding_tags_stand_beside_each_caption(cli):
    store("guided", {"rouge1": [0.9, 0.1, 0.5, 0.5]}, tags=GUESSED)
    store("older", {"rouge1": [0.5] * 4}, options={"tags": "knn"}, lineage=[part("knn"), part("older")])
    assert [row["tags"] for row in harness.predictions("guided")] == GUESSED
    for command in (["show", "guided"], ["predictions", "guided"], ["compare", "guided", "older"]):
        assert f"tags {MRI}; C2" in " ".join(cli(*command).out.split())
    tagger("wknn", GUESSED, lineage=[part("wknn")])
    assert "once knn is evaluated" in cli("predictions", "older").err
    tagger("knn", GOLD, lineage=[part("knn")])
    assert [row["tags"] for row in harness.predictions("older")] == GOLD


def test_show_as_json(cli):
    run = store("a", {"rouge1": noisy(0.3)}, name="Ours", command=["eval", "--system", "a"], oracle=True)
    shown, [row] = cli("show", "Ours", "--json", "--examples", "1").json, harness.leaderboard()
    assert all(shown[key] == row[key] for key in ("run", "name", "scores", "marks", "distinct"))
    [evaluation], cases = shown["evaluations"], harness.predictions(run, sort="rouge1")
    assert evaluation["scores"]["rouge1"]["interval"] == row["interval"]
    assert (shown["worst"], shown["best"], shown["commands"]) == (cases[:1], cases[-1:], ["harness eval --system a"])


def store_union(k, other="frequent", **options):
    members = [f"knn(k={k})", other]
    label = f"union({', '.join(members)})"
    lineage = [part(members[0], k=k, **options), part(other), part(label)]
    store(label, {"f1": noisy(k / 100)}, task="concepts", options={"members": members}, lineage=lineage)


def test_sweeps_are_found_at_any_depth():
    store_union(5)
    store_union(15, added_later=False)
    store_union(10)
    store_union(10, "wknn")
    for k in (1, 2, "auto"):
        store(f"knn(k={k})", {"f1": noisy(0.1)}, task="concepts", options={"k": k}, name=f"Ours (k={k})")
    for file in "ab":
        store("run", {"f1": noisy(0.1)}, task="concepts", options={"file": file})
    [board] = build_boards(Workspace())
    sweeps = sweeps_of(board)
    assert [(each.option, each.name, list(each.rows.values())) for each in sweeps] == [
        ("k", "Ours", [1, 2]),
        ("members.0.k", "union(knn, frequent)", [5, 10, 15]),
        ("members.1", "union(knn(k=10), …)", ["frequent", "wknn"]),
    ]
    assert all(sweeps[1].is_called(name) for name in ("k", "knn.k", "members.0.k")) and not sweeps[1].is_called("1.k")


def test_plot_against_a_nested_or_unordered_option(cli):
    needs(shutil.which("pdftotext"), "pdftotext is not installed")

    def text_of(file):
        return subprocess.run(["pdftotext", file, "-"], capture_output=True, text=True).stdout

    store_union(1)
    store_union(99)
    cli("plot")
    assert all(part in text_of("k.pdf") for part in ["union(knn, frequent)", "99"])
    store_union(1, "wknn")
    assert "--against one of: k, members" in cli("plot", status=2).err
    cli("plot", "--against", "members")
    assert all(part in text_of("members.pdf") for part in ["frequent", "wknn", "Bars"])
