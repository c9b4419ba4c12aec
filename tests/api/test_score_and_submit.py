"""`harness.score` on predictions in memory, `harness.submit` and `harness.check`."""

import zipfile
from pathlib import Path

import pandas
import pytest
from miniature import write_table

import harness

GOLD = {"a": "a large mass", "b": "no effusion", "c": "a cyst"}
RUN = {"c": "a cyst", "a": "a mass", "b": "effusion"}
CT, MRI = "C0040405", "C0024485"
DATA = {"data": "data", "split": "test"}


@pytest.fixture(autouse=True)
def data(isolated):
    Path("data").mkdir()
    Path("harness.toml").write_text('metrics = "rouge1,f1"\n')
    write_table("data/test_captions.csv", ["ID", "Caption"], GOLD.items())
    write_table("data/test_concepts.csv", ["ID", "CUIs"], zip(GOLD, [CT, MRI, CT], strict=True))
    write_table("run.csv", ["ID", "Caption"], RUN.items())


def sent(submission):
    with zipfile.ZipFile(submission) as archive:
        return archive.read("submission.csv")


def test_predictions_in_memory_are_scored_and_submitted_as_their_file_is():
    from_file = harness.score("run.csv", **DATA)
    expected = sent(harness.submit(from_file))
    frame = pandas.DataFrame({"id": list(RUN), "caption": list(RUN.values())})
    ids = set()
    for given, more in [(RUN, {}), (pandas.Series(RUN), {}), (frame, {}), ([*map(RUN.get, GOLD)], {"by_line": True})]:
        runs = harness.score(given, **DATA, **more)
        ids.add(runs[0]["run"])
        assert runs[0]["scores"] == from_file[0]["scores"] == harness.score(runs)[0]["scores"]
        assert sent(harness.submit(runs)) == sent(harness.submit(given, "direct.zip", **DATA, **more)) == expected
    assert len(ids) == 1
    with pytest.raises(harness.InputError, match="missing"):
        harness.score({"a": "a mass"}, **DATA)


def test_a_result_is_scored_again_against_the_same_gold_column():
    write_table("gold.csv", ["id", "caption", "second_reader"], [(key, GOLD[key], RUN[key]) for key in GOLD])
    runs = harness.score(RUN, gold="gold.csv", gold_column="second_reader")
    assert harness.score(runs, metrics="rouge_l")[0]["scores"] == {"rouge_l": 1}


def test_a_name_holds_the_latest_predictions_or_a_curve_of_steps():
    for caption in ("mass", "a mass"):
        harness.score(RUN | {"a": caption}, **DATA)
        [latest] = harness.score(RUN | {"a": caption}, name="ours", **DATA)
    assert len(harness.leaderboard()) == 3 and latest["run"] in [row["run"] for row in harness.leaderboard()]
    for step, caption in enumerate(["lung", "mass", "a mass"]):
        write_table("epoch.csv", ["ID", "Caption"], (RUN | {"a": caption}).items())
        assert harness.score("epoch.csv", name="curve", step=step, **DATA)[0]["step"] == step
    [curve] = [row for row in harness.leaderboard() if row["name"] == "curve"]
    assert "stale" not in curve["marks"]
    with pytest.raises(harness.InputError, match="whole number"):
        harness.score(RUN, step=0.5, **DATA)


def test_a_taggers_probabilities_are_kept_and_cut_at_the_threshold():
    given = {"a": {CT: 0.9, MRI: 0.4}, "b": {CT: 0.1, MRI: 0.45}, "c": {CT: 0.6, MRI: 0.1}}
    assert harness.score(given, threshold=0.42, **DATA)[0]["scores"] == {"f1": 1}
    [run] = harness.score(given, name="ours", **DATA)
    assert run["scores"] == {"f1": pytest.approx(2 / 3)}
    assert f'"{MRI}": 0.45' in Path("home/runs", run["run"], "predictions.jsonl").read_text()


