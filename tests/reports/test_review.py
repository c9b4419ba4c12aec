"""`harness review`: the blind page, and the ratings that it saves."""

import json
import re
from pathlib import Path

import pytest
from clinical_runs import SCRIPT, score_both
from scipy.stats import binomtest

COMMENT = "</textarea><script>alert(1)</script> [red]x \x1b[2J"


@pytest.fixture
def runs(cli):
    rows = score_both(cli)
    cli("review", "careful", "careless", "--images", 10)
    return rows


def careful_sides(file="review.html"):
    captions = re.findall(r'<p class="caption">(.*?)</p>', Path(file).read_text("utf-8"))
    return ["1" if text.startswith("Computed") else "2" for text in captions[::2]]


def saved(rater, choices, file="review.html"):
    review = re.search(r'data-review="(\w+)"', Path(file).read_text("utf-8"))[1]
    ratings = [{"item": at, "choice": each, "errors": [[], []], "comment": ""} for at, each in enumerate(choices, 1)]
    Path(f"{rater}.json").write_text(json.dumps({"review": review, "rater": rater, "ratings": ratings}))
    return f"{rater}.json"


def test_the_page_has_no_clue_and_a_balanced_order(cli, runs):
    page = Path("review.html").read_text("utf-8")
    clues = ["careful", "careless", "swapped", "test_", "cm mass in the left", *(row["run"][:6] for row in runs)]
    assert [clue for clue in clues if clue in re.sub(r"base64,[^\"]*", "", page)] == []
    assert sorted(careful_sides()) == ["1"] * 5 + ["2"] * 5
    forms = re.findall(r"<form.*?</form>", page, re.S)
    assert len({re.sub(r'base64,[^"]*|<p class="caption">.*?</p>', "", form) for form in forms}) == 1
    cli("review", "careful", "careless", "--images", 10, "--out", "again.html")
    assert Path("again.html").read_text("utf-8") == page


def test_a_clinician_rates_by_keys_closes_the_tab_and_saves(cli, runs, open_file):
    file, sides = Path("review.html").resolve(), careful_sides()
    page = open_file(file, viewport={"width": 360, "height": 740})
    assert SCRIPT[:29] in page.text_content("main") and page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("textarea:visible").fill(COMMENT)
    page.keyboard.press("Escape")
    for side in sides[:6]:
        for key in ("d" if side == "1" else "e", side, "ArrowRight"):
            page.keyboard.press(key)
    page.close()

    page = open_file(file, beside=page)
    assert page.inner_text("#place") == "Image 7 of 10, 6 rated"
    assert page.locator("textarea").first.input_value() == COMMENT
    for key in ("0", "ArrowRight") * 4:
        page.keyboard.press(key)
    page.click("#save")
    assert "name" in page.inner_text("#message")
    page.fill("#rater", "<b>rater 1</b>")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("ratings.json")

    verdict = cli("review", "--ratings", "ratings.json", "--json").json
    assert (verdict["win_rate"], verdict["ties"], verdict["raters"]) == (0.8, 4, {"<b>rater 1</b>": 10})
    assert [run["errors"]["side"]["share"] for run in verdict["runs"]] == [0, 0.6]
    assert [each["comment"] for each in verdict["comments"]] == [COMMENT]
    printed = cli("review", "--ratings", "ratings.json").out
    assert "\x1b" not in printed and "[red]x" in printed


def test_several_raters_give_a_win_rate_and_their_agreement(cli, runs):
    from sklearn.metrics import cohen_kappa_score

    right = careful_sides()
    wrong = [{"1": "2", "2": "1"}[side] for side in right]
    # Each prefers the careless run twice, so that the two kappas agree.
    files = saved("one", wrong[:2] + right[2:]), saved("two", right[:1] + wrong[1:3] + right[3:])
    verdict = cli("review", "--ratings", *files, "--json").json
    assert verdict["win_rate"] == 0.8 and verdict["agreement"]["same_choice"] == 0.8
    assert verdict["interval"] == pytest.approx(binomtest(8, 10).proportion_ci(method="wilson"))
    assert verdict["agreement"]["kappa"] == pytest.approx(cohen_kappa_score([0, 0] + [1] * 8, [1, 0, 0] + [1] * 7))
    assert "cannot tell" in cli("review", "--ratings", *files).out
    assert "prefer careless" in cli("review", "careful", "careless", "--ratings", saved("three", wrong)).out
    audited = cli("audit", "--ratings", *files, "--metrics", "facts", "--json").json
    assert audited["metrics"]["facts"]["agreement"]["value"] == 0.8


def test_files_that_do_not_belong_are_refused(cli, runs, monkeypatch):
    def refusal(*files):
        return cli("review", "--ratings", *files, status=2).err

    first = saved("one", ["1"])
    assert "1 of the 10 images" in cli("review", "--ratings", first).err
    cli("review", "careful", "careless", "--seed", 1, "--out", "other.html")
    assert "another review" in refusal(first, saved("two", ["1"], "other.html"))
    assert "only the later one" in refusal(first, first)
    assert "item 11" in refusal(saved("three", ["1"] * 11))
    assert "ratings.0.choice" in refusal(saved("four", ["left"]))
    assert "no preference" in refusal(saved("five", [None]))
    assert "would overwrite" in refusal(first, "--out", first)
    Path("cut.json").write_text(Path(first).read_text()[:40])
    assert "cut.json, line 1" in refusal("cut.json")
    monkeypatch.setenv("HARNESS_HOME", "elsewhere")
    assert "another review" in refusal(first)


def test_without_images_the_page_shows_the_reference(cli):
    score_both(cli)
    Path("data").rename("gone")
    assert "holds gold" in cli("review", "careful", "careless", "--images", 3).err
    assert Path("review.html").read_text("utf-8").count('class="reference"') == 3
