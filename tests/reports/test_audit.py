"""`harness audit`."""

import csv
from functools import partial
from pathlib import Path

import pytest
from clinical_runs import CAREFUL, GOLD, score_both
from scipy.stats import binomtest, kendalltau

import harness

PLUGIN = """
import harness


class Length(harness.Metric):
    name = "length"
    higher_is_better = False

    def score(self, candidates, references):
        return [len(text) for text in candidates]


class Blind(harness.Metric):
    name = "blind"

    def score(self, candidates, references):
        return [1] * len(candidates)
"""


@pytest.fixture
def audit(cli):
    Path("own.py").write_text(PLUGIN)
    return lambda *flags, **more: cli(
        "audit", "--plugin", "own.py", "--metrics", "facts,rouge1,length,blind", *flags, **more
    )


def table(rows):
    with Path("ratings.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return "ratings.csv"


def test_each_metric_is_tried_on_edits_and_controls(cli, audit):
    score_both(cli)
    found = audit("--data", "data", "--split", "test", "--json").json["metrics"]
    shares = {name: each["edits"]["side"]["share"] for name, each in found.items()}
    assert (shares["facts"], shares["rouge1"], shares["blind"]) == (1, 0, 0)
    assert found["blind"]["edits"]["side"]["ties"] == found["facts"]["edits"]["size"]["count"] == len(GOLD)
    assert found["facts"]["edits"]["side"]["interval"] == pytest.approx(
        binomtest(24, 24).proportion_ci(method="wilson")
    )
    controls = found["rouge1"]["controls"]
    assert controls["reference"] == 1 and all(0 < controls[name] < 1 for name in ("constant", "shuffled", "padded"))
    assert found["length"]["controls"]["padded"] > 4 * found["length"]["controls"]["reference"]
    printed = " ".join(audit("--gold", "data/test_captions.csv", "--trials", 5).out.split())
    assert "flatter facts" in printed and "side 5," in printed and "length↓" in printed


def test_preferences_honour_lower_is_better_and_count_an_image_once(audit):
    rows = [(gold, right, gold.replace("left", "right"), "A") for gold, right in zip(GOLD, CAREFUL, strict=True)]
    rows = [("Reference", "A", "B", "Preferred"), *rows, *rows, (GOLD[0], "x", "y", "tie")]
    found = {
        name: each["agreement"] for name, each in audit("--ratings", table(rows), "--json").json["metrics"].items()
    }
    assert {name: each["value"] for name, each in found.items()} == {"facts": 1, "rouge1": 0, "length": 1, "blind": 0.5}
    assert (found["facts"]["images"], found["facts"]["ratings"]) == (24, 48)


def test_grades_give_kendalls_tau(audit):
    rows = [(gold, " ".join(gold.split()[: 2 + at % 7]), at % 7 + at % 3) for at, gold in enumerate(GOLD)]
    found = audit("--ratings", table([("reference", "candidate", "rating"), *rows]), "--json").json["metrics"]
    rouge = [harness.score_texts([text], [gold], "rouge1")["rouge1"] for gold, text, _ in rows]
    agreement = found["rouge1"]["agreement"]
    assert agreement["value"] == pytest.approx(kendalltau(rouge, [row[2] for row in rows]).statistic)
    assert agreement["interval"][0] < agreement["value"] < agreement["interval"][1]
    assert found["length"]["agreement"]["value"] < 0 and found["blind"]["agreement"]["value"] is None
    assert "Kendall" in audit("--ratings", "ratings.csv").out


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([("gold", "text", "stars"), ("a", "b", 1)], "reference,candidate,rating"),
        ([("reference", "candidate", "rating"), ("a", "b", 1), ("a", "b", "good")], "line 3: rating is 'good'"),
        ([("reference", "candidate", "rating"), ("a", "b", "inf")], "line 2"),
        ([("reference", "a", "b", "preferred"), ("a", "b", "c", "left")], "Give a, b or tie"),
        ([("reference", "a", "b", "preferred"), ("", "b", "c", "a")], "line 2"),
    ],
)
def test_a_bad_table_is_refused(audit, rows, said):
    assert said in audit("--ratings", table(rows), status=2).err


def test_a_title_above_the_ratings_changes_nothing_and_odd_rows_are_named(audit):
    rows = [(gold, " ".join(gold.split()[: 2 + at % 7]), at % 5) for at, gold in enumerate(GOLD)]
    rows = [("Reference", "Candidate", "Rating"), *rows]
    audit = partial(audit, "--metrics", "rouge1")
    clean = audit("--ratings", table(rows), "--json")
    titled = [("Exported", "2026-01-05"), (), *rows, ("Total", "", 13), ("Mean rating:", 24, 2.5)]
    assert audit("--ratings", table(titled), "--json").json["metrics"] == clean.json["metrics"]
    assert "may be a total" in audit("--ratings", table([*rows, ("Gesamt", "", 13)]), status=2).err
    said = audit("--ratings", table([*rows[:4], (GOLD[1], "", 0), (GOLD[0], "Me\u0301nie\u0300re", 1)])).err
    assert "line 6: accents" in said and "line 5: a caption is empty" in said and "count as" not in clean.err
