"""`leaderboard --by` and `compare --by`, on synthetic reports."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from simulated_boards import alarms_across_subgroups
from support import compiled

import harness
from harness.boards.statistics.comparing import compare
from harness.boards.statistics.entries import Entry
from harness.boards.statistics.within import compare_within, rank_within

NORMAL, ABNORMAL = "Chest X-ray. The lungs are clear.", "CT shows a large left pleural effusion."
STUDIES = [
    {"id": f"s{index}", "report": ABNORMAL if index % 3 == 0 else NORMAL, "Sex": ["F", "M", "F", "<b>", ""][index % 5]}
    for index in range(60)
]


def write(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def score(studies, name="gold.csv"):
    """`always` writes a normal report. `reader` finds the effusions, and is a little clumsy elsewhere."""
    write(name, studies)
    write("always.csv", [{"id": each["id"], "caption": NORMAL} for each in studies])
    said = {NORMAL: "Chest X-ray. The lungs are fine.", ABNORMAL: "CT shows a left effusion."}
    write("reader.csv", [{"id": each["id"], "caption": said[each["report"]]} for each in studies])
    return harness.score(["always.csv", "reader.csv"], gold=name, metrics="rouge1")


@pytest.mark.parametrize(
    ("by", "counts"),
    [
        ("sex", {"<b>": 12, "F": 24, "M": 12, "unknown": 12}),
        ("normal", {"abnormal": 20, "normal": 40}),
        ("modality", {"CT": 20, "X-ray": 40}),
    ],
)
def test_subgroups_have_their_counts_and_add_up_to_the_whole(by, counts):
    score(STUDIES)
    for row in harness.leaderboard(by=by):
        assert {name: each["images"] for name, each in row["subgroups"].items()} == counts
        total = sum(each["images"] * each["scores"]["rouge1"] for each in row["subgroups"].values())
        assert total / 60 == pytest.approx(row["scores"]["rouge1"])
    gaps = harness.compare("always", "reader", by=by)["rouge1"]["subgroups"]
    assert {name: each["images"] for name, each in gaps.items()} == counts


def test_a_subgroup_scores_as_its_own_gold_file_does():
    score(STUDIES)
    within = {row["label"]: row["subgroups"]["F"] for row in harness.leaderboard(by="Sex")}
    score([each for each in STUDIES if each["Sex"] == "F"], "women.csv")
    for row in harness.leaderboard(data="women.csv"):
        ours = within[row["label"]]
        assert [ours["scores"]["rouge1"], *ours["interval"]] == pytest.approx(
            [row["scores"]["rouge1"], *row["interval"]]
        )
        assert (ours["rank"], ours["p"]) == (row["rank"], row["p"] and pytest.approx(min(1, 4 * row["p"])))


def test_every_format_shows_that_the_winner_changes(cli, tmp_path):
    score(STUDIES)
    ranks = {
        row["label"]: [each["rank"] for each in row["subgroups"].values()] for row in harness.leaderboard(by="normal")
    }
    assert ranks == {"reader": [1, 2], "always": [2, 1]}
    table = " ".join(cli("leaderboard", "--by", "normal").out.split())
    assert "abnormal (20) normal (40)" in table and "corrected for the 2 subgroups" in table
    assert "rouge1 by normal" in cli("compare", "always", "reader", "--by", "normal").out
    for command in (["leaderboard"], ["compare", "always", "reader"]):
        lines = csv.DictReader(io.StringIO(cli(*command, "--by", "normal", "--format", "csv").out))
        assert {(line["subgroup"], line["images"]) for line in lines} == {
            ("", "60"),
            ("abnormal", "20"),
            ("normal", "40"),
        }
    text, _ = compiled(harness.latex(harness.leaderboard(by="sex")), tmp_path)
    assert "F (24)" in text
    assert "60 studies" in cli("paper", "methods").out and "images" not in cli("paper", "methods").out


def test_what_cannot_divide_the_data_is_refused_with_the_choices(cli):
    score([each | {"note": f"visit {each['id']}"} for each in STUDIES])
    assert "Did you mean Sex?" in cli("leaderboard", "--by", "Sexx", status=2).err
    assert "60 subgroups" in cli("compare", "always", "reader", "--by", "note", status=2).err
    Path("gold.csv").unlink()
    assert "has moved" in cli("leaderboard", "--by", "Sex", status=2).err
    assert harness.leaderboard(by="normal")[0]["subgroups"]["normal"]["images"] == 40


def test_a_corpus_score_is_pooled_again_and_p_follows_holm():
    random = np.random.default_rng(0)
    words = random.integers(5, 40, 90)
    counts = [np.column_stack([random.binomial(words, share), words]) for share in (0.55, 0.5)]
    groups = {"first": range(30), "second": range(30, 90)}
    entries = [Entry([harness.Scores.pooled("ratio", each)]) for each in counts]
    alone = {
        name: compare(*(Entry([harness.Scores.pooled("ratio", each[images])]) for each in counts))
        for name, images in groups.items()
    }
    found, (low, high) = compare_within(groups, *entries), sorted(alone, key=lambda name: alone[name].p)
    assert [found[name].difference for name in groups] == pytest.approx([alone[name].difference for name in groups])
    assert (found[low].p, found[high].p) == pytest.approx((2 * alone[low].p, max(alone[high].p, 2 * alone[low].p)))
    matched, total = counts[0][:30].sum(axis=0)
    assert rank_within(groups, entries)["first"][0].value == pytest.approx(matched / total)


@pytest.mark.parametrize("systems", [2, 3])
def test_equal_systems_are_seldom_told_apart_in_any_subgroup(systems):
    """Uncorrected, six subgroups would raise an alarm on a quarter of the boards. The benchmark has more trials."""
    assert alarms_across_subgroups("means", systems, 6, 60) <= 0.1
