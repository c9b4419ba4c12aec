"""The manual's links lead somewhere, and its reference is that of today's code."""

import re
import runpy
import tomllib

from support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "leaderboards/README.md"]


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert made["PAGE"].read_text("utf-8") == made["render"](), "Run: make reference"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))]
    broken = []
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == [] and len(links) > 50


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    roots = ("harness", "systems", "metrics", "leaderboards")
    folders = [file.parent for root in roots for file in (ROOT / root).rglob("__init__.py")]
    names = [".".join(folder.relative_to(ROOT).parts) for folder in folders]
    assert sorted(name if name.startswith("harness") else f"harness.{name}" for name in names) == listed


def test_the_manuals_contents_list_every_page():
    contents = (ROOT / "docs/README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"({page.name})" not in contents] == ["README.md"]
