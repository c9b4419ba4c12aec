import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from metric_support import column, plain_preprocess, score, settings, synthetic_captions, write_dataset

import harness
from harness.metrics import F1
from harness.metrics.lexical import meteor
from harness.toolkit import preprocess

LEXICAL = ("--metrics", "rouge1,bleu1,cider")


def real_run(shared, name):
    data = shared / "data" / "clef2024-valid"
    return [data / "runs" / f"{name}.csv", "--data", data, "--split", "valid"]


@pytest.mark.parametrize(
    ("caption", "token", "words"),
    [
        ("3.5 cm", "numbernumber cm", "threefive cm"),
        ("T2-weighted", "tnumberweighted", "ttwoweighted"),
        (" a - b\n", " a  b\n", " a  b\n"),
        ("5 × 10 cm²", "number × number cm²", "five × ten cm²"),
        ("٢١ and 101", "number and number", "twentyone and one hundred and one"),
        ("7" * 5000, "number", " ".join(["seven"] * 5000)),
    ],
    ids=range(6),
)
def test_preprocessing(caption, token, words):
    assert preprocess([caption], "token") == [token]
    assert preprocess([caption], "words") == [words]


def test_preprocessing_equals_a_character_by_character_one():
    draw = random.Random(0)
    alphabet = [chr(code) for code in [*range(32, 256), *range(0x660, 0x670), 0x130, 0x3A3, 0x2028, 9, 10]]
    texts = ["".join(draw.choices(alphabet, k=30)) for _ in range(500)]
    assert preprocess(texts, "token") == [plain_preprocess(text) for text in texts]


def test_spelled_numbers_make_another_board(cli):
    dataset = write_dataset(["a 10 mm cyst"], ["a ten mm cyst"])
    assert score(cli, dataset, "--metrics", "rouge1").totals == {"rouge1": 0.75}
    assert score(cli, dataset, "--metrics", "rouge1", "--numbers", "words").totals == {"rouge1": 1}
    rows = cli("leaderboard", "--format", "json").json
    assert sorted((row["rank"], row["scores"]["rouge1"]) for row in rows) == [(1, 0.75), (1, 1)]


@pytest.mark.parametrize("run", ["blip", "random_forest"])
def test_real_runs_match_the_oracles(cli, shared, run):
    totals = json.loads((shared / "oracles" / "totals.json").read_text())[run]
    scored = score(cli, real_run(shared, run), *LEXICAL)
    for name in ("rouge1", "bleu1", "cider"):
        assert scored[name] == pytest.approx(column(shared / "oracles" / f"lexical_{run}.csv", name), abs=1e-6)
    expected = {"rouge1": totals["rouge1"], "bleu1": totals["bleu1_mean"], "cider": totals["cider"]}
    assert scored.totals == pytest.approx(expected, abs=1e-12)
    pooled = score(cli, real_run(shared, run), "--metrics", "bleu1", *settings("bleu1", corpus=True))
    assert pooled.totals["bleu1"] == pytest.approx(totals["bleu1_corpus"], abs=1e-12)


@pytest.mark.parametrize(("seed", "count", "longest"), [(0, 150, 18), (1, 40, 3), (2, 2, 1), (3, 0, 1)])
def test_random_captions_match_the_libraries(cli, seed, count, longest):
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from rouge_score.rouge_scorer import RougeScorer

    candidates = [*synthetic_captions(seed, count, longest), "", "...", "lung lung lung lung", "lung", "é"]
    references = [*synthetic_captions(seed + 9, count, longest), "lung", "...", "lung  lung", "?", "é"]
    scored = score(cli, write_dataset(candidates, references), *LEXICAL)
    ours, theirs = ([plain_preprocess(text) for text in side] for side in (candidates, references))
    rouges = [RougeScorer(["rouge1"]).score(*pair)["rouge1"].fmeasure for pair in zip(theirs, ours, strict=True)]
    sides = [{index: [text] for index, text in enumerate(side)} for side in (theirs, ours)]
    assert scored["rouge1"] == pytest.approx(rouges, abs=1e-12)
    assert scored["bleu1"] == pytest.approx(Bleu(1).compute_score(*sides, verbose=0)[1][0], abs=1e-12)
    assert scored["cider"] == pytest.approx(list(Cider().compute_score(*sides)[1]), abs=1e-12)
    assert ("CIDEr weighs words by their rarity" in scored.err) == (count < 95)
    assert "captions are empty after preprocessing" in scored.err


