"""The HTML page, in headless Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from stored_runs import AWKWARD, noisy, store, write_dataset, write_rows

from harness.data.dataset import Dataset
from harness.disk.writing import json_lines, parse_json_lines
from harness.store.variety import Variety
from harness.store.workspace import Workspace

CT, MRI = "C0040405", "C0024485"


@pytest.fixture
def open_page(open_file, cli, tmp_path):
    def open_page(*flags, **settings):
        cli("leaderboard", "--format", "html", "--out", tmp_path / "board.html", *flags)
        return open_file(tmp_path / "board.html", **settings)

    return open_page


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()]


def test_sorting_and_filtering(open_page):
    store("first", {"rouge1": noisy(0.3), "cider": noisy(9)})
    store("second", {"rouge1": noisy(0.2)})
    store("third", {"rouge1": noisy(0.1), "cider": noisy(10)})
    store("seer", {"rouge1": noisy(0.9), "cider": noisy(11)}, oracle=True)
    page, names = open_page(), ".ranking tbody .name"
    assert texts(page, names) == ["first", "second", "third", "seer [oracle]"]
    assert texts(page, ".ranking .best")[0].startswith("0.3000 0.29")
    for heading, order in [
        ("cider", "third first second"),
        ("cider", "first third second"),
        ("#", "first second third"),
    ]:
        page.get_by_role("button", name=heading).click()
        assert texts(page, names) == [*order.split(), "seer [oracle]"]
    page.get_by_label("Filter systems").fill("SE")
    assert texts(page, names) == ["second", "seer [oracle]"]


def test_curves_and_the_grid_of_the_top_ten(open_page):
    for index in range(6):
        for system, mean in (("dmmcs", 0.5 - index / 20), ("tuples_dmm", 0.499 - index / 20)):
            store(system, {"rouge1": noisy(mean, len(system)), "bleu1": noisy(0.1)}, alpha=index / 10)
    page = open_page()
    assert texts(page, "figcaption") == ["rouge1", "bleu1"]
    assert texts(page, ".legend li") == ["● dmmcs", "■ tuples_dmm"]
    assert page.locator("figure svg").first.locator("path[style*='stroke: #2f81d6'][clip-path]").count() == 1
    assert [page.locator(f".grid .{kind}").count() for kind in ("better", "worse", "level")] == [40, 40, 10]
    assert texts(page, ".grid tbody tr:first-child .better")[0].startswith("+0.0500")


def test_the_gallery_keeps_text(open_page, tmp_path):
    data = write_dataset(tmp_path / "data", AWKWARD, [[CT]] * 5)
    for index, name in enumerate(AWKWARD):
        store(name, {"rouge1": [0.9 - index / 10] * 5}, values=[name] * 5, gold=AWKWARD, dataset_path=str(data))
    page = open_page("--gallery", 5, "--with-gold")
    assert texts(page, ".ranking tbody .name") == texts(page, ".gold dd") == AWKWARD
    assert texts(page, "article:first-child .said dt + dd") == AWKWARD
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [400] * 5
    assert page.locator("script").count() == 1


@pytest.mark.parametrize(("task", "secret"), [("captions", "secret"), ("concepts", CT)])
def test_the_page_holds_gold_and_images_only_when_asked_and_then_says_so(cli, tmp_path, task, secret):
    gold = [secret if task == "captions" else [secret]] * 4
    shared = {"task": task, "gold": gold, "dataset_path": str(write_dataset(tmp_path / "data", "abcd", [[CT]] * 4))}
    store("seer", {"score": [0.9] * 4}, values=gold, oracle=True, **shared)
    store("honest", {"score": [0.123] + [0.5] * 3}, **shared)
    for flags, has_gold, has_images in [
        ([], False, False),
        (["--no-gold"], False, False),
        (["--gallery", 4], False, True),
        (["--with-gold"], True, False),
        (["--with-gold", "--gallery", 4], True, True),
        (["--with-gold", "--gallery", 0], False, False),
    ]:
        made = cli("leaderboard", "--format", "html", *flags)
        assert [secret in made.out, ">0.123<" in made.out, "base64" in made.out] == [has_gold, has_gold, has_images]
        for told in (made.out, made.err):
            assert [bool(re.search("holds .*gold labels", told)), "holds 4 images" in told] == [has_gold, has_images]


def test_a_neighbours_captions_are_called_training_captions(cli):
    store("nearest", {"rouge1": [0.5] * 4}, variety=Variety(distinct=4, copied=4))
    store("writer", {"rouge1": [0.4] * 4}, variety=Variety(distinct=4, copied=0))
    assert "nearest on test_0" not in cli("leaderboard", "--format", "html").out
    told = cli("leaderboard", "--format", "html", "--gallery", 1).err
    assert "training captions, which are among the predictions of nearest." in told


def test_a_dicom_with_burned_in_text_goes_into_no_file_without_the_flag(cli, shared, tmp_path):
    table = shutil.copytree(shared / "cases/0cf881e/burned-in-dicom", tmp_path / "data") / "studies.csv"
    ids = Dataset(table, Workspace()).split("test").ids
    for name in ("CT", "MRI"):
        captions = {"values": [f"{name} of the brain."] * len(ids), "gold": ["Chest X-ray."] * len(ids)}
        store(name, {"rouge1": [0.5] * len(ids)}, image_ids=list(ids), dataset_path=str(table), **captions)
    for command in (
        ["leaderboard", "--gallery", 2, "--out", "board.html"],
        ["errors", "CT", "--examples", 1, "--out", "errors.html"],
        ["review", "CT", "MRI", "--out", "review.html"],
        ["paper", "examples", "CT", "--images", 1, "--out", "figure.svg"],
    ):
        assert "--allow-burned-in" in cli(*command, status=2).err and not Path(command[-1]).exists()
        cli(*command, "--allow-burned-in")
        assert "base64" in Path(command[-1]).read_text("utf-8")


def test_the_gallery_is_bounded_shows_every_reference_and_outlives_the_dataset(cli, tmp_path):
    store("a", {"rouge1": noisy(0.3)})
    [path] = (tmp_path / "home/gold").iterdir()
    rows = parse_json_lines(path.read_bytes())
    path.write_text(json_lines(row | {"references": [row["value"], "<b>other words"]} for row in rows))
    page = cli("leaderboard", "--format", "html", "--gallery", 4, "--with-gold").out
    assert re.findall(r"<code>(test_\d+)", page) == ["test_0", "test_50", "test_100", "test_150"]
    assert "images were not found" in page and "<dt>gold 2</dt><dd>&lt;b&gt;other words" in page
    cli("leaderboard", "--format", "html", "--gallery", "501", status=2)


@pytest.mark.parametrize(("order", "image"), [("worst", 7), ("gap", 5), ("disagreement", 3)])
def test_the_gallery_picks_from_the_whole_split_and_shows_the_guiding_tags(cli, order, image):
    scores, tags = [0.1 if index == 7 else 0.5 for index in range(9)], [[f"<C{index}>"] for index in range(9)]
    store("guided", {"rouge1": scores}, values=["a lung"] * 9, tags=tags)
    scores[5] = 0.4
    store("plain", {"rouge1": scores}, values=["a knee" if index == 3 else "A lung." for index in range(9)])
    page = cli("leaderboard", "--format", "html", "--gallery", "1", "--gallery-order", order).out
    assert re.findall(r"<code>test_(\d)|&lt;C(\d)&gt;", page) == [(str(image), ""), ("", str(image))]
    assert "Did you mean worst?" in cli("leaderboard", "--gallery-order", "worse", status=2).err


def test_scores_by_modality_and_concept_frequency(open_page, cli, tmp_path):
    gold = [[CT, "C1"], [CT], [MRI, "C2"], ["C1"]]
    train = [[CT]] * 10 + [[MRI, "C1"]]
    data = write_dataset(tmp_path / "data", ["a b", "a b", "c d", "e f"], gold, train)
    write_rows(tmp_path / "tags.csv", "CUIs", [CT, f"{CT};C1", CT, "C1"])
    write_rows(tmp_path / "words.csv", "Caption", ["a b", "a x", "c d", "x y"])
    for file in ("tags.csv", "words.csv"):
        cli("score", file, "--data", data, "--split", "test", "--metrics", "f1,rouge1")
    page = open_page("--with-gold")
    marked = [
        texts(page, f"#board-2 article:nth-child({at}) .said .{kind}") for at, kind in [(2, "wrong"), (1, "missed")]
    ]
    assert marked == [["C1"], ["C1"]]
    assert texts(page, "#board-1 .modality tr") == [
        "system CT 2 images MRI 1 image other 1 image",
        "words 0.7500 1.0000 0.0000",
    ]
    assert texts(page, "#board-2 .modality td") == ["0.6667", "0.0000", "1.0000"]
    assert texts(page, ".frequency tr") == [
        "system 0 1 concept 1–9 2 concepts 10–99 1 concept",
        "tags 0.0000 0.4000 0.8000",
    ]


def test_dark_mode_and_a_phone(open_page):
    for alpha in (0.1, 0.2):
        store("a_long_name_" * 10, {f"metric{index}": noisy(alpha) for index in range(3)}, alpha=alpha)
    colours = {}
    for scheme in ("light", "dark"):
        page = open_page(color_scheme=scheme, viewport={"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        ink = page.evaluate("getComputedStyle(document.querySelector('figure text')).fill")
        colours[scheme] = [int(colour[4:].split(",")[0]) for colour in (paper, ink)]
    assert colours["light"][0] > 200 > 60 > colours["light"][1]
    assert colours["dark"][1] > 200 > 60 > colours["dark"][0]


def test_the_published_page(open_page):
    assert len(texts(open_page("--published"), "h2")) == 6
