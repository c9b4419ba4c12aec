"""`toolkit.Trainer` beyond its usual use: the last epoch, several processes, and a full GPU."""

import pytest
import torch

import harness
from harness import toolkit

NONE = toolkit.Examples(lambda rows: pytest.fail("there are no such examples"), [])


def line(**keywords):
    """A trainer, and examples on which training first helps and then harms."""
    torch.manual_seed(0)
    model, inputs = torch.nn.Linear(2, 1), torch.randn(40, 2)
    examples = [
        toolkit.Examples(lambda rows, w=weight: ((model(inputs[rows]) - w * inputs[rows, :1]) ** 2).sum(), [1] * 40)
        for weight in (3, 1)
    ]
    options = toolkit.TrainingOptions(epochs=keywords.pop("epochs", 20), learning_rate=0.05, patience=2)
    return toolkit.Trainer(model, options, "cpu", **keywords), *examples


def test_keep_last_trains_every_epoch_with_or_without_validation_and_resumes(tmp_path_factory):
    trainer, train, valid = line(keep_last=True)
    losses = trainer.fit(train, valid, tmp_path_factory.mktemp("validated"))
    assert len(losses) == 20 and trainer.mean_loss(valid) == losses[-1] > 2 * min(losses)

    scratch = tmp_path_factory.mktemp("blind")
    for epochs in (5, 20, 20):
        blind, train, _ = line(keep_last=True, epochs=epochs)
        own = blind.fit(train, NONE, scratch)
    assert len(own) == 20 and own == sorted(own, reverse=True)
    assert torch.equal(blind.model.weight, trainer.model.weight)


def test_repeating_a_fit_on_the_same_examples_gives_its_model(tmp_path_factory):
    (first, train, valid), (second, again, _) = line(), line()
    losses = first.fit(train, valid, tmp_path_factory.mktemp("first"))
    second.repeat(again, losses, tmp_path_factory.mktemp("second"))
    assert losses[-1] > min(losses) and torch.equal(first.model.weight, second.model.weight)


def test_the_best_epoch_cannot_be_chosen_without_validation(tmp_path):
    trainer, train, _ = line()
    with pytest.raises(harness.InputError, match="no validation examples"):
        trainer.fit(train, NONE, tmp_path)
