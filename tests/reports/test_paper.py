"""`harness paper`: the two figures and the paragraph of methods."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from clinical_runs import CAREFUL, GOLD, score_both
from PIL import Image
from stored_runs import AWKWARD, noisy, store, store_seeds
from support import compiled


def texts(file):
    return ["".join(each.itertext()) for each in ElementTree.parse(file).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("higher", [True, False])
def test_the_figure_has_the_boards_order_and_ties(cli, higher):
    for seed, (name, gain) in enumerate(zip(AWKWARD, [0.3, 0.299, 0.2, 0.199, 0.1], strict=True)):
        store(name, {"rouge1": (noisy(gain if higher else 1 - gain, seed), {"higher_is_better": higher})})
    store("seer", {"rouge1": (noisy(0.5), {"higher_is_better": higher})}, oracle=True)
    cli("paper", "systems", "--out", "systems.svg")
    found = texts("systems.svg")
    assert [text for text in found if text in AWKWARD] == AWKWARD and "seer [oracle]" in found
    assert [text for text in found if text in "123"] == list("11223")
    assert "ROUGE-1" + "↓" * (not higher) in found


def test_each_format_is_written_the_same_twice(cli):
    store("only", {"rouge1": noisy(0.3)})
    for name in ("a.pdf", "b.pdf", "a.png"):
        cli("paper", "systems", "--out", name)
    assert Path("a.pdf").read_bytes() == Path("b.pdf").read_bytes() and Image.open("a.png").width > 500
    assert ".svg" in cli("paper", "systems", "--out", "a.doc", status=2).err
    store("only", {"rouge1": noisy(0.3)}, split="dev")
    assert "--split" in cli("paper", "systems", status=2).err
    cli("paper", "systems", "--split", "dev")


def test_examples_are_chosen_or_drawn_by_a_seed(cli):
    score_both(cli)

    def drawn(*flags):
        cli("paper", "examples", "careful", "careless", "--out", "examples.svg", *flags)
        return texts("examples.svg")

    found = drawn("--ids", "test_1,test_20")
    assert {GOLD[1], GOLD[20], CAREFUL[1], "careless", "MRI shows a hematoma."} <= set(found)
    assert "<script>" in " ".join(found) and "synthetic" in found[-1] and "chosen" in found[-1]
    assert Path("examples.svg").read_text("utf-8").count("<image") == 2
    assert drawn() == drawn() != drawn("--seed", 1)
    assert "no image 'x'" in cli("paper", "examples", "careful", "--ids", "x", status=2).err


def test_the_methods_come_from_the_records_and_compile(cli, tmp_path):
    store_seeds("net", [noisy(0.3, seed) + seed / 100 for seed in range(3)])
    store(AWKWARD[4], {"rouge1": noisy(0.2)}, chosen={"count": 7, "split": "dev", "metric": "rouge1"})
    store("seer", {"rouge1": noisy(0.5)}, oracle=True)
    paragraph = cli("paper", "methods").out
    for fact in (
        "200 images of the test split of toy",
        "ROUGE-1 (rouge1|v:1)",
        "3 seeds for net",
        "best of 7 on the dev",
    ):
        assert fact in paragraph
    assert "seer is marked oracle and is not ranked" in paragraph and "every pair" not in paragraph
    cli("paper", "methods", "--out", "methods.tex")
    text, log = compiled(Path("methods.tex").read_text(), tmp_path)
    assert "best of 7" in " ".join(text.split()) and "Overfull" not in log
