"""Scores where lower is better, the images that they cover, and what `compare` warns of."""

import csv
import io
import re

import numpy as np
import pytest
from stored_runs import noisy, store
from support import compiled

import harness
from harness.reports.text import number, span

LOWER = {"higher_is_better": False}


def flat(outcome):
    return " ".join(outcome.out.split())


def rate(mean, covered=200, seed=0):
    return np.append(noisy(mean, seed, covered), [np.nan] * (200 - covered)), LOWER


@pytest.fixture
def rates():
    store("careful", {"wrong_side": rate(0.2, 100), "rouge1": noisy(0.3)})
    store("careless", {"wrong_side": rate(0.4, 150, seed=1), "rouge1": noisy(0.5)})
    store("constant", {"wrong_side": rate(0.3, seed=2), "rouge1": noisy(0.1)})


def test_the_lowest_rate_ranks_first(cli, rates):
    found = [(row["label"], row["rank"], row["beats_constant"]) for row in harness.leaderboard()]
    assert found == [("careful", 1, True), ("constant", 2, None), ("careless", 3, False)]
    first, *others = harness.leaderboard()
    assert all(row["p"] < 0.01 for row in others)
    assert (first["lower_is_better"], first["coverage"]) == (["wrong_side"], {"wrong_side": 0.5, "rouge1": 1})
    assert "Ranked by wrong_side, where lower is better" in flat(cli("leaderboard", "--columns", "rouge1"))


def test_every_format_shows_the_direction_and_the_coverage(cli, rates, tmp_path):
    def shown(form):
        return flat(cli("leaderboard", "--format", form))

    assert all(text in shown("table") for text in ["wrong_side↓", "0.2000 (50%)", "0.3000 (100%)", "lower is better"])
    markdown = shown("markdown")
    assert re.findall(r"\*\*(.*?)\*\*", markdown) == ["0.2000 (50%)", "0.5000"]
    assert all(text in markdown for text in ["| Wrong side↓ |", "| ROUGE-1 |", "test of Wrong side against"])
    text, _ = compiled(cli("leaderboard", "--format", "latex").out, tmp_path)
    assert all(part in text for part in ["Wrong side↓", "ROUGE-1", "(75%)"]) and "rouge1" not in text
    row = next(csv.DictReader(io.StringIO(cli("leaderboard", "--format", "csv").out)))
    assert (row["label"], row["lower_is_better"], row["wrong_side_coverage"]) == ("careful", "wrong_side", "0.5")
    page = shown("html")
    assert re.search(r"data-rising[^>]*>\s*<button[^>]*>wrong_side↓", page) and "0.4000 (75%)" in page
    assert re.findall(r'class="(better|worse)">(.)', page)[:2] == [("better", "-")] * 2
    assert "lower is better covers 50% of the images" in flat(cli("show", "careful"))


def test_a_coverage_that_all_rows_share_is_one_note(cli):
    for label in "ab":
        store(label, {"f1_secondary": rate(0.5, 150)[0]})
    table = flat(cli("leaderboard"))
    assert "f1_secondary covers 75% of the images" in table and "(75%)" not in table


def test_the_lower_score_wins_a_comparison_and_is_the_best_image(cli):
    store("a", {"distance": ([0.1, 0.0, 0.2, 0.9] * 10, LOWER)})
    store("b", {"distance": ([0.8] * 40, LOWER)})
    found = harness.compare("a", "b")["distance"]
    assert (found["difference"], found["wins"], found["losses"]) == (pytest.approx(-0.5), 30, 10)
    summary, gains, losses = cli("compare", "a", "b", "--examples", "1").out.split("Where ")
    assert "A is better than B" in summary and "test_1 " in gains and "test_3 " in losses
    assert "B is better than A" in cli("compare", "b", "a").out
    shown = cli("show", "a", "--json", "--examples", "1").json
    assert (shown["best"][0]["id"], shown["worst"][0]["scores"]["distance"]) == ("test_1", 0.9)
    assert harness.predictions("a", sort="distance")[0]["id"] == "test_3"
    assert "test_3<" in cli("leaderboard", "--format", "html", "--gallery", "1", "--gallery-order", "worst").out


def test_nothing_is_printed_as_minus_zero(cli):
    assert [number(-1e-9), number(-1e-9, signed=True), number(1e-9, signed=True)] == ["0.0000"] * 3
    assert (span((-1e-9, 0.5)), number(-1e-4)) == ("0.0000–0.5000", "-0.0001")
    store("a", {"rouge1": noisy(-1e-8) / 1e4})
    store("b", {"rouge1": noisy(-2e-8, seed=1) / 1e4})
    for command in (["leaderboard"], ["leaderboard", "--format", "html"], ["compare", "b", "a"], ["show", "a"]):
        assert not re.search(r"-0\.0+\b", cli(*command).out)


def test_compare_says_when_the_winner_makes_more_errors(cli):
    for label, mean in (("fluent", 0.5), ("plain", 0.3)):
        scores = {"rouge1": noisy(mean), "wrong_side": rate(mean, 100), "wrong_region": rate(1 - mean)}
        store(
            label, scores | {name: rate(0.2) for name in ("wrong_modality", "wrong_negation", "unsupported_findings")}
        )
    line = "fluent wins on rouge1, but is worse (p ≤ 0.05) on wrong_side (by 0.2, over the 100 images covered in both)."
    assert line in flat(cli("compare", "fluent", "plain")) and line in flat(cli("compare", "plain", "fluent"))
    assert line in " ".join(cli("compare", "fluent", "plain", "--json").err.split())


@pytest.mark.parametrize(
    ("changed", "fields", "expected"),
    [
        (14, {"alpha": 0.2}, "only 14 of 200 captions, so this comparison can show little. Try a larger --alpha"),
        (0, {"options": {"reward": 1}}, "no caption, so this comparison can show little. Try a larger --reward"),
        (14, {"alpha": 0.5, "stats": {"changed": 0.6}}, "can show little. ·"),
        (120, {"alpha": 0.5}, None),
    ],
)
def test_compare_says_when_few_captions_differ(cli, changed, fields, expected):
    store("plain", {"rouge1": noisy(0.3)}, values=["a scan"] * 200)
    store("guided", {"rouge1": noisy(0.3)}, values=["a mass"] * changed + ["a scan"] * (200 - changed), **fields)
    said = flat(cli("compare", "guided", "plain"))
    assert expected in said if expected else "show little" not in said


def test_a_comparison_is_written_in_every_format(cli, rates, tmp_path):
    for suffix in ("txt", "json", "csv", "md", "tex"):
        assert not cli("compare", "careful", "careless", "--out", f"pair.{suffix}").out
    written = {path.suffix: path.read_text("utf-8") for path in tmp_path.glob("pair.*")}
    assert written[".json"] == cli("compare", "careful", "careless", "--json").out
    assert all("(50%)" in written[suffix] for suffix in (".txt", ".md")) and "| Wrong side↓ |" in written[".md"]
    row = next(csv.DictReader(io.StringIO(written[".csv"])))
    assert (row["metric"], row["a_coverage"], row["b_system"], row["p"]) == ("wrong_side", "0.5", "careless", "0.0001")
    text, log = compiled(written[".tex"], tmp_path)
    assert "A is careful, and B is careless" in text and "ROUGE-1" in text and "Overfull" not in log
    assert "no html form" in cli("compare", "careful", "careless", "--out", "pair.html", status=2).err
