"""`harness review`: the blind page, and the ratings that it saves."""

import json
import random
import re
from pathlib import Path

import pytest
from clinical_runs import SCRIPT, score_both
from firefox import eventually, firefox
from PIL import Image
from scipy.stats import binomtest
from stored_runs import store, write_dataset

COMMENT = "</textarea><script>alert(1)</script> [red]x \x1b[2J"


@pytest.fixture
def runs(cli):
    rows = score_both(cli)
    cli("review", "careful", "careless", "--images", 10)
    return rows


def careful_sides(file="review.html"):
    captions = re.findall(r'<p class="caption">(.*?)</p>', Path(file).read_text("utf-8"))
    return ["1" if text.lower().startswith("computed") else "2" for text in captions[::2]]


def saved(rater, choices, file="review.html", **fields):
    review = re.search(r'data-review="(\w+)"', Path(file).read_text("utf-8"))[1]
    ratings = [{"item": at, "choice": each, "errors": [[], []], "comment": ""} for at, each in enumerate(choices, 1)]
    Path(f"{rater}.json").write_text(json.dumps({"review": review, "rater": rater, "ratings": ratings} | fields))
    return f"{rater}.json"


def test_the_page_has_no_clue_and_a_balanced_order(cli, runs):
    page = Path("review.html").read_text("utf-8")
    clues = ["careful", "careless", "swapped", "test_", "cm mass in the left", *(row["run"][:6] for row in runs)]
    assert [clue for clue in clues if clue in re.sub(r"base64,[^\"]*", "", page)] == []
    assert sorted(careful_sides()) == ["1"] * 5 + ["2"] * 5
    forms = re.findall(r'<form class="case".*?</form>', page, re.S)
    assert len({re.sub(r'base64,[^"]*|<p class="caption">.*?</p>', "", form) for form in forms}) == 1
    cli("review", "careful", "careless", "--images", 10, "--out", "again.html")
    assert Path("again.html").read_text("utf-8") == page


def shown_captions():
    return re.findall(r'<p class="caption">(.*?)</p>', Path("review.html").read_text("utf-8"), re.S)


def test_case_and_spacing_give_no_system_away(cli):
    chance = random.Random(0)
    parts = [
        "X-ray",
        "PET/CT",
        "(white arrow)",
        "a 2.5 cm mass,",
        "5x3.5mm",
        "Crohn's",
        '"target" sign;',
        "40%",
        "e.g.",
    ]
    parts += ["T2-weighted", "Axial:", "lesion.", "[A]", "COVID-19", "<1 cm", "L4–L5", "L4,L5", "left\nlung"]
    written = [" ".join(chance.choices(parts, k=6)) + chance.choice(["", "."]) for _ in range(60)]
    # As a BERT tokenizer gives a caption back, before and after its clean-up.
    apart = [" ".join(re.findall(r"\w+|\S", text.lower())) for text in written]
    tokenized = [re.sub(r" ([.,])", r"\1", text) if at % 2 else text for at, text in enumerate(apart)]
    store("people", {"rouge1": [0.5] * 60}, values=[f"One {text}" for text in written])
    store("tokens", {"rouge1": [0.5] * 60}, values=[f"two {text}" for text in tokenized])
    store("same words", {"rouge1": [0.5] * 60}, values=[f"one {text}" for text in tokenized])
    cli("review", "people", "tokens", "--images", 60, "--text-only")
    shown = [text[4:] for text in shown_captions()]
    assert shown[::2] == shown[1::2] and len(shown) == 120
    assert all(any(part in text for text in shown) for part in ("x-ray", "a 2.5 cm mass,", "(white arrow)"))
    assert "nothing to review" in cli("review", "people", "same words", "--text-only", status=2).err
    cli("review", "people", "tokens", "--images", 60, "--text-only", "--as-written")
    assert all(any(part in text for text in shown_captions()) for part in ("X-ray", "x - ray"))