def test_only_two_raw_empty_captions_score_one(cli):
    scored = score(cli, write_dataset(["", ".", "", "a b"], ["", ".", "a", ""]), *LEXICAL)
    assert scored["rouge1"] == [1, 0, 0, 0]
    assert scored["cider"] == [0, 0, 0, 0]


@pytest.mark.parametrize("run", ["blip", "random_forest"])
def test_meteor_matches_the_oracles_in_any_locale(cli, shared, java, monkeypatch, run):
    if run == "random_forest":
        monkeypatch.setenv("LC_ALL", "C")
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=tr -Duser.country=TR -Dfile.encoding=ASCII")
    totals = json.loads((shared / "oracles" / "totals.json").read_text())[run]
    scored = score(cli, real_run(shared, run), "--metrics", "meteor", *settings("meteor", corpus=True))
    assert scored["meteor"] == pytest.approx(column(shared / "oracles" / f"lexical_{run}.csv", "meteor"), abs=1e-6)
    assert scored.totals["meteor"] == pytest.approx(totals["meteor_corpus"], abs=1e-9)


def test_meteor_keeps_awkward_captions_in_line(cli, java, monkeypatch):
    monkeypatch.setattr("harness.metrics.lexical.paraphrases.usable_paraphrases", lambda *_: b"")
    awkward = ["", "a ||| b", "left\nlung\r\nmass", "left\u2028lung\x85mass", "EVAL", "肺 😀", "word " * 3000]
    candidates = [*awkward, "", "left lung mass"]
    scored = score(
        cli, write_dataset(candidates, ["left lung mass"] * 7 + ["", "left lung mass"]), "--metrics", "meteor"
    )
    assert scored["meteor"] == [0, 0, 1, 1, 0, 0, 0, 0, 1]
    assert scored.totals["meteor"] == pytest.approx(3 / 9)


@pytest.mark.skipif(os.name == "nt", reason="needs an executable script")
@pytest.mark.parametrize(
    ("ending", "reason"),
    [("time.sleep(600)", "no answer in 2 s"), ("sys.exit('OutOfMemoryError')", "OutOfMemoryError")],
)
def test_a_java_that_stalls_or_dies_is_reported(cli, tmp_path, monkeypatch, ending, reason):
    monkeypatch.setattr("harness.metrics.lexical.paraphrases.usable_paraphrases", lambda *_: b"")
    monkeypatch.setattr(meteor, "FEWEST_PAIRS_A_PROCESS", 1)
    monkeypatch.setattr(meteor, "_cores", lambda: 2)
    script = f"import sys, time\nif '-jar' in sys.argv:\n print('Segment 1 score:\\t0.5', flush=True); {ending}"
    (tmp_path / "java").write_text(f"#!{sys.executable}\n{script}")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(meteor, "PATIENCE", 2)
    scored = score(cli, write_dataset(["a b", "c", "d"], ["a b", "c", "d"]), "--metrics", "meteor", status=1)
    assert f"METEOR stopped at image_2 ({reason})" in scored.err


