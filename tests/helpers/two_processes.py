"""Trains a small network with batch normalization, alone or as each process of a launch."""

import os
import sys
from pathlib import Path

import torch

from harness import toolkit


class Activated(torch.nn.BatchNorm2d):
    """As timm builds them."""

    def forward(self, inputs):
        return super().forward(inputs).tanh()


def train(folder):
    torch.manual_seed(0)
    # The last batch has one example, which is fewer than there are processes.
    inputs, targets = torch.randn(15, 2, 3, 3) * torch.arange(1, 16).view(-1, 1, 1, 1), torch.randn(15, 1)
    torch.manual_seed(int(os.environ.get("RANK", "0")))
    layers = torch.nn.Conv2d(2, 4, 2, bias=False), Activated(4), torch.nn.Flatten(), torch.nn.Linear(16, 1)
    model = torch.nn.Sequential(*layers)
    examples = toolkit.Examples(lambda rows: (model(inputs[rows]) - targets[rows]).square().sum(), [1] * 15)
    options = toolkit.TrainingOptions(epochs=3, train_batch=7, learning_rate=0.02)
    losses = toolkit.Trainer(model, options, "cpu", keep_last=True).fit(examples, toolkit.Examples(None, []), folder)
    return model.state_dict() | {"losses": torch.tensor(losses)}


if __name__ == "__main__":
    from safetensors.torch import save_file

    save_file(train(Path(sys.argv[1])), f"rank-{os.environ['RANK']}")
