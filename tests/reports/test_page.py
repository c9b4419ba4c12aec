"""The HTML page, in headless Chromium."""

import re

import pytest
from stored_runs import AWKWARD, noisy, store, write_dataset, write_rows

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


def test_the_gallery_keeps_text_and_can_be_searched(open_page, tmp_path):
    data = write_dataset(tmp_path / "data", AWKWARD, [[CT]] * 5)
    for index, name in enumerate(AWKWARD):
        captions = [f"{name} says {'pneumonia' if (index, image) == (4, 2) else 'normal'}" for image in range(5)]
        store(name, {"rouge1": [0.9 - index / 10] * 5}, values=captions, gold=AWKWARD, dataset_path=str(data))
    page = open_page()
    assert texts(page, ".ranking tbody .name") == texts(page, "dl > :first-child dd") == AWKWARD
    assert texts(page, "article:first-child [data-run] dd") == [f"{name} says normal" for name in AWKWARD[:3]]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [256] * 5
    assert page.locator("script").count() == 1
    page.get_by_label("Search the gallery").fill("pneumonia")
    assert texts(page, "article code") == []
    page.get_by_text("Choose systems").click()
    page.get_by_role("checkbox").last.check()
    assert texts(page, "article code") == ["test_2"]


def test_the_gallery_is_bounded_optional_and_outlives_the_dataset(open_page, cli):
    store("a", {"rouge1": noisy(0.3)})
    page = open_page("--gallery", "4")
    assert texts(page, "article code") == ["test_0", "test_50", "test_100", "test_150"]
    assert "images were not found" in page.inner_text("body")
    assert "gold of" not in cli("leaderboard", "--format", "html", "--gallery", "0").out
    cli("leaderboard", "--format", "html", "--gallery", "501", status=2)


def test_the_gallery_sorts_by_worst_score_or_disagreement_and_marks_concepts(open_page):
    gold = [[CT], [CT], [CT, "C1"], [MRI]]
    store("a", {"f1": [1, 1, 0.5, 0]}, task="concepts", gold=gold, values=[[CT], [CT], [CT, "C2"], [CT]])
    store("b", {"f1": [1, 0, 0.4, 0]}, task="concepts", gold=gold, values=[[CT], [MRI], [CT], [CT]])
    page = open_page()
    assert [texts(page, f"article:nth-child(3) [data-run='0'] .{kind}") for kind in ("right", "wrong", "missed")] == [
        [CT],
        ["C2"],
        ["C1"],
    ]
    for order, images in [("worst", "3210"), ("disagreement", "1203"), ("even", "0123")]:
        page.get_by_label("Sort the gallery").select_option(order)
        assert texts(page, "article code") == [f"test_{image}" for image in images]


@pytest.mark.parametrize(("order", "image"), [("worst", 7), ("disagreement", 3)])
def test_the_gallery_picks_from_the_whole_split_and_shows_the_guiding_tags(cli, order, image):
    scores, tags = [0.1 if index == 7 else 0.5 for index in range(9)], [[f"<C{index}>"] for index in range(9)]
    store("guided", {"rouge1": scores}, values=["a lung"] * 9, tags=tags)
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
    page = open_page()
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
