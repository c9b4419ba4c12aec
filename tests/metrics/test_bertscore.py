import json
import random
import shutil
from functools import partial

import metric_models
import pytest
import torch
import transformers
from metric_support import column, read_rows, score, settings, synthetic_captions, write_dataset
from safetensors.torch import load_file, save_file

import harness
from harness.data.split import subset
from harness.execution.job import Job
from harness.execution.settings import load_settings
from harness.metrics import BertScore
from harness.metrics.runtime import batching
from harness.metrics.semantic import encoder, packed

ONLY = ("--metrics", "bertscore")


@pytest.fixture
def tiny(shared):
    """The oracle's pairs, and the flags for its checkpoint."""
    pairs = read_rows(shared / "oracles" / "tiny_pairs.csv")
    sides = [pair["Candidate"] for pair in pairs], [pair["Reference"] for pair in pairs]
    return sides, [*ONLY, *settings("bertscore", model=shared / "oracles" / "tiny-deberta", layer=3)]


@pytest.fixture
def small(tmp_path):
    metric_models.roberta(tmp_path / "roberta", layers=3)
    return [*ONLY, *settings("bertscore", model=tmp_path / "roberta", layer=2)]


@pytest.fixture
def batches(monkeypatch):
    """The (texts, tokens, layers) of each batch that RoBERTa is given."""
    seen, forward = [], transformers.RobertaModel.forward

    def spy(self, input_ids, **others):
        texts = int((input_ids == self.config.bos_token_id).sum())
        seen.append((texts, input_ids.numel(), len(self.encoder.layer)))
        return forward(self, input_ids=input_ids, **others)

    monkeypatch.setattr(transformers.RobertaModel, "forward", spy)
    return seen


@pytest.mark.parametrize(("tokens", "window"), [(1, 1), (200, 700), (16384, 10**6)])
def test_deberta_matches_the_oracle_at_any_batch_size_cold_and_warm(cli, shared, tiny, monkeypatch, tokens, window):
    monkeypatch.setattr(batching, "CPU_TOKENS", tokens)
    monkeypatch.setattr(encoder, "WINDOW_TOKENS", window)
    sides, flags = tiny
    for idf in (False, True):
        for measure in ("f1", "precision", "recall"):
            scored = score(cli, write_dataset(*sides), *flags, *settings("bertscore", idf=idf, measure=measure))
            expected = column(shared / "oracles" / "tiny_deberta.csv", measure + "_idf" * idf)
            assert scored["bertscore"] == pytest.approx(expected, abs=1e-5)
            assert ("idf weights come from only 64" in scored.err) == idf


def test_deberta_loads_from_an_old_classifiers_torch_file(cli, shared, tiny, tmp_path):
    source, folder = shared / "oracles" / "tiny-deberta", tmp_path / "mnli"
    folder.mkdir()
    for name in ("vocab.json", "merges.txt", "tokenizer_config.json"):
        shutil.copyfile(source / name, folder / name)
    config = json.loads((source / "config.json").read_text())
    config |= {"architectures": ["DebertaForSequenceClassification"], "pos_att_type": "c2p|p2c"}
    (folder / "config.json").write_text(json.dumps(config))
    weights = metric_models.renamed(load_file(source / "model.safetensors"), ("^", "deberta."))
    weights |= {"classifier.weight": torch.zeros(3, 32), "config": config}
    torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    sides, flags = tiny
    scored = score(cli, write_dataset(*sides), *flags, *settings("bertscore", model=folder))
    assert scored["bertscore"] == pytest.approx(column(shared / "oracles" / "tiny_deberta.csv", "f1"), abs=1e-5)


def test_roberta_base_matches_the_oracle(cli, shared):
    data = shared / "data" / "clef2024-valid"
    dataset = [data / "runs" / "blip.csv", "--data", data, "--split", "valid", "--limit", 500, "--protocol", "quick"]
    for idf in (False, True):
        for measure in ("f1", "precision", "recall"):
            scored = score(cli, dataset, *ONLY, *settings("bertscore", idf=idf, measure=measure))
            expected = column(shared / "oracles" / "bertscore_roberta_base.csv", measure + "_idf" * idf)
            assert scored["bertscore"] == pytest.approx(expected, abs=1e-5)