def test_meteor_without_java_names_the_remedy(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install one" in score(cli, write_dataset(["a b"], ["a b"]), "--metrics", "meteor", status=2).err


def test_concept_scores_match_the_organizers(cli, shared):
    data = shared / "data" / "clef2024-concepts"
    given = [data / "runs" / "densenet.csv", "--data", data, "--split", "valid", "--protocol", "clef2026"]
    scored = score(cli, given, "--set", "f1_secondary.gold=main")
    assert scored.totals == pytest.approx({"f1": 0.595443723, "f1_secondary": 0.919800995}, abs=1e-9)


def test_secondary_f1_without_manual_concepts_is_an_empty_cell(cli):
    dataset = write_dataset(["C0040405"], ["C0040405"], task="concepts")
    scored = score(cli, dataset)
    assert scored.totals == {"f1": 1} and "concepts_manual.csv" in scored.err
    assert "concepts_manual.csv" in score(cli, dataset, "--metrics", "f1_secondary", status=2).err
    assert harness.score_concepts(["C0040405"], ["C0040405"]) == {"f1": 1}


def test_f1_of_a_single_label_is_not_passed_off_as_its_accuracy(cli):
    Path("gold.csv").write_text("id,labels\na,Edema\nb,\nc,\n")
    Path("run.csv").write_text("id,labels\na,\nb,Edema\nc,\n")
    assert "label_f1" in score(cli, ["run.csv", "--gold", "gold.csv", "--free-labels"], status=2).err


def test_the_tokenizer_stops_only_splits_off_full_stops():
    from pycocoevalcap.rouge.rouge import Rouge

    ours, gold = ["No mass, no Effusion. 1.5 cm.", "clear ."], ["no mass, effusion. A 1.5 cm drain.", "Lungs clear."]
    split = [{at: [" ".join(text.replace(".", " .").split())] for at, text in enumerate(side)} for side in (gold, ours)]
    found = harness.score_texts(ours, gold, "rouge_l", set={"rouge_l.tokenizer": "stops"})
    assert found["rouge_l"] == pytest.approx(Rouge().compute_score(*split)[0])


def test_f1_equals_scikit_learn(cli):
    from sklearn.metrics import f1_score

    draw, pool = random.Random(0), [f"C{number:07}" for number in range(8)]
    ours, gold = ([draw.sample(pool, draw.randint(0, 4)) for _ in range(60)] for _ in range(2))
    rows = [[";".join(row) for row in side] for side in (ours, gold)]
    expected = [
        f1_score([c in truth for c in pool], [c in guess for c in pool], zero_division=1)
        for guess, truth in zip(ours, gold, strict=True)
    ]
    assert [] in ours and [] in gold
    assert score(cli, write_dataset(*rows, task="concepts"), "--metrics", "f1")["f1"] == pytest.approx(expected)


@pytest.mark.parametrize(("protocol", "expected"), [("clef2024", [1, math.nan, 0]), ("clef2025", [2 / 3, 1, 0])])
def test_secondary_f1_counts_the_editions_curated_concepts(cli, protocol, expected):
    ours = ["C0040405;C0920367;C0000001", "C0920367", "C0000001"]
    manual = ["C0040405;C0000002", "C0920367", "C0817096"]
    scored = score(cli, write_dataset(ours, ours, task="concepts", manual=manual), "--protocol", protocol)
    assert scored["f1_secondary"] == pytest.approx(expected, nan_ok=True)
    counted = [value for value in expected if not math.isnan(value)]
    assert scored.totals["f1_secondary"] == pytest.approx(sum(counted) / len(counted))


def test_concepts_are_cleaned_and_limited_whatever_their_source():
    gold = SimpleNamespace(ids=["first"], concepts=[["C0000001", "c0000002"]])
    assert F1().score([[" c0000001", "C0000001", ""]], gold).per_image == [2 / 3]
    with pytest.raises(harness.InputError, match="first has 101 concepts"):
        F1().score([[f"C{number:07}" for number in range(101)]], gold)


def test_meaningless_concept_scores_carry_a_warning(cli):
    scored = score(cli, write_dataset(["C0000001"], ["C0000002"], task="concepts", manual=["C0000002"]))
    assert scored.totals == {"f1": 0}
    assert "No predicted concept occurs" in scored.err and "nothing to score" in scored.err


def test_listing_metrics_imports_nothing_heavy():
    heavy = {"torch", "numpy", "transformers", "nltk", "medcat", "evaluate"}
    code = f"import sys, harness.metrics; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