def begin(page, rater):
    page.fill("#rater", rater)
    page.keyboard.press("Enter")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download(page, name):
    with page.expect_download() as started:
        page.click("#save")
    started.value.save_as(name)
    return name


def test_a_clinician_rates_by_keys_closes_the_tab_and_saves(cli, runs, open_file):
    cli("review", "careful", "careless", "--images", 10, "--as-written")
    file, sides = Path("review.html").resolve(), careful_sides()
    page = open_file(file, viewport={"width": 360, "height": 500})
    begin(page, "<b>rater 1</b>")
    assert SCRIPT[:29] in page.text_content("main") and page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("textarea:visible").fill(COMMENT)
    assert page.evaluate("scrollY") > 0
    press(page, "Escape")
    for side in sides[:6]:
        press(page, "d" if side == "1" else "e", side, "ArrowRight")
    assert page.evaluate("scrollY") == 0
    page.close()

    page = open_file(file, beside=page)
    page.get_by_text("Go on as <b>rater 1</b> (6 of 10 rated)").click()
    assert page.inner_text("#place") == "Image 7 of 10, 6 rated"
    press(page, *("0", "ArrowRight") * 4)
    download(page, "ratings.json")
    assert page.inner_text("#saved").startswith("Saved")
    press(page, "9")
    assert "Saved" not in page.inner_text("body")

    verdict = cli("review", "--ratings", "ratings.json", "--json").json
    assert (verdict["win_rate"], verdict["ties"], verdict["raters"]) == (0.8, 4, {"<b>rater 1</b>": 10})
    assert [run["errors"]["side"]["share"] for run in verdict["runs"]] == [0, 0.6]
    assert [each["comment"] for each in verdict["comments"]] == [COMMENT]
    printed = cli("review", "--ratings", "ratings.json").out
    assert "\x1b" not in printed and "[red]x" in printed


def choices_in(file):
    return [rating["choice"] for rating in json.loads(Path(file).read_text("utf-8"))["ratings"]][:4]


def test_two_raters_take_turns_and_a_saved_file_moves_to_another_computer(cli, runs, open_file):
    file = Path("review.html").resolve()
    page = open_file(file)
    for rater, keys in [("one", "11"), ("two", "2"), (" ONE", "0"), ("two", "9")]:
        begin(page, rater)
        for key in keys:
            press(page, key, "ArrowRight")
        download(page, f"{rater.strip().lower()}.json")
        page.click("#leave")
    assert choices_in("one.json") == ["1", "1", "tie", None]
    assert choices_in("two.json") == ["2", "cannot judge", None, None]

    elsewhere = open_file(file)
    foreign = saved("x", [], review="0" * 16)
    for wrong, message in [("0.csv", "not a file that this page saved"), (foreign, "is from another review")]:
        elsewhere.set_input_files("#load", wrong)
        elsewhere.get_by_text(message).wait_for()
    elsewhere.set_input_files("#load", "one.json")
    elsewhere.get_by_text("Image 4 of 10, 3 rated").wait_for()
    press(elsewhere, "2", "ArrowLeft", "2")
    elsewhere.click("#leave")
    # The older file must not undo what was answered since.
    elsewhere.set_input_files("#load", "one.json")
    assert choices_in(download(elsewhere, "later.json")) == ["1", "1", "2", "2"]


def test_undo_a_greek_keyboard_and_remarks_without_a_preference(cli, runs, open_file):
    page = open_file(Path("review.html").resolve())
    begin(page, "one")
    press(page, "1", "ArrowRight", "1", "2", "ArrowRight", "z", "z")
    assert page.inner_text("#place") == "Image 2 of 10, 1 rated"
    for key, code in [(";", "KeyQ"), ("α", "KeyA"), ("σ", "KeyS"), ("ζ", "KeyZ")]:
        page.dispatch_event("body", "keydown", {"key": key, "code": code})
    page.locator("textarea:visible").fill("both are wrong")
    press(page, "Escape", "ArrowRight", "9")
    verdict = cli("review", "--ratings", download(page, "one.json"), "--json").json
    assert (verdict["images"], verdict["cannot_judge"], verdict["comments"][0]["comment"]) == (1, 1, "both are wrong")
    assert [[run["errors"][kind]["share"] for run in verdict["runs"]] for kind in ("modality", "region")] == [
        [0.5, 0.5],
        [0, 0],
    ]
    assert "cannot tell" in cli("review", "--ratings", saved("two", ["cannot judge"])).out


