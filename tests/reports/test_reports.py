"""The terminal table and the exports."""

import csv
import html
import io
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from stored_runs import AWKWARD, noisy, store, store_seeds
from support import ROOT, compiled, needs

from harness.reports.formats.markdown import to_markdown
from harness.reports.sheet import Column, Sheet
from harness.reports.text import wrap

METRICS = "bertscore rouge1 bleu1 bleurt meteor cider clipscore refclipscore clinical_bleurt medbertscore"
LONG = (
    "rephraser(draft=synthesizer(draft=tuples_dmm(alpha=0.2, pairs=rare, scoring=cumulative, seed={}), k=5), beams=3)"
)


@pytest.fixture
def wide():
    """Ten metrics, and long names that differ only near their ends."""
    for seed in range(3):
        scores = {name: noisy(0.1 * seed + index / 100 + 0.1) for index, name in enumerate(METRICS.split())}
        store(LONG.format(seed), scores, seconds={"fit": 400, "predict": 20})


@pytest.fixture
def awkward():
    for index, name in enumerate(AWKWARD):
        store(name, {"rouge1": noisy(0.9 - index / 10)}, synthetic=True)


def markdown_cells(text):
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    return re.findall(r"<td[^>]*>(.*?)</td>", rendered)


@pytest.mark.parametrize("width", [60, 80, 200])
def test_the_table_fits_and_cuts_nothing(cli, wide, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    table = cli("leaderboard", "--all").out
    assert max(map(len, table.splitlines())) <= width
    words = table.split()
    assert set(METRICS.split()) | {"7m"} <= set(words)
    assert all(f"{score / 100:.4f}" in words for score in range(10, 40))
    assert all(f"seed={seed})" in table for seed in range(3))


@pytest.mark.parametrize("metrics", [1, 4, 10])
def test_no_name_or_number_breaks_in_the_middle_at_80_columns(cli, monkeypatch, metrics):
    monkeypatch.setenv("COLUMNS", "80")
    model = "model=HuggingFaceTB/SmolVLM-256M-Instruct,"
    names = {"tuples_dmm(alpha=0.2)": None, "knn": "Tuples-DMM with rare pairs (ours)", f"vlm({model} lora=16)": None}
    signature = "|".join(f"setting_{index}:0.12345" for index in range(9))
    for index, (label, name) in enumerate(names.items()):
        scores = {each: (noisy(0.1 * index + 0.1), {"signature": signature}) for each in METRICS.split()[:metrics]}
        store(label, scores, name=name, seconds={"fit": 200})
    table = cli("leaderboard").out
    for whole in ("tuples_dmm(alpha=0.2)", names["knn"], model):
        assert table.count(whole) == table.count("system")
    shown = cli("show", names["knn"]).out
    assert shown.count(":0.12345") == 9 * metrics
    compared = cli("compare", "vlm", names["knn"]).out
    assert model in compared and compared.count("+0.1000 to +0.1000") == metrics
    assert (
        max(len(line) for text in (table, shown, compared) for line in text.splitlines() if "/home/" not in line) <= 80
    )


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text("ab1. (|=/", max_size=60), st.integers(3, 30))
def test_wrapping_loses_nothing_and_cuts_no_word(text, width):
    lines = wrap(text, width, "  ")
    assert re.findall(r"[\w.]+|\S", " ".join(lines)) == re.findall(r"[\w.]+|\S", text)
    assert all(len(line) <= width or not re.search(r"[ (|=/]\S", line.strip()) for line in lines)


def test_names_stay_text_in_the_terminal(cli, awkward):
    store("bell\x07\x1b[31m:smile:", {"rouge1": noisy(0.1)}, synthetic=True)
    table = cli("leaderboard").out
    assert all(name in table for name in [*AWKWARD, r"bell\x07\x1b[31m:smile:"])


