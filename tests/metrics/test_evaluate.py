import math
import re

import pytest
from metric_support import score, score_split, settings, write_dataset

import harness

SCRIPT = """
import datasets
import evaluate

class Lengths(evaluate.Metric):
    def _info(self):
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": datasets.Sequence(text)})
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references, scale=1):
        print("chatter")
        ours, theirs = [len(text) for text in predictions], [len(texts[0]) for texts in references]
        return {"each": [scale * n for n in ours], "ratio": sum(theirs) / sum(ours), "mean": sum(ours) / len(ours)}
"""


@pytest.fixture
def metric(tmp_path, monkeypatch):
    import evaluate

    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path / "hf")
    (tmp_path / "lengths.py").write_text(SCRIPT)
    return "hf:lengths.py"


def run(cli, metric, status=0, **options):
    dataset = write_dataset(["A 7.", "abcd", ""], ["ab", "abcdef", "abcd"])
    return score(cli, dataset, "--metrics", metric, *settings(metric, **options), status=status)


def test_a_list_gives_the_per_image_scores(cli, metric):
    assert run(cli, metric, key="each")[metric] == [8, 4, 0]
    assert run(cli, metric, key="each", raw=True, arguments='{"scale": 2}').totals == {metric: 16 / 3}


def test_a_corpus_score_stays_the_total(cli, metric):
    scored = run(cli, metric, key="ratio")
    assert scored.totals == {metric: 1}
    assert scored[metric] == pytest.approx([0.25, 1.5, math.nan], nan_ok=True)
    assert "undefined for 1 of the images" in scored.err


def test_several_references_reach_a_metric_that_takes_lists_and_no_other(metric, tmp_path):
    def each(script, references):
        (tmp_path / "lengths.py").write_text(script)
        return score_split(["a", "b"], references, metric, **{metric: {"key": "each"}})[metric].per_image

    counting = SCRIPT.replace("scale * n for n in ours", "len(''.join(texts)) for texts in references")
    assert each(counting, [["a", "b 7"], ["c."]]) == [9, 1]
    with pytest.raises(harness.Unavailable, match="takes one reference"):
        each(counting.replace("datasets.Sequence(text)", "text"), [["a", "b"], ["c"]])
    with pytest.raises(harness.InputError, match="from 1 to 2 references"):
        each(counting.replace('print("chatter")', "list(zip(*references, strict=True))"), [["a", "b"], ["c"]])


def test_an_edit_to_the_script_scores_again(cli, metric, tmp_path):
    flags = [*write_dataset(["abcd"], ["ab"]), "--metrics", metric, *settings(metric, key="mean")]
    assert score(cli, flags).totals == {metric: 4}
    (tmp_path / "lengths.py").write_text(SCRIPT.replace("sum(ours) / len(ours)", "10 * sum(ours) / len(ours)"))
    assert score(cli, flags).totals == {metric: 40}


def test_mistakes_are_named(cli, metric, tmp_path):
    assert "gives each, ratio, mean. Choose one with --set hf:lengths.py.key=NAME" in run(cli, metric, status=2).err
    assert "arguments" in run(cli, metric, status=2, key="each", arguments="{scale").err
    assert "unexpected keyword" in run(cli, metric, status=2, key="each", arguments='{"size": 1}').err
    assert "could not load" in run(cli, f"hf:{tmp_path}/absent.py", status=2).err


def test_a_script_from_the_hub_is_in_the_signature(cli, metric, tmp_path, monkeypatch):
    import evaluate

    load = evaluate.load
    monkeypatch.setattr(evaluate, "load", lambda name, *rest, **keywords: load("lengths.py", *rest, **keywords))
    flags = [*write_dataset(["abcd"], ["ab"]), "--metrics", "hf:lengths", *settings("hf:lengths", key="mean")]
    assert score(cli, flags).totals == {"hf:lengths": 4}
    (tmp_path / "lengths.py").write_text(SCRIPT.replace("sum(ours) / len(ours)", "10 * sum(ours) / len(ours)"))
    assert score(cli, flags).totals == {"hf:lengths": 40}
    [file] = tmp_path.glob("home/runs/*/scores.json")
    assert len(set(re.findall(r"script_digest:(\w+)", file.read_text()))) == 2


def test_a_revision_runs_the_script_of_that_commit(cli, metric, tmp_path, monkeypatch):
    folders = {("evaluate-metric/lengths", "v1"): str(tmp_path)}
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda space, revision, **_: folders[space, revision])
    assert run(cli, "hf:lengths@v1", key="mean", raw=True).totals == {"hf:lengths@v1": 8 / 3}
    assert "could not load lengths@v2" in run(cli, "hf:lengths@v2", status=2).err
