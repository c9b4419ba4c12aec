"""The tagger's loss on labelled images."""

from collections.abc import Sequence

import torch

import harness
from harness import toolkit

from .network import Maps, Network

_FOCUS = 4
_MARGIN = 0.05


def examples(
    network: Network, splits: Sequence[harness.Split], concepts: list[str], augment: bool = False
) -> toolkit.Examples:
    """The images of these splits with their concepts, as the trainer takes them."""
    readers = [network.reader(split.images, augment) for split in splits]
    places = [(source, position) for source, split in enumerate(splits) for position in range(len(split))]
    targets = torch.from_numpy(toolkit.multi_hot([row for split in splits for row in split.concepts], concepts))
    summed = _asymmetric if network.options.loss == "asymmetric" else _cross_entropy

    def loss(rows: list[int]) -> torch.Tensor:
        rows = sorted(rows, key=lambda row: places[row][0])
        wanted = [[places[row][1] for row in rows if places[row][0] == source] for source in range(len(splits))]
        found = [read(positions) for read, positions in zip(readers, wanted, strict=True) if positions]
        maps = Maps(torch.cat([each.values for each in found]), [count for each in found for count in each.counts])
        return summed(network(maps).float(), targets[rows].to(network.device).float())

    return toolkit.Examples(loss, [1] * len(places))


def _cross_entropy(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")


def _asymmetric(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Not timm's, which sums over the batch in some releases and averages in others."""
    probability = logits.sigmoid()
    excess = (probability - _MARGIN).clamp(min=0)
    present = (1 - probability) * torch.nn.functional.logsigmoid(logits)
    return -torch.where(wanted > 0, present, excess**_FOCUS * torch.log1p(-excess)).sum()
