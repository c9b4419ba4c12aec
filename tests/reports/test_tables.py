"""The brief table of the terminal, the table for a paper, and what a file of predictions holds."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from stored_runs import noisy, store

import harness

METRICS = ["bertscore", "rouge1", "bleu1", "bleurt", "meteor", "cider", "clipscore", "refclipscore", "medbertscore"]


def store_three():
    """`b` ties with `a` on rouge1 and beats it on bleu1, where `c` ties with `b`."""
    for seed, (name, means) in enumerate({"a": (0.5, 0.2), "b": (0.499, 0.4), "c": (0.3, 0.399)}.items()):
        store(name, {"rouge1": noisy(means[0], seed), "bleu1": noisy(means[1], seed)})


def cells(latex):
    return {
        row[1]: row[2:] for row in (line.removesuffix(r" \\").split(" & ") for line in latex.splitlines()) if row[1:]
    }


@pytest.mark.parametrize("width", [50, 80, 120, 200])
def test_the_default_is_one_table_that_fits_and_names_what_it_leaves_out(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for seed, name in enumerate(["tuples_dmm(alpha=0.2)", "dmmcs(alpha=0.1, tags=knn)"]):
        store(name, {metric: noisy(0.5 - seed / 10, seed) for metric in METRICS})
    brief, whole = cli("leaderboard").out, cli("leaderboard", "--all").out
    [heading] = [line.split() for line in brief.splitlines() if line.startswith("#")]
    assert max(map(len, brief.splitlines())) <= width and {"bertscore", "p"} <= set(heading)
    assert ("--all" in brief) == bool(set(METRICS) - set(heading)) == (width < 200)
    assert set(METRICS) <= set(whole.split())


def test_one_ordinary_row_needs_no_note(cli):
    store("only", {"rouge1": noisy(0.3)}, synthetic=True, variety={"distinct": 150, "copied": 3})
    brief = cli("leaderboard").out
    assert "(synthetic)" in brief and "\n·" not in brief
    assert "Synthetic data" in cli("leaderboard", "--all").out


def test_latex_marks_the_best_and_its_ties_in_each_column():
    store_three()
    table = cells(harness.latex(columns="rouge1,bleu1", digits=3))
    assert table["a"] == [r"\textbf{0.500}", "0.200"]
    assert table["b"] == [r"0.499$^\approx$", r"\textbf{0.400}"]
    assert table["c"] == ["0.300", r"0.399$^\approx$"]


def test_latex_explains_only_the_columns_that_it_shows():
    for split in ("dev", "test"):
        for name, mean in {"a": 0.5, "b": 0.3}.items():
            rate = np.where(np.arange(200) < 100, noisy(mean), np.nan), {"higher_is_better": False, "unconfirmed": True}
            store(name, {"rouge1": noisy(mean), "rate": rate}, split=split)
    board, legends = harness.leaderboard(split="test"), ["dev:", "p:", "lower is better", "In brackets", "unconfirmed"]
    assert all(legend in harness.latex(board) for legend in legends)
    assert not any(legend in harness.latex(board, columns=["rouge1"]) for legend in legends)


@pytest.mark.parametrize(("covered", "bold"), [(5, "b"), (29, "b"), (30, "a")])
def test_a_rate_on_a_handful_of_images_is_not_bold(covered, bold):
    for name, (mean, images) in {"a": (0.1, covered), "b": (0.3, 100), "c": (0.5, 100)}.items():
        rate = np.where(np.arange(200) < images, mean, np.nan)
        store(name, {"rouge1": noisy(mean), "rate": (rate, {"higher_is_better": False})})
    table = cells(harness.latex(columns="rate"))
    assert [name for name in "abc" if "textbf" in table[name][0]] == [bold]


def test_each_function_takes_what_another_returns(cli):
    store_three()
    board = harness.leaderboard()
    gap = harness.compare("a", "b")
    assert harness.compare(board[:2]) == harness.compare(board[:1], board[1]) == gap
    assert harness.predictions(board[2:]) == harness.predictions("c")
    assert [row["label"] for row in harness.leaderboard([board[:1], "c"])] == ["a", "c"]
    assert harness.latex(board) == harness.latex(["a", "b", "c"]) == cli("leaderboard", "--format", "latex").out
    assert "+0.0010" in harness.latex(gap)
    part = harness.latex([row for row in board if row["label"] != "a"])
    assert cells(part).keys() == {"system", "b", "c"} and "every pair of the 3 runs" in part
    assert (
        pickle.loads(pickle.dumps(board))
        == json.loads(json.dumps(board))
        == json.loads(cli("leaderboard", "--format", "json").out)
    )
    assert re.findall(r"^\d≈? +(\w)", repr(board[1:]), re.MULTILINE) == ["b", "c"] and "2≈" in board._repr_html_()
    with pytest.raises(harness.InputError, match="two systems"):
        harness.compare(board)


@pytest.mark.parametrize("suffix", ["csv", "json", "txt"])
@pytest.mark.parametrize(("task", "secret"), [("captions", "secret"), ("concepts", "C0040405")])
def test_a_file_of_predictions_holds_gold_only_when_asked(cli, suffix, task, secret):
    gold = [secret if task == "captions" else [secret]] * 3
    store("a", {"judge": ([0.1, 0.2, 0.3], {"details": [f"it says {secret}"] * 3})}, task=task, gold=gold)
    store("seer", {"judge": [1, 1, 1]}, task=task, gold=gold, values=gold, oracle=True)
    out = Path(f"out.{suffix}")
    assert "--with-gold" in cli("predictions", "seer", "--out", out, status=2).err and not out.exists()
    assert "--with-gold" in cli("predictions", "a", "--out", out).err
    assert "test_2" in out.read_text() and secret not in out.read_text()
    assert "holds gold labels" in cli("predictions", "a", "--out", out, "--with-gold").err and secret in out.read_text()


def test_no_other_file_holds_gold_unless_asked(cli):
    store("a", {"rouge1": [0.9, 0.1, 0.5]}, gold=["secret"] * 3, variety={"distinct": 3, "copied": 2})
    store("b", {"rouge1": [0.1, 0.9, 0.5]}, gold=["secret"] * 3)
    for suffix in ("txt", "md", "tex", "csv", "json", "html"):
        for command in [["leaderboard"], ["compare", "a", "b"]][: 1 if suffix == "html" else 2]:
            cli(*command, "--out", f"out.{suffix}")
            assert "secret" not in Path(f"out.{suffix}").read_text("utf-8")
    said = cli("compare", "a", "b", "--out", "out.txt", "--examples", 1).err
    assert "secret" in Path("out.txt").read_text("utf-8") and "holds gold labels" in said
    assert "holds training captions" in cli("predictions", "a", "--out", "out.csv").err


def test_no_output_replaces_a_file_that_a_run_reads(cli):
    inputs = {"gold.csv": "a mass", "a.csv": "a cyst", "b.csv": "a large mass"}
    for name, caption in inputs.items():
        Path(name).write_text(f"ID,Caption\nx,{caption}\ny,{caption} here\n")
    cli("score", "a.csv", "b.csv", "--gold", "gold.csv", "--metrics", "rouge1")
    before = {name: Path(name).read_bytes() for name in inputs}
    for name in inputs:
        for command in (["leaderboard"], ["predictions", "a"], ["compare", "a", "b"], ["paper", "methods"]):
            assert "would overwrite" in cli(*command, "--out", name, status=2).err
        with pytest.raises(harness.InputError, match="would overwrite"):
            harness.latex(out=name)
    assert {name: Path(name).read_bytes() for name in inputs} == before