def test_check_takes_a_file_a_submission_or_a_run():
    runs = harness.score(RUN, **DATA)
    submission = harness.submit(runs, out="ours.zip")
    for checked in (harness.check(submission), harness.check("ours.zip", **DATA), harness.check(runs)):
        assert (checked.task, checked.images) == ("captions", 3) and "is a valid clef2026 submission" in repr(checked)
    assert [path.name for path in Path().glob("*.zip")] == ["ours.zip"]
    with pytest.raises(harness.InputError, match=r"run\.csv, line 2"):
        harness.check("run.csv", **DATA)


def test_submit_drops_thinking_unless_asked():
    thinking = RUN | {"a": "<unused94>thought\nA lung?<unused95>a mass"}
    assert sent(harness.submit(thinking, **DATA)) == sent(harness.submit(RUN, **DATA))
    assert b"A lung?" in sent(harness.submit(thinking, keep_thinking=True, **DATA))
    assert b"A lung?" in sent(harness.submit(harness.score(thinking, keep_thinking=True, **DATA)))


def test_a_stale_run_is_submitted_only_by_its_id():
    runs = harness.score("run.csv", name="ours", **DATA)
    write_table("run.csv", ["ID", "Caption"], (RUN | {"a": "a new caption"}).items())
    with pytest.raises(harness.InputError, match="stale"):
        harness.submit("ours")
    assert b"a mass" in sent(harness.submit(runs))


CXR_REPORT_METRIC = """\
,study_id,report,bleu_score,bertscore,semb_score,radgraph_combined,RadCliQ-v0,RadCliQ-v1
0,b,effusion,0.1,0.2,0.3,0.4,3.0,{}
1,a,a mass,0.1,0.2,0.3,0.5,2.0,1.0
2,c,a cyst,1.0,1.0,1.0,0.9,1.0,-0.5
"""


def test_imported_scores_rank_in_their_direction(cli):
    for name, worst in (("better", 1.0), ("worse", 4.0)):
        Path(f"{name}.csv").write_text(CXR_REPORT_METRIC.format(worst))
    flags = ["--data", "data", "--split", "test", "--json", "--per-image", "each.csv"]
    [run] = cli("score", "better.csv", "--scores", "better.csv", *flags).json
    assert run["scores"]["RadCliQ-v1"] == 0.5 and run["scores"]["radgraph_combined"] == pytest.approx(0.6)
    assert "imported_bertscore" in run["scores"] and "bertscore" not in run["scores"] and "rouge1" in run["scores"]
    assert list(pandas.read_csv("each.csv")["radgraph_combined"]) == [0.5, 0.4, 0.9]
    other = harness.score(RUN, name="other", **DATA)
    Path("data").rename("gone")
    assert harness.score(other, scores="worse.csv")[0]["scores"]["RadCliQ-v1"] == 1.5
    first, second = harness.leaderboard(sort="RadCliQ-v1")
    assert (first["run"], second["name"]) == (run["run"], "other") and first["interval"] and second["p"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,errors\na,1\nb,2\nc,3\n", "--lower-is-better"),
        ("id,green\na,1\nb,0\n", "no green for 1 image: c"),
        ("id,green\na,1\nb,0\nc,\n", "--allow-missing"),
        ("id,green\na,1\nb,0\nc,1\nb,1\n", "several rows"),
        ("id,green\na,1\nb,high\nc,1\n", "line 3"),
        ("id,green\nx,1\ny,0\nz,1\n", "--id-column"),
        ("id,prediction,green\na,one,1\nb,two,0\nc,three,1\n", "another system's"),
    ],
)
def test_doubtful_imported_scores_are_refused(table, message):
    Path("scores.csv").write_text(table)
    with pytest.raises(harness.InputError, match=message):
        harness.score("run.csv", scores="scores.csv", **DATA)


def test_a_named_column_is_imported_by_line_and_with_gaps():
    Path("scores.csv").write_text("reference,my errors\none,1\ntwo,\nthree,4\n")
    runs = harness.score("run.csv", **DATA)
    [run] = harness.score(runs, scores="scores.csv", lower_is_better="my errors", by_line=True, allow_missing=True)
    assert run["scores"]["my_errors"] == 2.5 and run["covered"]["my_errors"] == 2