def test_a_further_run_encodes_only_its_new_captions(cli, small, batches):
    references = [f"the {word} is seen" for word in ("liver", "lung", "mass", "scan")]
    first = score(cli, write_dataset(["a large mass", "A large mass.", "the lung is seen", ""], references), *small)
    assert sum(texts for texts, _, _ in batches) == 4
    assert {layers for _, _, layers in batches} == {2}
    batches.clear()
    second = score(cli, write_dataset(["a large mass", "no fracture", "the lung is seen", ""], references), *small)
    assert batches == [(1, batches[0][1], 2)]
    assert [a == b for a, b in zip(first["bertscore"], second["bertscore"], strict=True)] == [True, False, True, True]


def test_the_cache_is_not_shared_between_layers_precisions_or_weights(cli, small, tmp_path):
    dataset = write_dataset(synthetic_captions(1, 5), synthetic_captions(2, 5))
    variants = [[], settings("bertscore", layer=3), settings("bertscore", dtype="bfloat16")]
    variants.append(settings("bertscore", precision="bf16"))
    values = [score(cli, dataset, *small, *flags).totals["bertscore"] for flags in variants]
    assert values[2:] == pytest.approx([values[0]] * 2, abs=0.02)
    other = metric_models.shake(transformers.RobertaModel.from_pretrained(tmp_path / "roberta"), seed=1)
    other.save_pretrained(tmp_path / "roberta")
    values.append(score(cli, dataset, *small).totals["bertscore"])
    assert len(set(values)) == 5


@pytest.mark.parametrize("kind", encoder._PACKABLE)
def test_texts_laid_end_to_end_get_the_vectors_that_each_gets_alone(kind):
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, intermediate_size=8, max_position_embeddings=14)
    model = metric_models.shake(transformers.AutoModel.from_config(config)).eval()
    draw = random.Random(0)
    texts = [draw.choices(range(3, 50), k=length) for length in (12, 7, 7, 7, 2, 7, 1)]
    alone = torch.cat([model(torch.tensor([text]))[0][0] for text in texts])
    model.set_attn_implementation(packed.ATTENTION)
    torch.testing.assert_close(packed.encode_end_to_end(model, texts, "cpu"), alone)


def test_metrics_that_share_a_model_encode_each_text_once(small, batches, tmp_path):
    class Recall(BertScore):
        name = "recall"

    model = {"model": tmp_path / "roberta", "layer": 2}
    options = {"bertscore": model, "recall": model | {"measure": "recall", "idf": True}}
    sides = ["a mass", "a mass", "the lung"], ["the lung", "no fracture", "a large mass"]
    harness.score_texts(*sides, "bertscore,recall", set=options, plugin=Recall, device="cpu", keep_models=False)
    assert sum(texts for texts, _, _ in batches) == 4


@pytest.mark.parametrize("has_instructions", [False, True])
def test_bf16_is_near_the_oracle_and_warns_where_it_is_slow(cli, shared, tiny, monkeypatch, has_instructions):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions, "avx2": True})
    sides, flags = tiny
    scored = score(cli, write_dataset(*sides), *flags, *settings("bertscore", precision="bf16"))
    expected = column(shared / "oracles" / "tiny_deberta.csv", "f1")
    assert scored["bertscore"] == pytest.approx(expected, abs=5e-3)
    assert scored["bertscore"] != pytest.approx(expected, abs=1e-5)
    assert ("far slower" in scored.err) != has_instructions
    both = settings("bertscore", precision="bf16", dtype="float16")
    assert "exclude each other" in score(cli, write_dataset(*sides), *flags, *both, status=2).err


