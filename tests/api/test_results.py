"""Results are the documented lists and dictionaries, and also show as tables in which text stays text."""

import copy
import json
import pickle

import miniature
import pytest
from IPython.core.formatters import DisplayFormatter

import harness

HOSTILE = "<script>alert(1)</script> [bold]x[/bold] $a$ \x1b[31m"
NAME = "<i>ours</i> [red]"


@pytest.fixture
def results(squares):
    ours = harness.evaluate(lambda images: [f"lung {HOSTILE}"] * len(images), name=NAME)
    baseline = harness.evaluate("constant")
    return {
        "evaluate": ours,
        "score": harness.score(dict.fromkeys(harness.dataset().dev.ids, "the brain"), name=f"{NAME}2"),
        "leaderboard": harness.leaderboard(),
        "compare": harness.compare(ours, baseline),
        "predictions": harness.predictions(ours, sort="rouge1"),
    }


def test_each_result_is_plain_data_that_shows_as_text(results):
    for job, result in results.items():
        plain = json.loads(json.dumps(result))
        assert result == plain == copy.deepcopy(result) == pickle.loads(pickle.dumps(result)), job
        shown = DisplayFormatter().format(result)[0]
        assert shown["text/plain"] == repr(result) and NAME in repr(result) and "\x1b" not in repr(result), job
        assert "rouge1" in shown["text/html"] and "&lt;i&gt;ours" in shown["text/html"], job
        assert not any(markup in shown["text/html"] for markup in ("<script", "<i>", "\x1b")), job
        assert "mathjax_ignore" in shown["text/html"] and "synthetic" in shown["text/html"], job
    assert "[bold]x[/bold]" in " ".join(repr(results["predictions"]).split())


def test_a_slice_shows_and_converts_only_its_rows(results):
    for job in ("evaluate", "score", "leaderboard", "predictions"):
        rows = results[job][-1:]
        assert type(rows) is type(results[job]) and "<" in rows._repr_html_(), job
        assert rows.to_pandas()["rouge1"].tolist() == [rows[0]["scores"]["rouge1"]], job
        assert repr(results[job][:0]) and results[job][:0]._repr_html_(), job
    assert results["compare"].to_pandas()["rouge1"]["p"] == results["compare"]["rouge1"]["p"]
    assert results["predictions"][2:5]._repr_html_().count("<img") == 3


def test_many_predictions_embed_few_images_and_each_row_gives_its_own(squares):
    run = harness.evaluate("frequent", split="train")
    rows = harness.predictions(run)
    page = rows._repr_html_()
    assert len(rows) == 48 and page.count("<img") == 12 and "first 12 of 48" in page
    assert miniature.NAMES[rows[0]["gold"][0]] in page
    assert rows[20]["image"].tobytes() == rows[20].image.tobytes() == harness.dataset().train.images[20].tobytes()


def test_a_list_of_several_runs_is_no_run(squares):
    with pytest.raises(harness.InputError, match=r"runs\[0\]"):
        harness.predictions(harness.evaluate("frequent", k=[1, 2]))


def test_a_run_is_found_by_the_options_that_were_typed_whatever_the_settings_add(small_systems):
    few, many = harness.evaluate("knn", k=[3, 5])
    assert "cnn_ffnn" in few["label"]
    assert harness.compare("knn(k=3)", "knn(k=5)") == harness.compare(few, many)
    with pytest.raises(harness.InputError, match="no run"):
        harness.predictions("knn(k=4)")
