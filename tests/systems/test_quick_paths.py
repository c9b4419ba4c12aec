"""The quick ways to train, encode and sample give what the plain ones do."""

import copy
from types import SimpleNamespace

import miniature
import numpy as np
import pytest
import torch

import harness
from harness.execution.job import Job
from harness.execution.settings import load_settings
from harness.systems.encoders.encoder import FrozenEncoder, open_encoder
from harness.systems.models.language_training import caption_examples, language_trainer, with_lora
from harness.systems.models.options import LanguageTrainingOptions
from harness.toolkit.packing import PackedLinear, can_pack
from harness.toolkit.search.sampling import _draw
from harness.toolkit.training import products


@pytest.fixture(params=["Intel", "AMD"])
def products_by_onednn(request, monkeypatch):
    """The calls of oneDNN, as on a processor of this maker."""
    calls, multiply = [], products.multiply
    monkeypatch.setattr(products, "default_products_are_slow", lambda: request.param == "AMD")
    monkeypatch.setattr(products, "multiply", lambda *given: calls.append(1) or multiply(*given))
    yield
    assert bool(calls) == (request.param == "AMD" and can_pack())


@pytest.mark.parametrize(("seed", "lora", "tied"), [(0, 0, False), (1, 0, True), (2, 4, False)])
def test_a_step_has_the_loss_and_gradients_of_transformers(products_by_onednn, seed, lora, tied):
    torch.manual_seed(seed)
    ours = miniature.t5(50, dropout_rate=0.0, tie_word_embeddings=tied)
    with_lora(ours, lora)
    plain, passes = copy.deepcopy(ours), []
    mask = (torch.arange(160) < torch.randint(1, 161, (16, 1))).long()
    inputs = {"input_ids": torch.randint(2, 50, (16, 160)) * mask, "attention_mask": mask}
    targets = [torch.randint(1, 50, (length,)) for length in torch.randint(1, 30, (16,)).tolist()]
    labels = torch.nn.utils.rnn.pad_sequence(targets, batch_first=True, padding_value=-100)
    wanted = plain(**inputs, labels=labels).loss
    wanted.backward()
    torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)

    def tokenizer(captions, verbose):
        return SimpleNamespace(input_ids=[each.tolist() for each in targets])

    ours.encoder.register_forward_hook(lambda *_: passes.append(1))
    examples = caption_examples(ours, tokenizer, ["any"] * 16, 99, lambda rows: inputs)
    total = language_trainer(ours, LanguageTrainingOptions(), "cpu")._update(examples, list(range(16)), rate=0.0)
    assert total.item() / sum(examples.sizes) == pytest.approx(wanted.item(), rel=1e-5) and len(passes) > 1
    gradients = [{name: each.grad for name, each in model.named_parameters()} for model in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)


def test_a_users_layers_keep_their_biases_and_second_gradients(products_by_onednn):
    torch.manual_seed(0)
    model, inputs = (
        torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 1)),
        torch.randn(200, 5),
    )

    def gradients():
        outputs = model(inputs.requires_grad_())
        [slopes] = torch.autograd.grad(outputs.sum(), inputs, create_graph=True)
        return torch.autograd.grad(outputs.square().mean() + slopes.square().mean(), list(model.parameters()))

    with products.faster_products(model):
        ours = gradients()
    torch.testing.assert_close(ours, gradients())


# EVA multiplies by its layers' weights without calling them.
@pytest.mark.parametrize("architecture", ["test_resnet", "test_convnext", "test_vit", "eva02_tiny_patch14_224"])
def test_a_frozen_encoder_gives_the_plain_features_and_keeps_bf16_apart(squares, tmp_path, monkeypatch, architecture):
    monkeypatch.setattr("harness.toolkit.packing.default_products_are_slow", lambda: True)
    torch.manual_seed(0)
    folder = str(miniature.save_timm(tmp_path / "encoder", architecture))
    with Job(load_settings(limit=10)) as job:
        images = job.split("captions").images
    part = SimpleNamespace(version="1", cache=harness.Cache(tmp_path), device="cpu", checkpoint_digests={"encoder": ""})
    with torch.no_grad():
        encoder, positions = open_encoder(folder, 112).eval(), list(range(10))
        plain = encoder(images, positions)
        augmented = encoder(images, positions, [f"{digest}:1" for digest in images.digests])
    half, full = (FrozenEncoder(part, folder, 112, "gem", precision) for precision in ("bf16", "fp32"))
    errors = [(each.features(images)[:] - plain).norm() / plain.norm() for each in (half, full)]
    assert errors[1] < 1e-5 < errors[0] < 0.05
    assert (full.features(images, copy=1)[:] - augmented).norm() / augmented.norm() < 1e-5
    is_packed = any(isinstance(each, PackedLinear) for each in full._encoder.modules())
    assert is_packed == (can_pack() and architecture != "test_resnet")


def test_bf16_reaches_each_system_with_a_frozen_encoder(small_systems, tmp_path):
    encoder = miniature.save_timm(tmp_path / "encoder", "test_vit")
    for system, options in [("knn", {}), ("cnn_ffnn", {"epochs": 1, "pooling": "native"})]:
        expression = harness.spec(system, encoder=str(encoder), image_size=32, **options)
        runs = [harness.evaluate(expression, encoder_precision=each)[0] for each in ("fp32", "bf16")]
        assert miniature.rows_of(runs[0]) != miniature.rows_of(runs[1])
    with pytest.raises(harness.InputError, match="precision=bf16"):
        harness.evaluate("cnn_ffnn(finetune=true, encoder_precision=bf16)")


@pytest.mark.parametrize("top_p", [0.01, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("temperature", [0.3, 1.0, 4.0])
def test_a_draw_is_the_best_of_the_sorted_nucleus(top_p, temperature):
    chance = np.random.default_rng(0)
    # Rounded, so that some tokens tie.
    log_probs, noise = chance.normal(size=(200, 60)).round(1).astype("f4"), chance.gumbel(size=(200, 60))
    log_probs[:, :5] = -np.inf
    wanted = []
    for row, added in zip(log_probs.astype(float), noise, strict=True):
        scores = (row - row.max()) / temperature
        ranked = np.sort(scores)[::-1]
        mass = np.exp(ranked).cumsum()
        wanted.append(
            np.where(scores < ranked[np.searchsorted(mass, top_p * mass[-1])], -np.inf, scores + added).argmax()
        )
    prompt = SimpleNamespace(top_p=top_p, temperature=temperature)
    assert _draw(torch.from_numpy(log_probs), noise, prompt).tolist() == wanted