def test_the_callers_precision_settings_change_no_score(cli, shared, tiny, request):
    convolutions = torch.backends.cudnn.conv
    request.addfinalizer(partial(setattr, convolutions, "fp32_precision", convolutions.fp32_precision))
    convolutions.fp32_precision = "ieee"
    sides, flags = tiny
    with torch.autocast("cpu", torch.bfloat16):
        scored = score(cli, write_dataset(*sides), *flags)
    assert scored["bertscore"] == pytest.approx(column(shared / "oracles" / "tiny_deberta.csv", "f1"), abs=1e-5)


def test_a_damaged_or_absent_cache_changes_no_score(cli, small, tmp_path, monkeypatch):
    sides = synthetic_captions(1, 20), synthetic_captions(2, 20)
    expected = score(cli, write_dataset(*sides), *small)["bertscore"]
    entries = [path for path in (tmp_path / "home" / "cache" / "values").rglob("*") if path.is_file()]
    assert len(entries) >= 35
    for path in entries[::2]:
        path.write_bytes(path.read_bytes()[:-20])
    assert score(cli, write_dataset(*sides), *small)["bertscore"] == pytest.approx(expected, abs=1e-6)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "capped"))
    monkeypatch.setenv("HARNESS_CACHE_GB", "0")
    assert score(cli, write_dataset(*sides), *small)["bertscore"] == pytest.approx(expected, abs=1e-6)


def test_batches_keep_to_the_budget_and_halve_when_memory_runs_out(cli, small, batches, tmp_path, monkeypatch):
    sides = synthetic_captions(1, 80), synthetic_captions(2, 80)
    expected = score(cli, write_dataset(*sides), *small)["bertscore"]
    assert 900 < max(tokens for _, tokens, _ in batches) <= batching.CPU_TOKENS
    forward, refused = transformers.RobertaModel.forward, []

    def cramped(self, input_ids, **others):
        if input_ids.numel() > 150:
            refused.append(input_ids.numel())
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(self, input_ids=input_ids, **others)

    monkeypatch.setattr(transformers.RobertaModel, "forward", cramped)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "other"))
    assert score(cli, write_dataset(*sides), *small)["bertscore"] == pytest.approx(expected, abs=1e-6)
    assert 1 <= len(refused) <= 3
    too_long = score(cli, write_dataset(["lung " * 300], ["lung"]), *small, status=1)
    assert "runs out of GPU memory even on one" in too_long.err


def test_a_workers_slice_takes_its_idf_from_the_whole_split(cli, small, tmp_path):
    candidates, references = synthetic_captions(1, 12), synthetic_captions(2, 12)
    dataset = write_dataset(candidates, references)
    expected = score(cli, dataset, *small, *settings("bertscore", idf=True))["bertscore"]
    options = {"bertscore": {"model": str(tmp_path / "roberta"), "layer": 2, "idf": True}}
    with Job(load_settings(data=dataset[2], split="valid", set=options)) as job:
        split, metric = job.split("captions"), job.metric_set("quick").ready("bertscore").metric
        assert metric.score(candidates[8:], subset(split, split.ids[8:])).per_image == pytest.approx(expected[8:])


def test_empty_and_overlong_captions(cli, small):
    scored = score(cli, write_dataset(["", "", ".", "a", "lung " * 900], ["", "a", ".", "", "lung " * 1000]), *small)
    assert scored["bertscore"] == pytest.approx([1, 0, 0, 0, 1], abs=1e-6)
    assert "longer than the model's 512 tokens" in scored.err


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, folder / "model.safetensors")


def make_shallow(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 1}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (drop_a_weight, "lacks 1 of the model's weights"),
        (make_shallow, "has 1 layers, so there is no layer 2"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "did not load"),
        (lambda folder: (folder / "config.json").write_text("{"), "is not valid JSON"),
        (lambda folder: [(folder / name).unlink() for name in ("vocab.json", "merges.txt")], "has no tokenizer files"),
        (shutil.rmtree, "There is no checkpoint"),
    ],
)
def test_a_bad_checkpoint_is_an_error_and_never_a_score(cli, small, tmp_path, damage, message):
    damage(tmp_path / "roberta")
    assert message in score(cli, write_dataset(["a mass"], ["a lung"]), *small, status=2).err
