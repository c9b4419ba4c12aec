import json
import shutil

import metric_models
import numpy as np
import pytest
import torch
from metric_support import column, read_rows, score, settings, write_dataset
from safetensors.torch import load_file

from harness.metrics.runtime import batching
from harness.metrics.semantic.tf_bundle import read_variables

# Written by TensorFlow 2.22 for: layer/bias = [0, 1, 2], layer/kernel = [[0, 1, 2], [3, 4, 5]], step = int64 7.
TENSORFLOW_INDEX = bytes.fromhex(
    "00000608011a020801000a0f6c617965722f626961730801120412020803280c35e909503f0606156b65726e656c080112081202080212"
    "020803200c281835c0db3d1700040d73746570080912002024280835bbd79f1100000000010000000059c24d82000000000100000000c0"
    "f2a1b000010274005f000000000100000000539ea3256408710e0000000000000000000000000000000000000000000000000000000000"
    "0000000000000057fb808b247547db"
)


@pytest.fixture
def sides(shared):
    pairs = read_rows(shared / "oracles" / "tiny_pairs.csv")
    return [pair["Candidate"] for pair in pairs], [pair["Reference"] for pair in pairs]


@pytest.fixture
def copy(shared, tmp_path):
    (tmp_path / "copy").mkdir()
    for file in (shared / "oracles" / "tiny-bleurt").iterdir():
        shutil.copyfile(file, tmp_path / "copy" / file.name)
    return tmp_path / "copy"


def rate(cli, sides, model, metric="bleurt", status=0):
    return score(cli, write_dataset(*sides), "--metrics", metric, *settings(metric, model=model), status=status)


@pytest.mark.parametrize("tokens", [1, 300, 16384])
def test_the_oracle_is_matched_at_any_batch_size_cold_and_warm(cli, shared, sides, monkeypatch, tokens):
    monkeypatch.setattr(batching, "CPU_TOKENS", tokens)
    monkeypatch.setattr(batching, "IMAGES_A_PART", tokens)
    for _ in ("cold", "warm"):
        scored = rate(cli, sides, shared / "oracles" / "tiny-bleurt")
        assert scored["bleurt"] == pytest.approx(column(shared / "oracles" / "tiny_bleurt.csv", "bleurt"), abs=1e-5)
        assert "longer than the model's 512 tokens" in scored.err


def test_a_torch_file_loads_as_on_the_hub(cli, shared, sides, copy):
    torch.save(load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    expected = column(shared / "oracles" / "tiny_bleurt.csv", "bleurt")
    assert rate(cli, sides, copy)["bleurt"] == pytest.approx(expected, abs=1e-5)


def test_clinical_bleurt_reads_a_tensorflow_export(cli, sides, copy, tmp_path):
    metric_models.tensorflow_bleurt(tmp_path / "clinical", copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"hidden_act": "gelu_new"}))
    scored = rate(cli, sides, tmp_path / "clinical", "clinical_bleurt")
    assert scored["clinical_bleurt"] == pytest.approx(rate(cli, sides, copy)["bleurt"], abs=1e-5)

    shard = tmp_path / "clinical" / "variables" / "variables.data-00000-of-00001"
    shard.write_bytes(shard.read_bytes()[:-100])
    assert "did not load" in rate(cli, sides, tmp_path / "clinical", "clinical_bleurt", status=2).err


def test_an_index_written_by_tensorflow_is_read(tmp_path):
    (tmp_path / "v.index").write_bytes(TENSORFLOW_INDEX)
    (tmp_path / "v.data-00000-of-00001").write_bytes(np.array([0, 1, 2, 0, 1, 2, 3, 4, 5], "<f4").tobytes() + bytes(8))
    variables = {name: values.tolist() for name, values in read_variables(tmp_path / "v").items()}
    assert variables == {"layer/bias": [0, 1, 2], "layer/kernel": [[0, 1, 2], [3, 4, 5]]}


def test_a_missing_or_wrong_checkpoint_names_the_remedy(cli, shared, copy):
    sides = ["a mass"], ["a lung"]
    unnamed = score(cli, write_dataset(*sides), "--metrics", "clinical_bleurt", status=2)
    assert "--set clinical_bleurt.model=DIR" in unnamed.err
    assert "is not a BLEURT checkpoint" in rate(cli, sides, shared / "oracles" / "tiny-deberta", status=2).err
    (copy / "spm.model").unlink()
    assert "spm.model is missing" in rate(cli, sides, copy, status=2).err
