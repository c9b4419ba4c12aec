import gzip
import json
import random
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from metric_coco import tokenized, toolkit_scores
from metric_support import read_rows, score, score_split, settings, synthetic_captions, write_dataset

import harness
from harness.execution.scoring.metric_set import total_of
from harness.metrics.lexical import meteor
from harness.metrics.lexical.meteor_text import normalised
from harness.metrics.lexical.paraphrases import usable_paraphrases
from harness.metrics.lexical.treebank import treebank_tokens
from harness.plugins.pooling import pool

LEXICAL = "bleu1,bleu2,bleu3,bleu4,rouge_l,meteor,cider"
PIECES = """lung CT T2 a B x s d o n v pp com jpg e.g. vs. Fig. No. etc. Dr. mm 3 12 3.5 1,000 1/2 2020 100 The A it’s
patient's don't cannot X-ray and/or µm é α ² ° × ± ≥ – — ‐ “ ” ‘ ’ ` ' " ( ) [ ] { } < > = + - * / \\ . , ; : ? ! % & #
@ _ ~ ^ | $ ... &amp; &lt; <i> </i> ½ … → 😀 肺 ™ İ \u200b"""


def awkward_captions(seed, count):
    draw, pieces = random.Random(seed), [*PIECES.split(), "\xa0", "\u2009", "\t", "\n"]
    return [
        "".join(draw.choice(pieces) + draw.choice(["", " ", " "]) for _ in range(draw.randint(1, 7)))
        for _ in range(count)
    ]


def stored_score(tmp_path, scored, metric):
    folder = tmp_path / "home" / "runs" / json.loads(scored.out)[0]["run"]
    return folder, json.loads((folder / "scores.json").read_text())["evaluations"][-1]["scores"][metric]


def test_tokens_equal_the_toolkits_on_real_and_awkward_captions(shared, java):
    real = [row["Caption"] for row in read_rows(shared / "data" / "clef2024-valid" / "valid_captions.csv")]
    captions = [*real, *awkward_captions(0, 4000), "type B.", "The end", "type B.", "the end"]
    assert treebank_tokens(captions) == [text for [text] in tokenized([text] for text in captions).values()]


def test_a_line_break_of_any_kind_leaves_the_captions_in_line():
    captions = [f"left{each}lung" for each in "\n\r\x0b\x0c\x85\u2028\u2029"]
    assert treebank_tokens(captions) == ["left lung"] * len(captions)


@pytest.fixture
def few_paraphrases(java, tmp_path, monkeypatch):
    """Both sides get a short table of paraphrases, since the toolkit takes a quarter of a minute to load its own."""
    table, jar = tmp_path / "data" / "paraphrase-en.gz", meteor._jar()
    table.parent.mkdir()
    table.write_bytes(gzip.compress(b"1\nchest ct\nscan\n1\nmass\npleural effusion\n1\nkidney\nlung\n"))
    shutil.copyfile(jar, tmp_path / jar.name)
    monkeypatch.setattr(meteor, "_jar", lambda: tmp_path / jar.name)
    monkeypatch.setattr("pycocoevalcap.meteor.meteor.METEOR_JAR", str(tmp_path / jar.name))


def test_scores_equal_the_toolkits(cli, few_paraphrases):
    candidates = [*synthetic_captions(1, 150), *awkward_captions(1, 50), "", "", "lung", "a a a a a", "2 1/2 cm"]
    references = [*synthetic_captions(2, 150), *awkward_captions(2, 50), "", "lung", "...", "a a", "2 1/2 cm wide"]
    scored = score(cli, write_dataset(candidates, references), "--protocol", "rocov2", "--metrics", LEXICAL)
    for name, (total, per_image) in toolkit_scores(candidates, [[text] for text in references]).items():
        assert total > 1e-3 and scored.totals[name] == pytest.approx(total, abs=1e-12)
        assert scored[name] == pytest.approx(list(per_image), abs=1e-12)


@pytest.mark.parametrize("protocol", ["rocov2", "r2gen"])
def test_several_references_score_as_in_the_toolkit_with_and_without_its_tokenizer(
    few_paraphrases, monkeypatch, protocol
):
    monkeypatch.setattr(meteor, "FEWEST_PAIRS_A_PROCESS", 100)
    monkeypatch.setattr(meteor, "_cores", lambda: 3 if protocol == "r2gen" else 1)
    draw = random.Random(0)
    texts = [*synthetic_captions(1, 400), *synthetic_captions(2, 200, longest=3), *awkward_captions(1, 200)]
    # Without its tokenizer, the toolkit's METEOR loses its place at a line break.
    texts = [text.replace("\n", "  ").replace("|||", "|") for text in texts]
    candidates = [*draw.choices(texts, k=200), "", "a a a b", "a b c", "left ||| lung", "Dr. A. Lung is seen"]
    references = [draw.choices(texts, k=draw.randint(1, 5)) for _ in range(200)]
    references += [
        ["lung", "."],
        ["a a b", "a b b"],
        ["a b c d", "a b"],
        ["left lung"],
        ["dr . a . lung", "A. Lung is seen"],
    ]
    found = score_split(candidates, references, LEXICAL, protocol=protocol)
    for name, (total, per_image) in toolkit_scores(candidates, references, protocol == "rocov2").items():
        assert total > 1e-3 and total_of(found[name]) == pytest.approx(total, abs=1e-12), name
        assert found[name].per_image == pytest.approx(list(per_image), abs=1e-12), name


