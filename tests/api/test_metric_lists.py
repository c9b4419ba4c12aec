import json
import math
import runpy
import struct

import metric_models
import numpy as np
import pyarrow.parquet
import pytest
import transformers
from metric_support import score, settings, synthetic_captions, write_dataset, write_rows
from support import ROOT
from tensorboardX.proto.event_pb2 import Event

import harness

LEXICAL = "rouge1,bleu1,bleu4,rouge_l,cider"


@pytest.mark.parametrize("options", [{}, {"protocol": "rocov2"}, {"numbers": "words"}])
def test_texts_score_as_their_files_do_and_leave_no_file(cli, tmp_path, options):
    sides = [*synthetic_captions(1, 40), "", ' a "b"\n', ""], [*synthetic_captions(2, 40), "", "a b ", "c"]
    found = harness.score_texts(np.array(sides[0]), ([text] for text in sides[1]), LEXICAL.split(","), **options)
    assert not any(tmp_path.iterdir())
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    run, _, data, *_ = write_dataset(*sides)
    assert found == score(cli, [run, "--gold", data / "valid_captions.csv"], "--metrics", LEXICAL, *flags).totals
    assert list(found) == LEXICAL.split(",") and all(type(value) is float for value in found.values())


def test_concepts_score_as_their_files_do(cli):
    ours, gold, manual = ["C0040405;c0000001", "", "C0817096"], ["C0000001", "", "C0040405"], ["C0040405", "", ""]
    expected = score(cli, write_dataset(ours, gold, task="concepts", manual=manual)).totals
    assert expected == {"f1": pytest.approx(5 / 9), "f1_secondary": 1}
    assert harness.score_concepts(ours, gold, manual=manual) == expected
    assert harness.score_concepts([{"C0040405", "c0000001"}, (), ["C0817096"]], gold, "f1") == {"f1": expected["f1"]}
    sides = [["Edema", "Lung Opacity"], []], ["edema", "Fracture"]
    assert harness.score_concepts(*sides, "label_f1", free_labels=True) == {"label_f1": 0.5}


def test_a_model_is_loaded_once_until_it_is_freed(cli, tmp_path, monkeypatch):
    metric_models.roberta(tmp_path / "roberta", layers=2)
    options, sides = {"model": tmp_path / "roberta", "layer": 2}, (synthetic_captions(1, 9), synthetic_captions(2, 9))
    flags = ["--metrics", "bertscore,rouge1", *settings("bertscore", **options)]
    expected = score(cli, write_dataset(*sides), *flags).totals
    loads, load, files = [], transformers.AutoModel.from_pretrained, set(tmp_path.rglob("*"))
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda *a, **k: loads.append(a) or load(*a, **k))
    common = {"set": {"bertscore": options}, "device": "cpu"}
    assert harness.score_texts(*sides, "bertscore,rouge1", **common) == pytest.approx(expected, abs=1e-6)
    harness.score_texts(["no mass"], ["a mass"], "rouge1")
    harness.score_texts(["no mass"], ["a mass"], "bertscore", keep_models=False, **common)
    assert len(loads) == 1
    harness.score_texts(["no mass"], ["a mass"], "bertscore", keep_models=False, **common)
    assert len(loads) == 2 and set(tmp_path.rglob("*")) == files


def test_a_plug_ins_corpus_and_combined_metrics():
    class Length(harness.Metric):
        name = "length"

        def score(self, candidates, references):
            lengths = [(len(ours), len(theirs)) for ours, theirs in zip(candidates, references.captions, strict=True)]
            return harness.Scores.pooled("ratio", lengths)

    class Twice(harness.Metric):
        name = "twice"

        def combines(self):
            return ["length"]

        def combine(self, parts):
            return [2 * value for value in parts["length"].per_image]

    found = harness.score_texts(["a", "bbb"], ["cccc", "d"], "twice,length", plugin=[Length, Twice])
    assert found == {"twice": 3.25, "length": 0.8}


