"""What can go wrong on a GPU, as far as a CPU can show it."""

import os
import socket
import subprocess
import sys
from functools import partial

import miniature
import numpy as np
import pytest
import torch
import two_processes
from safetensors.torch import load_file
from test_trainer import line

import harness
from harness import toolkit
from harness.execution.distributed.cluster import _cuda_gpus
from harness.execution.machine import Device
from harness.toolkit.precision import exact_float32
from harness.toolkit.search.batch import caption


@pytest.fixture
def four_gpus(monkeypatch):
    current = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    return current


def test_each_process_of_a_launch_gets_its_own_gpu(four_gpus, monkeypatch):
    assert [Device(name)() for name in ("auto", "cuda", "cuda:3")] == ["cuda", "cuda", "cuda:3"]
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert [Device(name)() for name in ("auto", "cuda")] == four_gpus == ["cuda:2"] * 2
    assert Device("cpu")() == "cpu"
    with pytest.raises(harness.InputError, match="cannot share cuda:0"):
        Device("cuda:0")()


def test_two_processes_normalize_batches_as_one_does(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launch = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    launch |= {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, two_processes.__file__, tmp_path_factory.mktemp("together")]
    started = [subprocess.Popen(command, env=os.environ | launch | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    try:
        alone = two_processes.train(tmp_path_factory.mktemp("alone"))
        assert [process.wait(300) for process in started] == [0, 0]
    finally:
        for process in started:
            process.kill()
    for rank in "01":
        # Counting the short batch twice moves the unbiased variance a little.
        together = load_file(f"rank-{rank}")
        torch.testing.assert_close(together.pop("1.running_var"), alone["1.running_var"], rtol=0.05, atol=0)
        torch.testing.assert_close(together, {name: alone[name] for name in together}, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_no_room_for_adams_state_gives_a_remedy(tmp_path, monkeypatch, error):
    def step(*_):
        raise error

    trainer, train, valid = line()
    monkeypatch.setattr(torch.optim.AdamW, "step", step)
    with pytest.raises(harness.HarnessError, match=r"Adam's state.*lora=16"):
        trainer.fit(train, valid, tmp_path)


@pytest.mark.parametrize("chosen", ["tf32", "ieee"])
def test_exact_float32_overrides_and_restores_the_users_choice(request, chosen):
    operations = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    for operation in operations:
        request.addfinalizer(partial(setattr, operation, "fp32_precision", operation.fp32_precision))
        operation.fp32_precision = chosen
    with torch.autocast("mps", torch.float16), torch.autocast("cpu"):
        with exact_float32():
            assert [operation.fp32_precision for operation in operations] == ["ieee"] * 2
            assert not any(map(torch.is_autocast_enabled, ["cpu", "mps"]))
        assert torch.is_autocast_enabled("mps")
    assert [operation.fp32_precision for operation in operations] == [chosen] * 2


def test_fp16_training_on_mps_leaves_the_skipping_of_overflows_to_the_scaler():
    def skips_by_itself(device, precision):
        trainer = toolkit.Trainer(torch.nn.Linear(2, 2), toolkit.TrainingOptions(precision=precision), device)
        return bool(trainer._optimizer.defaults["fused"])

    assert not skips_by_itself("mps", "fp16") and skips_by_itself("mps", "bf16") and skips_by_itself("cpu", "fp16")


@pytest.mark.parametrize(
    ("kind", "count"), [("M1", 0), ("M3-Max", 0), ("Intel-GPU-Max-1550", 0), ("M60", 2), ("A100", 2)]
)
def test_only_rays_gpus_with_cuda_are_counted(kind, count):
    resources = {"CPU": 8.0, "GPU": 2.0, f"accelerator_type:{kind}": 1.0}
    assert _cuda_gpus([{"Alive": alive, "Resources": resources} for alive in (True, False)]) == count


def test_a_t5_that_overflows_float16_gives_the_tokens_of_generate():
    torch.manual_seed(0)
    tokenizer = miniature.word_piece_tokenizer()
    model = miniature.t5(len(tokenizer)).eval()
    for block in model.decoder.block:
        block.layer[1].EncDecAttention.o.weight.data *= 6e4
    inputs = {"input_ids": torch.randint(3, len(tokenizer), (3, 5))}
    outputs = []
    model.half().decoder.block[0].layer[1].register_forward_hook(lambda *call: outputs.append(call[2][0]))
    expected = tokenizer.batch_decode(model.generate(**inputs, min_new_tokens=1, max_new_tokens=1)[:, 1:])
    assert outputs[0].isinf().any()
    [found] = caption(harness.Prompt(model, tokenizer, inputs, beams=1, min_tokens=1, max_tokens=1), [None])
    assert [each.value for each in found] == [text.replace("<pad>", "").strip() for text in expected]


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_neighbours_found_by_torch_are_those_found_by_numpy(k):
    vectors, ids = np.random.default_rng(k).normal(size=(600, 8)), [f"image{row}" for row in range(600)]
    # Any device but "cpu" takes the GPU's path.
    indexes = [toolkit.NeighbourIndex(vectors, ids, device) for device in ("cpu", "cpu:0")]
    for names in (None, [*ids[:300], *["unknown"] * 300]):
        (rows, cosines), (other_rows, other_cosines) = (index.search(vectors, k, names) for index in indexes)
        np.testing.assert_allclose(other_cosines, cosines, atol=1e-6)
        assert (rows == other_rows).mean() > 0.999


def test_without_symbolic_links_a_converted_checkpoint_is_copied_once(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(22, "A required privilege is not held by the client")

    monkeypatch.setattr(type(tmp_path), "symlink_to", refuse)
    (tmp_path / "old" / "tokenizer").mkdir(parents=True)
    torch.save({"table": torch.ones(2)}, "old/pytorch_model.bin", _use_new_zipfile_serialization=False)
    for name in ("config.json", "tokenizer/vocab.txt"):
        (tmp_path / "old" / name).write_text("first")
    twin = harness.locate("old")
    os.utime(twin / "tokenizer/vocab.txt", (0, 0))
    (tmp_path / "old" / "config.json").write_text("second")
    assert harness.locate("old") == twin and (twin / "config.json").read_text() == "second"
    assert (twin / "tokenizer/vocab.txt").stat().st_mtime == 0 and not (twin / "pytorch_model.bin").exists()