def test_meteors_normalisation_equals_the_programs(java):
    with zipfile.ZipFile(meteor._jar()) as jar:
        listed = jar.read("nonbreaking/english.prefixes").decode().split()
    texts = [f"{word}. {after}" for word in listed for after in ("Lung", "3", "")]
    texts += [text.replace("\n", "  ") for text in awkward_captions(3, 3000)]
    texts += treebank_tokens(awkward_captions(4, 3000))
    command = ["java", "-Dfile.encoding=UTF-8", "-cp", meteor._jar(), "edu.cmu.meteor.util.Normalizer", "en", "true"]
    output = subprocess.run(command, input="\n".join([*texts, ""]).encode(), capture_output=True, check=True).stdout
    assert list(map(normalised, texts)) == output.decode().lower().split("\n")[:-1]


def test_exactly_the_usable_paraphrases_are_kept_in_order(tmp_path, monkeypatch):
    draw, words = random.Random(0), ["a", "of", "lung", "pneumothorax", "é", "hepatosplenomegaly"]

    def phrases(count, longest):
        return [" ".join(draw.choices(words, k=draw.randint(1, longest))) for _ in range(count)]

    def holds(texts, phrase):
        return any(f" {phrase} " in f" {text} " for text in texts)

    ours, theirs = [*phrases(20, 12), ""], phrases(20, 12)
    entries = [*zip(phrases(2000, 7), phrases(2000, 3), strict=True), (" ".join(max(ours, key=len).split()[:7]), "a")]
    table = tmp_path / "table.gz"
    table.write_bytes(gzip.compress("".join(f"0.5\n{one}\n{other}\n" for one, other in entries).encode()))
    usable = [
        (a, b) for a, b in entries if (holds(ours, a) and holds(theirs, b)) or (holds(theirs, a) and holds(ours, b))
    ]
    assert 100 < len(usable) < 1500 and usable[-1] == entries[-1]
    monkeypatch.setattr("harness.metrics.lexical.paraphrases._BLOCK_BYTES", 70)
    for _ in ("cold", "cached"):
        kept = usable_paraphrases(table, ours, theirs, harness.Cache(tmp_path / "cache"))
        assert kept.decode() == "".join(f"1\n{one}\n{other}\n" for one, other in usable)
    table.write_bytes(table.read_bytes()[:-20])
    with pytest.raises(harness.Unavailable, match="force-reinstall"):
        usable_paraphrases(table, ours, theirs, harness.Cache(tmp_path / "cache"))


def test_the_released_names_keep_their_meaning_outside_rocov2(cli, tmp_path):
    dataset = write_dataset(["A 3 cm mass.", "lung"], ["a 4 cm mass", "left lung"])
    mixed = score(cli, dataset, "--metrics", "bleu1,bleu2")
    assert mixed.totals == pytest.approx({"bleu1": (1 + np.exp(-1)) / 2, "bleu2": (4 / 5 / 3) ** 0.5 * np.exp(-0.2)})
    assert "computes bleu1 as ImageCLEFmedical does" in mixed.err
    released = stored_score(tmp_path, mixed, "bleu1")[1]
    assert released["signature"] == "bleu1|numbers:token|corpus:False|v:1" and released["unconfirmed"]
    coco = score(cli, dataset, "--metrics", "bleu1,bleu2", "--protocol", "rocov2")
    assert coco.totals == pytest.approx({"bleu1": 4 / 5 * np.exp(-0.2), "bleu2": mixed.totals["bleu2"]})
    assert "ImageCLEFmedical" not in coco.err and not stored_score(tmp_path, coco, "bleu1")[1]["unconfirmed"]
    as_clef = score(cli, dataset, "--metrics", "bleu1,bleu2", *settings("bleu2", tokenizer="clef", corpus=False))
    assert as_clef["bleu2"][0] == pytest.approx(1) and "ImageCLEFmedical" not in as_clef.err


def test_stored_statistics_give_the_score_of_any_resample(cli, tmp_path):
    sides = synthetic_captions(1, 60), synthetic_captions(2, 60)
    folder, stored = stored_score(tmp_path, score(cli, write_dataset(*sides), "--metrics", "bleu3"), "bleu3")
    rows = np.array([json.loads(line) for line in (folder / stored["statistics"]["file"]).read_text().splitlines()])
    for drawn in np.random.default_rng(0).integers(60, size=(3, 60)):
        expected = harness.score_texts(*([side[index] for index in drawn] for side in sides), "bleu3")["bleu3"]
        assert pool(stored["pooling"], rows[drawn].sum(axis=0)) == pytest.approx(expected, abs=1e-12)