@pytest.mark.parametrize(
    ("function", "candidates", "references", "message"),
    [
        ("score_texts", "a mass", "a lung", "candidates is a str"),
        ("score_texts", ["a"], {"id": "a"}, "references is a dict"),
        ("score_texts", ["a"], ["a", "b"], "1 candidates and 2 references"),
        ("score_texts", [], [], "nothing to score"),
        ("score_texts", ["a", math.nan], ["a", "b"], r"candidates\[1\] is nan"),
        ("score_texts", [["a", "b"]], ["a"], r"candidates\[0\] .* one string an image"),
        ("score_texts", [[5, 17]], ["a"], r"candidates\[0\] is \[5, 17\]"),
        ("score_texts", ["a" * 10**6], ["a"], "over the limit"),
        ("score_concepts", [["Lung"]], [["C0000001"]], r"candidates\[0\]: .* is not a CUI"),
        ("score_concepts", [[0, 1]], [["C0000001"]], "a list of CUIs"),
        ("score_concepts", [None], [["C0000001"]], "a list of CUIs"),
    ],
    ids=range(11),
)
def test_wrong_lists_are_refused(function, candidates, references, message):
    with pytest.raises(harness.InputError, match=message):
        getattr(harness, function)(candidates, references, "rouge1,f1")


def test_a_metric_of_images_is_refused():
    with pytest.raises(harness.Unavailable, match="needs the images"):
        harness.score_texts(["a"], ["a"], "clipscore")


def logged_scalars(folder):
    """An event file holds records of a length, a checksum, the event and another checksum."""
    scalars = {}
    for path in folder.rglob("events.out.tfevents.*"):
        with path.open("rb") as file:
            while head := file.read(12):
                event = Event.FromString(file.read(struct.unpack("<QI", head)[0] + 4)[:-4])
                scalars |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    return scalars


def test_the_example_logs_a_trainers_scores_to_tensorboard(tmp_path):
    metric_models.roberta(tmp_path / "roberta", layers=1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "roberta")
    sizes = {"vocab_size": len(tokenizer), "d_model": 8, "d_ff": 8, "d_kv": 4, "num_layers": 1, "num_heads": 2}
    ends = {"pad_token_id": tokenizer.pad_token_id, "decoder_start_token_id": tokenizer.pad_token_id}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, **ends))
    # A model that copies its input, so that the expected scores are known.
    model.generate = lambda input_ids, **others: input_ids
    sides = synthetic_captions(1, 6), synthetic_captions(2, 6)
    rows = [tokenizer(ours, text_target=theirs) for ours, theirs in zip(*sides, strict=True)]
    caption_trainer = runpy.run_path(ROOT / "examples" / "compute_metrics.py")["caption_trainer"]
    quick = {"num_train_epochs": 2, "per_device_eval_batch_size": 2, "save_strategy": "no", "use_cpu": True}
    caption_trainer(model, tokenizer, rows, rows, **quick).train()
    logged = logged_scalars(tmp_path / "out")
    expected = harness.score_texts(*sides, "bleu4,rouge_l,cider", protocol="rocov2")
    assert expected["rouge_l"] > 0
    for step in (1, 2):
        assert {name: logged[f"eval/{name}", step] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "labels.parquet"])
def test_a_gold_file_of_any_name_scores_as_its_dataset_does(cli, tmp_path, name):
    sides = synthetic_captions(1, 5), synthetic_captions(2, 5)
    dataset = write_dataset(*sides)
    rows = [{"image_id": f"image_{index}", "caption": text} for index, text in enumerate(sides[1])]
    write_rows(tmp_path / "labels.csv", "Caption", sides[1])
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, reversed(rows))))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "labels.parquet")
    expected = score(cli, dataset, "--metrics", LEXICAL).totals
    assert score(cli, [dataset[0], "--gold", name], "--metrics", LEXICAL).totals == pytest.approx(expected)
    assert harness.score(dataset[0], gold=name, metrics=LEXICAL)[0]["scores"] == pytest.approx(expected)
    assert {row["dataset"] for row in harness.leaderboard()} == {"labels", dataset[2].name}


def test_a_wrong_gold_file_is_refused(cli, tmp_path):
    run = write_rows(tmp_path / "run.csv", "CUIs", ["C0000001", "C0000002"])
    write_rows(tmp_path / "captions.csv", "Caption", ["a mass", "a lung"])
    write_rows(tmp_path / "short.csv", "CUIs", ["C0000001"])
    for flags, message in [
        (["absent.csv"], "is not a file"),
        (["."], "is not a file"),
        (["captions.csv"], "holds concepts, where captions are expected"),
        (["captions.csv", "--task", "concepts"], "holds captions, not concepts"),
        (["short.csv"], "1 unknown id"),
        (["short.csv", "--data", "."], "takes the place of --data"),
    ]:
        assert message in cli("score", run, "--gold", *flags, status=2).err
