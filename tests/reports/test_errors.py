"""`harness errors`."""

import json
import re
from pathlib import Path

import pytest
from clinical_runs import CARELESS, GOLD, score_both

import harness


def test_the_scorecard_has_the_metrics_values_and_the_counts_behind_them(cli):
    score_both(cli)
    [run] = cli("errors", "careless", "--json").json["runs"]
    expected = harness.score_texts(CARELESS, GOLD, list(run["scores"]))
    assert {name: value for name, value in run["scores"].items() if value is not None} == pytest.approx(expected)
    assert run["scores"]["wrong_side"] == 1 and run["coverage"]["wrong_side"] == 0.5
    assert run["modalities"] == {"ct": {"ct": 12, "mri": 12}}
    assert run["more_often"] == [{"finding": "hematoma", "captions": 12, "references": 0}]
    assert {"sentence": "MRI shows a hematoma.", "captions": 12, "references": 0} in run["repeated"]
    worst = run["mistakes"]["wrong_side"]["worst"][0]
    marked = [worst[side][slice(*worst["verdicts"][0][side]["span"])] for side in ("candidate", "reference")]
    assert marked == ["right", "left"]


def test_two_runs_get_paired_tests(cli):
    score_both(cli)
    tests = cli("errors", "careful", "careless", "--json").json["tests"]
    assert tests["wrong_side"]["difference"] == -1 and tests["wrong_side"]["images"] == 12
    assert tests["wrong_side"]["p"] < 0.01 and tests["facts"]["difference"] > 0
    assert "two different runs" in cli("errors", "careful", "careful", status=2).err


def test_captions_and_names_stay_text_in_the_terminal_and_the_page(cli, open_file):
    name = "<img src=x onerror=alert(1)>"
    score_both(cli, ["careful", name])
    screen = cli("errors", name).out
    assert "\x1b" not in screen and "[bold]x[/bold]" in screen and "«right»" in screen
    cli("errors", name, "careful", "--examples", 6, "--out", "errors.html")
    page = open_file(Path("errors.html").resolve(), viewport={"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert name in page.inner_text("h1") and "synthetic" in page.inner_text("body > header")
    assert "<script>alert(1)</script>" in page.inner_text("main") and page.locator("script").count() == 0
    assert {"left", "right"} <= set(page.locator("mark").all_inner_texts())
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("file", ["errors.html", "errors.json", "errors.txt"])
def test_a_file_quotes_no_text_and_holds_no_image_unless_asked(cli, file):
    score_both(cli)
    for flags, quotes in [([], False), (["--examples", 0], False), (["--with-gold"], True), (["--examples", 2], True)]:
        told = cli("errors", "careless", "--out", file, *flags).err
        content, has_images = Path(file).read_text("utf-8"), flags == ["--examples", 2] and file.endswith("html")
        assert ["cm mass" in content, "MRI shows" in content, "gold labels" in told] == [quotes] * 3
        assert ["base64" in content, bool(re.search(r"holds \d+ images", told))] == [has_images] * 2
        assert "hematoma" in content
    assert "would overwrite" in cli("errors", "careless", "--out", "1.csv", "--format", "json", status=2).err


def test_the_python_function_gives_the_commands_report_and_shows_as_tables(cli):
    careful, careless = score_both(cli)
    report = harness.error_report([careless], careful)
    assert json.loads(json.dumps(report)) == cli("errors", "careless", "careful", "--json").json
    assert "wrong_side↓" in repr(report) and "<table" in report._repr_html_() and "<script" not in report._repr_html_()
    assert report.to_pandas()["wrong_side"].tolist() == [1, 0]
    assert "says MRI; the gold says CT" in report.to_html()
    with pytest.raises(harness.InputError, match="only the options of facts"):
        harness.error_report(careful, set={"rouge1.stem": True})


def test_blips_habits_are_on_the_first_screen(cli, shared):
    data = shared / "data/clef2024-valid"
    cli("score", data / "runs/blip.csv", "--data", data, "--split", "valid", "--metrics", "rouge1")
    screen = " ".join(cli("errors", "blip").out.splitlines()[:24])
    assert '"hematoma" in 3,1' in screen and "one sentence in 2,174" in screen