def test_names_stay_text_in_markdown(cli, awkward):
    cells = markdown_cells(cli("leaderboard", "--format", "markdown").out)
    assert all(html.escape(name) in cells for name in AWKWARD)
    assert "<strong>0.9000</strong>" in cells


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text("ab1 _*`\\|[]()<>&#!~;-=$", min_size=1, max_size=12).map(str.strip))
def test_any_name_survives_markdown(name):
    assert markdown_cells(to_markdown([Sheet("title", [Column("system", [name])], [])])) == [
        html.escape(name, quote=False)
    ]


def test_csv_has_full_numbers_and_no_formulas(cli, awkward):
    store("@negative", {"rouge1": noisy(-0.123456789)}, synthetic=True)
    rows = list(csv.DictReader(io.StringIO(cli("leaderboard", "--format", "csv").out)))
    assert [row["label"] for row in rows] == [*AWKWARD[:2], "'=1+1", *AWKWARD[3:], "'@negative"]
    assert float(rows[-1]["rouge1"]) == pytest.approx(-0.123456789, abs=1e-12)
    assert float(rows[0]["interval_low"]) < 0.9 < float(rows[0]["interval_high"])
    assert [row["rank"] for row in rows] == list("123456")


def test_latex_compiles_and_keeps_names(cli, awkward, tmp_path):
    store('é α 肺 "q" --x', {"rouge1": noisy(0.1)}, synthetic=True, oracle=True)
    text, _ = compiled(cli("leaderboard", "--format", "latex").out, tmp_path)
    # TeX draws an underscore as a rule, which the PDF's text lacks.
    assert all(name in text for name in ["<script>alert(1)</script>", "[bold]x[/bold]", "=1+1", "50% & a", "--x"])
    assert all(part in text for part in ["a|b *c*", r"\f {g} #h $i$", "[U+80BA]", "0.9000", "[oracle]"])


def test_latex_stays_on_the_page(cli, wide, tmp_path):
    for index in range(60):
        store(f"system{index}", {"f1": noisy(index / 100, images=10)}, task="concepts")
    source = cli("leaderboard", "--format", "latex").out + cli("leaderboard", "--published", "--format", "latex").out
    text, log = compiled(source, tmp_path)
    assert "Overfull" not in log
    assert "too large" not in log
    assert all(f"system{index} " in text for index in range(60))


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_small_board_is_one_labelled_table_without_advice(cli, tmp_path, seeds):
    for index in range(5):
        table = [{name: noisy(index / 10 + seed / 99) for name in ("bertscore", "rouge1")} for seed in range(seeds)]
        fields = {"unavailable": {"bleurt": "Run: pip install x"}, "ranking": ["bertscore", "rouge1", "bleurt"]}
        label = f"tuples_dmm(alpha=0.{index}, scoring=cumulative)"
        store_seeds(label, table, seconds={"fit": 400}, pictures=str(min(index, 1)), **fields)
    outcome = cli("leaderboard", "--format", "latex")
    assert [outcome.out.count(rf"\begin{{{kind}}}") for kind in ("table", "tabular")] == [1, 1]
    assert r"\label{tab:toy-test-captions-quick}" in outcome.out and "stale" in outcome.err
    text, log = compiled(outcome.out, tmp_path)
    assert "Overfull" not in log and "[stale]" in text and text.count("±") == (11 if seeds > 1 else 0)
    assert all(advice in outcome.out and advice not in text for advice in ["refresh", "pip install"])


def test_columns_and_digits_can_be_chosen(cli, wide):
    store("other", {"bleu1": noisy(0.5, images=50)}, name="Ours & co")
    chosen = ["--columns", "bleu1, interval,time", "--digits", "2"]
    source = cli("leaderboard", "--format", "latex", *chosen).out
    assert r"\# & system & BLEU-1 & 95\% interval & time \\" in source
    assert r"1 & Ours \& co & 0.50 & 0.49\textendash{}0.51 \\" in source
    assert len(set(re.findall(r"\\label\{.*\}", source))) == 2
    assert "rouge1" not in cli("leaderboard", *chosen).out
    assert "Did you mean bleu1?" in cli("leaderboard", "--columns", "bleu", status=2).err
    assert "Leave them out for csv" in cli("leaderboard", "--format", "csv", *chosen, status=2).err


