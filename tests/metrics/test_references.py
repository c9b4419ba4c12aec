"""Several references an image, against the reference libraries. test_metric_coco.py has the COCO toolkit's metrics."""

import importlib
import random

import metric_models
import pytest
import transformers
from metric_support import plain_preprocess, score_split, split_of, synthetic_captions, write_dataset
from rouge_score.rouge_scorer import RougeScorer

import harness
from harness.data.dataset import open_dataset
from harness.metrics.lexical import bleu
from harness.store.workspace import Workspace

CANDIDATES = [f"lung {text}" for text in synthetic_captions(1, 20)]
REFERENCES = [[f"{text} mass" for text in synthetic_captions(10 + image, 1 + image % 5)] for image in range(20)]
CLEANED = list(map(plain_preprocess, CANDIDATES)), [list(map(plain_preprocess, texts)) for texts in REFERENCES]


def test_rouge1_equals_rouge_score():
    scorer = RougeScorer(["rouge1"])
    expected = [scorer.score_multi(theirs, ours)["rouge1"].fmeasure for ours, theirs in zip(*CLEANED, strict=True)]
    assert score_split(CANDIDATES, REFERENCES, "rouge1")["rouge1"].per_image == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("idf", [False, True])
def test_bertscore_equals_bert_score(tmp_path, monkeypatch, idf):
    metric_models.roberta(tmp_path / "roberta", layers=2)
    library = importlib.import_module("bert_score.score")
    # transformers 5 ignores the library's request for a prefix space.
    tokenizer = transformers.AutoTokenizer.from_pretrained("roberta", add_prefix_space=True, model_max_length=512)
    monkeypatch.setattr(library, "get_tokenizer", lambda *_: tokenizer)
    expected = library.score(*CLEANED, model_type="roberta", num_layers=2, idf=idf, batch_size=1, nthreads=0)
    for measure, values in zip(("precision", "recall", "f1"), expected, strict=True):
        options = {"model": tmp_path / "roberta", "layer": 2, "idf": idf, "measure": measure}
        found = score_split(CANDIDATES, REFERENCES, "bertscore", bertscore=options)["bertscore"]
        assert found.per_image == pytest.approx(values.tolist(), abs=1e-6)


def test_refclipscore_takes_the_closest_reference_and_clipscore_none(tmp_path):
    metric_models.clip(tmp_path / "clip")
    folder = write_dataset(CANDIDATES[:6], CANDIDATES[:6], metric_models.synthetic_images(6))[2]
    images = open_dataset(folder, Workspace(), None).split("valid").images
    options = {name: {"model": tmp_path / "clip"} for name in ("clipscore", "refclipscore")}

    def scored(references):
        split = split_of(references=references, captions=[texts[0] for texts in references], images=images)
        found = score_split(CANDIDATES[:6], split, "clipscore,refclipscore", **options)
        return found["clipscore"].per_image, found["refclipscore"].per_image

    singly = [scored([[texts[index % len(texts)]] for texts in REFERENCES[:6]]) for index in range(5)]
    fits, harmonic = scored(REFERENCES[:6])
    assert fits == singly[0][0] and harmonic != singly[0][1]
    assert harmonic == pytest.approx(list(map(max, *(each[1] for each in singly))), abs=1e-6)


def test_the_order_and_repeats_of_references_change_no_best_or_clipped_score():
    draw = random.Random(0)
    mixed = [draw.sample(texts * 2, 2 * len(texts)) for texts in REFERENCES]
    for protocol in ("clef2024", "r2gen_raw"):
        first, second = (
            score_split(CANDIDATES, each, "rouge1,bleu1,bleu3,rouge_l,cider", protocol) for each in (REFERENCES, mixed)
        )
        for name, scores in first.items():
            assert max(scores.per_image) > 0 and second[name].per_image == pytest.approx(scores.per_image)


def test_a_metric_whose_library_takes_one_reference_says_so(shared):
    with pytest.raises(harness.Unavailable, match="bleurt cannot run: It takes one reference"):
        score_split(CANDIDATES, REFERENCES, "bleurt", bleurt={"model": shared / "oracles" / "tiny-bleurt"})


def test_labels_that_are_not_cuis_have_an_f1_and_no_secondary_one():
    many = [f"Finding {number}" for number in range(120)]
    gold = split_of(concepts=[["Cardiomegaly", "Pleural Effusion"], [], many])
    with pytest.raises(harness.Unavailable, match="not CUIs"):
        score_split([["cardiomegaly"], [], many], gold, "f1_secondary")
    found = score_split([["cardiomegaly"], [], many], gold, "f1")
    assert found["f1"].per_image == [2 / 3, 1, 1] and not found["f1"].notes
    assert "the gold's own labels" in score_split([["C0018800"], [], []], gold, "f1")["f1"].notes[0]


def test_bleu_is_the_same_whatever_the_blocks_that_it_is_counted_in(monkeypatch):
    whole = score_split(CANDIDATES, REFERENCES, "bleu4")["bleu4"]
    bleu._counts.cache_clear()
    monkeypatch.setattr(bleu, "_IMAGES_A_BLOCK", 3)
    assert len(CANDIDATES) > 3 and score_split(CANDIDATES, REFERENCES, "bleu4")["bleu4"] == whole
