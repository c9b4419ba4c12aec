"""`harness view`, in headless Chromium."""

import shlex
from pathlib import Path

import pytest
from clinical_runs import score_both
from PIL import Image
from stored_runs import AWKWARD, noisy, store
from viewing import viewing


@pytest.fixture
def visit(browser):
    """Open a page of the viewer. Any message, error, dialog or request to another place fails the test."""
    events = []
    with viewing() as viewer, browser.new_context() as context:

        def visit(path="/", **fields):
            page, own = context.new_page(), (f"http://127.0.0.1:{viewer.port}/", "data:")
            page.on("console", lambda message: events.append(message.text))
            page.on("pageerror", lambda error: events.append(error))
            page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
            page.on("request", lambda request: request.url.startswith(own) or events.append(request.url))
            page.goto(viewer.link(path, **fields))
            return page

        yield visit
    assert events == []


def shows(page, selector, expected):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_have_text(expected, timeout=30_000)


def test_a_board_takes_in_new_runs_sorts_and_opens_a_row(visit):
    page = visit()
    shows(page, "nav", [])
    rate = {"higher_is_better": False}
    store("first", {"rouge1": noisy(0.3), "rate": (noisy(0.4), rate)}, options={"k": 7}, command=["eval", "--k", "7"])
    store("second", {"rouge1": noisy(0.2), "rate": (noisy(0.1), rate)})
    shows(page, ".row-name", ["first", "second"])
    page.get_by_role("link", name="rate↓").click()
    shows(page, ".row-name", ["second", "first"])
    assert page.evaluate("getComputedStyle(document.querySelector('[aria-sort] a'), '::before').content") == '"▲"'
    page.get_by_role("link", name="first").click()
    shows(page, ".details code", "harness eval --k 7")
    page.reload()
    shows(page, ".options-of-run dd", "7")
    page.go_back()
    page.go_back()
    shows(page, ".row-name", ["first", "second"])


def test_from_two_ticks_to_the_largest_gap_and_on_by_keys(visit):
    for name, mean in (("a", 0.9), ("b", 0.8)):
        store(name, {"rouge1": [mean] * 30})
    store("c", {"rouge1": [0.9 - at / 40 for at in range(30)]})
    page = visit()
    page.get_by_label("Choose b").uncheck()
    page.get_by_label("Choose c").check()
    page.wait_for_function("() => !document.body.classList.contains('busy')")
    page.get_by_text("Where do the ticked systems differ?").click()
    shows(page, ".card:first-child .said dd", ["a on test_29", "c on test_29"])
    for _ in range(25):
        page.keyboard.press("ArrowRight")
    shows(page, ".card:focus .open", "test_5")
    for key in ("Enter", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    shows(page, "dialog .open", "test_7")
    page.reload()
    shows(page, "dialog .open", "test_7")
    page.keyboard.press("Escape")
    shows(page, ".card:focus .open", "test_7")
    page.keyboard.press("/")
    page.keyboard.type("test_1\n")
    shows(page, "#count", "11 of 30 images")
    page.go_back()
    shows(page, "#count", "30 images")
    assert page.input_value("#text") == "" and page.input_value("#order") == "gap"


def test_awkward_ids_names_and_captions_stay_text_and_a_study_zooms_and_goes_to_a_figure(cli, visit, tmp_path):
    ids = ["<img src=x onerror=alert(1)>", "-a&b='c' #$d"]
    for view in ("front", "side"):
        Image.new("L", (1800, 2000)).save(f"{view}.png")
    rows = [f"{image},test,front.png;side.png,{AWKWARD[0]},<i>{at}" for at, image in enumerate(ids)]
    Path("studies.csv").write_text("\n".join(["id,split,images,caption,<b>site", *rows]))
    shared = {"image_ids": ids, "gold": AWKWARD[:2], "dataset_path": str(tmp_path / "studies.csv")}
    run = store(AWKWARD[0], {"<u>": [0.5, 0.6]}, values=AWKWARD[:2], dataset="<s>", options={"<q>": "<q>"}, **shared)
    for path in ("/", "/breakdown", "/errors", "/images"):
        page = visit(path, run=run, text="", open=ids[0])
        page.locator("main h1").wait_for()
        assert page.locator("script").count() == 1 and page.locator("i, u, s, q, img[src=x], label b b").count() == 0
    shows(page, "dialog dd", [AWKWARD[0]] * 2)
    shows(page, ".card .open", ids)
    page.wait_for_function("() => [...document.querySelectorAll('.frame img')].every(image => image.naturalWidth)")
    front, side = page.locator(".frame img").all()
    side.click()
    assert side.bounding_box()["width"] > 1799 > front.bounding_box()["width"]
    page.keyboard.press("x")
    shows(page, ".picked b", "1 picked")
    page.keyboard.press("j")
    shows(page, "dialog .open", ids[1])
    page.keyboard.press("x")
    shows(page, ".picked b", "2 picked")
    cli(*shlex.split(page.text_content(".picked code"))[1:], "--out", "figure.svg")
    assert Path("figure.svg").read_text("utf-8").count("<image") == 2


def test_a_cell_of_the_errors_leads_to_its_images_and_every_page_fits_a_phone(cli, visit):
    page = visit("/errors", system=score_both(cli)[1]["run"])
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("a[href*='ct%7Cmri']").click()
    shows(page, ".chip", "says MRI; the gold says CT")
    shows(page, ".card:first-child mark:is(.right, .wrong)", ["CT", "MRI"])
    for tab in ("Images", "Errors", "Board", "Breakdown"):
        page.get_by_role("link", name=tab, exact=True).click()
        shows(page, "[aria-current]", tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