@pytest.mark.parametrize("form", ["table", "csv", "markdown", "latex", "html"])
def test_names_and_a_metrics_caveat_show_in_every_format(cli, form):
    store("knn", {"judge": (noisy(0.5), {"caveat": "Unvalidated."})}, name="Our tagger")
    assert all(text in cli("leaderboard", "--format", form).out for text in ["Our tagger", "Unvalidated."])


def test_every_tied_best_is_bold(cli):
    for label, mean in (("a", 0.5), ("b", 0.5), ("c", 0.4)):
        store(label, {"rouge1": noisy(mean)})
    store("seer", {"rouge1": noisy(0.9)}, oracle=True)
    assert re.findall(r"\\textbf\{(.*?)\}", cli("leaderboard", "--format", "latex").out) == ["0.5000", "0.5000"]


@pytest.mark.parametrize("suffix", ["txt", "csv", "md", "tex", "html"])
def test_exports_say_synthetic_and_hold_no_folder(cli, tmp_path, suffix):
    for name in ("one", "two"):
        scores = {"rouge1": (noisy(0.2), {"signature": f"rouge1|model:/home/someone/{name}"})}
        unavailable = {"bleurt": r"Nothing is in C:\Users\someone\bleurt or ~/someone/bleurt."}
        fields = {"unavailable": unavailable, "ranking": ["rouge1", "bleurt"], "dataset_path": "/home/someone/data"}
        store(f'vlm(model="/home/someone/{name}")', scores, values=["a caption"] * 200, synthetic=True, **fields)
    cli("leaderboard", "--out", f"new/board.{suffix}")
    text = (tmp_path / "new" / f"board.{suffix}").read_text("utf-8")
    assert all(part in text for part in ["synthetic", "/one", "/two", "Nothing is in"])
    assert "someone" not in text
    assert str(tmp_path) not in text


def test_rows_that_would_look_alike_show_their_ids(cli):
    ids = [store("run", {"rouge1": noisy(0.2)}, options={"file": folder}) for folder in "ab"]
    store("run", {"rouge1": noisy(0.2)}, models="paper")
    table = cli("leaderboard").out
    assert all(name in table for name in [f"run #{ids[0][:6]}", f"run #{ids[1][:6]}", "run [paper size]"])


def test_a_file_that_cannot_be_written_is_named(cli, awkward, tmp_path):
    assert "is a folder" in cli("leaderboard", "--out", tmp_path, status=2).err


def test_plot_draws_a_line_a_method(cli, tmp_path):
    needs(shutil.which("pdftotext"), "pdftotext is not installed")
    store("dmmcs", {"rouge1": noisy(0.2)}, alpha=0.1, synthetic=True)
    assert "--alpha" in cli("plot", status=2).err
    for alpha in (0.1, 0.2):
        store("dmmcs", {"rouge1": noisy(alpha)}, alpha=alpha, synthetic=True)
        store(f"_a(alpha={alpha}, b=$x^$)", {"rouge1": noisy(0.3)}, alpha=alpha, oracle=True, synthetic=True)
    cli("plot")
    text = subprocess.run(["pdftotext", "alpha.pdf", "-"], capture_output=True, text=True).stdout
    assert all(part in text for part in ["synthetic", "rouge1", "dmmcs\n", "_a(b=$x^$) [oracle]"])
    cli("plot", "--out", "curves.png")
    colours = {colour[:3] for _, colour in Image.open(tmp_path / "curves.png").getcolors(1 << 24)}
    assert {(0x2F, 0x81, 0xD6), (0xE0, 0x7B, 0x00)} <= colours
    assert ".pdf, .svg or .png" in cli("plot", "--out", "curves.gif", status=2).err


def test_the_readme_picture_loads_nothing(awkward, tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/images/render_board.py", "--out", "board.svg"], check=True)
    svg = (tmp_path / "board.svg").read_text("utf-8")
    assert "synthetic" in svg
    assert "<script" not in svg
    assert re.findall(r"https?://[^\"]*|@font-face", svg) == ["http://www.w3.org/2000/svg"]
