"""A contest's site, in headless Chromium."""

import os

import pytest
from contests import ROOT, guesses, published, start, submit

NAMES = ["<img src=x onerror=alert(1)>", "R&D \"lab\" {{ 7 * 7 }} 'é'", "x" * 200]


@pytest.mark.parametrize("command", ["score", "close --early"])
def test_the_site_fits_a_phone_and_names_stay_text(open_file, cli, command):
    start(cli, "--title", NAMES[0])
    for place, name in enumerate(NAMES):
        submit(name, f"{name}.csv", guesses(0.9 - 0.3 * place))
    submit(os.fsdecode(b"caf\xe9\x1b[2J\n"), "\x1b[2J\u202e.csv", guesses(0.05))
    said = cli("challenge", *command.split(), ROOT)
    assert not {"\x1b", "\u202e"} & set("".join([said.out, said.err, *published().values()]))

    page = open_file((ROOT / "site/index.html").resolve(), viewport={"width": 360, "height": 740})
    assert page.inner_text("h1") == NAMES[0] and "synthetic" in page.inner_text("header")
    assert page.locator(".team").all_inner_texts() == [*NAMES, r"caf\udce9\x1b[2J"]
    assert page.locator(".file").all_inner_texts()[:3] == [f"{name}.csv" for name in NAMES]
    assert page.locator("img, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    # Rank, team, score, tie and, after the close, the change need no scrolling.
    last = page.locator("tbody tr").first.locator("td").nth(2 if command == "score" else 3).bounding_box()
    assert last["x"] + last["width"] <= 360