def test_both_views_are_in_sight_and_zoom_to_full_resolution(cli, open_file):
    for view in ("front", "side"):
        Image.new("L", (1800, 2000)).save(f"{view}.png")
    Path("studies.csv").write_text("id,split,images,caption\ns1,test,front.png;side.png,A normal chest.\n")
    for name in "ab":
        store(name, {"rouge1": [0.5]}, image_ids=["s1"], dataset_path=str(Path("studies.csv").resolve()))
    cli("review", "a", "b")
    page = open_file(Path("review.html").resolve(), viewport={"width": 1280, "height": 720})
    begin(page, "one")
    pictures = page.locator(".frame img").all()
    assert len(pictures) == 2 and all(box["y"] + box["height"] <= 720 for box in (p.bounding_box() for p in pictures))
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    pictures[1].click()
    assert pictures[1].bounding_box()["width"] == pytest.approx(1800, abs=5)


def test_firefox_keeps_each_raters_work_and_saves_and_loads_it(cli, runs, tmp_path):
    enter, right, page = "\ue007", "\ue014", Path("review.html")
    with firefox(tmp_path / "profile", tmp_path) as browser:
        browser.open(page)
        browser.on("#rater", "ElementSendKeys", text=f"one{enter}")
        browser.press(f"1{right}2")
        browser.open(page)
        browser.on("#load", "ElementSendKeys", text=str(tmp_path / saved("two", ["tie"])))
        eventually(lambda: browser.on("#place", "GetElementText") == "Image 2 of 10, 1 rated")
        browser.on("#leave", "ElementClick")
        browser.on("#rater", "ElementSendKeys", text=f"one{enter}")
        browser.on("#save", "ElementClick")
        [file] = eventually(lambda: [each for each in tmp_path.glob("ratings-one-*.json") if each.stat().st_size])
    assert choices_in(file) == ["1", "2", None, None]
    assert cli("review", "--ratings", file, "--json").json["raters"] == {"one": 2}


def test_a_copy_under_another_name_is_not_another_rater(cli, runs):
    choices = ["1", "2", "tie"] * 3
    copied = cli("review", "--ratings", saved("one", choices), saved("two", choices), "--json")
    assert "identical" in copied.err and copied.json["agreement"] is None and list(copied.json["raters"]) == ["one"]
    files = saved("one", choices, began="Monday"), saved("two", choices, began="Friday")
    assert "identical answers, and both count" in " ".join(cli("review", "--ratings", *files).out.split())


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


@pytest.mark.parametrize("lost", ["data", "data/test", "data/test/test_3.jpg"])
def test_a_page_without_its_images_is_refused_unless_it_is_a_review_of_its_own(cli, lost):
    data = write_dataset(Path("data").resolve(), ["A gold caption."] * 4, [["C0040405"]] * 4)
    for name in "ab":
        store(name, {"rouge1": [0.5] * 4}, dataset_path=str(data))
    assert "holds 4 images and their gold labels" in cli("review", "a", "b", "--reference", "--out", "whole.html").err
    Path(lost).rename("gone")
    for flags in ([], ["--reference"]):
        assert "--text-only" in cli("review", "a", "b", *flags, status=2).err and not Path("review.html").exists()
    assert "holds the gold labels of 4" in cli("review", "a", "b", "--reference", "--text-only").err
    assert Path("review.html").read_text("utf-8").count('class="reference"') == 4
    assert (
        "another review" in cli("review", "--ratings", saved("x", ["1"]), saved("y", ["2"], "whole.html"), status=2).err
    )
