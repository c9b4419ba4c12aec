"""The training loop: mixed precision, gradient accumulation, several processes, and a checkpoint each epoch."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from ...console import progress, say, warn
from ...errors import HarnessError, InputError
from ...memory import halving, if_out_of_memory
from .options import TrainingOptions
from .processes import Processes, SharedBatchNorm, is_first_process, normalizes_batches
from .products import faster_products

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_BATCHES_SORTED_TOGETHER = 8
_NO_ROOM_FOR_THE_OPTIMIZER = (
    "Training runs out of GPU memory whatever the batch: with its gradient and Adam's state, each trained weight takes "
    "16 bytes. Train fewer weights, as with lora=16, or use a larger GPU or --device cpu."
)


@dataclass
class Examples:
    """Training or validation data, known to the trainer only by position."""

    loss: Callable[[list[int]], torch.Tensor]
    """The summed loss of the examples at these positions."""
    sizes: Sequence[int]
    """What each adds to the divisor of the loss, such as its number of tokens."""


class Trainer:
    """Trains the weights of `model` that require gradients, with AdamW and early stopping.

    The model must be on `device` already, and `clip` is the largest norm of the gradients. Under `accelerate launch`
    they are summed across processes once an update, so each process can halve its own pieces of a batch,
    unless the model has batch normalization, which takes its statistics from all processes.
    With `keep_last` it trains every epoch and keeps the last one, and needs no validation examples.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        options: TrainingOptions,
        device: str,
        clip: float | None = None,
        keep_last: bool = False,
    ):
        self.model, self.options, self.device, self._clip = model, options, torch.device(device), clip
        self._piece, self._keep_last = options.train_batch, keep_last
        self._processes = Processes(self.device)
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        # The fused step on MPS cannot skip an update whose fp16 gradients overflowed.
        fused = (self.device.type, options.precision) != ("mps", "fp16")
        self._optimizer = torch.optim.AdamW(
            self._weights.values(), options.learning_rate, weight_decay=options.weight_decay, fused=fused
        )
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=options.precision == "fp16")

    def fit(self, train: Examples, valid: Examples, scratch: Path, name: str = "the model") -> list[float]:
        """Leave the kept epoch's weights in the model, and return each epoch's validation loss.

        Without validation examples, the epoch's mean training loss stands in for it.
        Each epoch is saved in `scratch`, so that an interrupted call resumes. `name` is for messages.
        """
        if not len(train.sizes) or not (len(valid.sizes) or self._keep_last):
            raise InputError(f"{name} has no training or no validation examples. Check the data and max_words.")

        def measure(epoch: int, total: torch.Tensor) -> float:
            return self.mean_loss(valid) if len(valid.sizes) else self._mean(total, train)

        return self._run(train, measure, self.options.epochs, scratch, name)

    def repeat(self, train: Examples, losses: Sequence[float], scratch: Path, name: str = "the model") -> None:
        """Train as the `fit` that returned `losses` did, at its rates and up to its kept epoch, without validating."""

        def measure(epoch: int, total: torch.Tensor) -> float:
            return losses[epoch] if math.isfinite(self._mean(total, train)) else math.nan

        self._run(train, measure, self._kept(list(losses)) + 1, scratch, name)

    @if_out_of_memory(_NO_ROOM_FOR_THE_OPTIMIZER)
    def _run(
        self, train: Examples, measure: Callable[[int, torch.Tensor], float], epochs: int, scratch: Path, name: str
    ) -> list[float]:
        """`measure` gives an epoch's loss, from its number and this process's summed training loss."""
        losses = self._resume(scratch)
        self._processes.copy_from_first(self._weights.values())
        steps = math.ceil(len(train.sizes) / self.options.train_batch)
        while len(losses) < epochs and len(losses) - 1 - self._kept(losses) < self.options.patience:
            epoch = len(losses)
            # Seeded by the epoch, so that a resumed run equals an undisturbed one.
            chance = np.random.default_rng([self.options.seed, epoch])
            torch.manual_seed(int(chance.integers(2**31)) + self._processes.rank)
            self.model.train()
            total = torch.zeros(1, device=self.device)
            with progress(f"Training {name}, epoch {epoch + 1}", steps) as advance:
                for step, batch in enumerate(self._batches(train.sizes, chance)):
                    total += self._update(train, batch, self._rate(epoch * steps + step, steps, losses))
                    advance(1)
            losses.append(measure(epoch, total))
            if not math.isfinite(losses[-1]):
                raise HarnessError(f"{name} diverged. Lower learning_rate, or use precision bf16 or fp32.")
            if self._processes.rank == 0:
                self._save(scratch, losses)
        self._processes.wait()
        if losses and not self._keep_last:
            self.model.load_state_dict(load_file(scratch / f"best-{_best(losses)}"), strict=False)
        self._processes.wait()
        self._optimizer.state.clear()
        self.model.zero_grad()
        self.model.eval()
        return losses

    @staticmethod
    def is_first_process() -> bool:
        """Whether this process is the one that writes files."""
        return is_first_process()

    def save(self, path: Path) -> None:
        """The model's whole state, as safetensors."""
        if is_first_process():
            save_tensors(self.model.state_dict(), path)

    def mean_loss(self, examples: Examples) -> float:
        self.model.eval()
        mine = np.argsort(examples.sizes, kind="stable")[self._processes.rank :: self._processes.count].tolist()
        total = torch.zeros(1, device=self.device)
        with torch.no_grad(), progress("Validating", len(mine)) as advance:
            for start in range(0, len(mine), self.options.train_batch):
                batch = mine[start : start + self.options.train_batch]
                total += self._in_pieces(batch, lambda piece: examples.loss(piece).float())
                advance(len(batch))
        return self._mean(total, examples)

    def _mean(self, total: torch.Tensor, examples: Examples) -> float:
        return self._processes.sum(total).item() / sum(examples.sizes)

    def _kept(self, losses: list[float]) -> int:
        return len(losses) - 1 if self._keep_last else _best(losses)

    def _batches(self, sizes: Sequence[int], chance: np.random.Generator) -> list[list[int]]:
        """Shuffled, with examples of similar length together to spare padding."""
        order, size = chance.permutation(len(sizes)).tolist(), self.options.train_batch
        window = size * _BATCHES_SORTED_TOGETHER
        order = [
            i for at in range(0, len(order), window) for i in sorted(order[at : at + window], key=sizes.__getitem__)
        ]
        batches = [order[at : at + size] for at in range(0, len(order), size)]
        return [batches[index] for index in chance.permutation(len(batches))]

    def _rate(self, step: int, steps_an_epoch: int, losses: list[float]) -> float:
        rate = self.options.learning_rate
        if self.options.schedule == "plateau":
            return rate / 10 ** sum(loss >= min(losses[:epoch]) for epoch, loss in enumerate(losses) if epoch)
        if self.options.schedule == "linear":
            steps = steps_an_epoch * self.options.epochs
            return rate * min((step + 1) / max(1, steps // 20), (steps - step) / steps)
        return rate

    def _update(self, examples: Examples, batch: list[int], rate: float) -> torch.Tensor:
        """One step. Returns the summed loss of this process's share."""
        divisor = sum(examples.sizes[index] for index in batch)

        def backward(piece: list[int]) -> torch.Tensor:
            loss = examples.loss(piece).float()
            with torch.autocast(self.device.type, enabled=False):
                self._scaler.scale(loss / divisor).backward()
            return loss.detach()

        share = batch[self._processes.rank :: self._processes.count]
        if self._processes.count == 1 or not normalizes_batches(self.model):
            total = self._in_pieces(share, backward)
        elif len(batch) >= self._processes.count:
            total = self._in_step(share, backward)
        else:
            # Every process has to take part, so each takes the whole of this short batch.
            divisor *= self._processes.count
            total = self._in_step(batch, backward) / self._processes.count
        if self._processes.count > 1:
            # A process whose share of a short batch is empty has not scaled anything yet.
            self._scaler.scale(torch.zeros(1, device=self.device))
            for weight in self._weights.values():
                weight.grad = self._processes.sum(torch.zeros_like(weight) if weight.grad is None else weight.grad)
        self._scaler.unscale_(self._optimizer)
        if self._clip:
            torch.nn.utils.clip_grad_norm_(self._weights.values(), self._clip)
        self._optimizer.param_groups[0]["lr"] = rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return total

    def _in_step(self, share: list[int], work: Callable[[list[int]], torch.Tensor]) -> torch.Tensor:
        """The processes meet in each batch normalization, so none can go back and take smaller pieces."""
        self.model.zero_grad()
        remedy = "Training runs out of GPU memory. Lower train_batch, use precision=bf16, or launch on more GPUs."
        with if_out_of_memory(remedy), self._arithmetic(), SharedBatchNorm(self._processes):
            return work(share)

    def _in_pieces(self, batch: list[int], work: Callable[[list[int]], Any]) -> Any:
        """The sum of `work` over the batch, started again in smaller pieces when memory runs out."""

        def attempt(size: int) -> Any:
            self.model.zero_grad()
            with self._arithmetic():
                return sum(work(batch[at : at + size]) for at in range(0, len(batch), size))

        def halved(size: int) -> None:
            self._piece = size
            warn(f"Out of GPU memory: accumulating each batch in pieces of {size}.")

        hopeless = "Training runs out of GPU memory even on one example. Try lora=16 and precision=bf16."
        return halving(attempt, max(1, min(self._piece, len(batch))), halved, hopeless)

    @contextmanager
    def _arithmetic(self) -> Iterator[None]:
        dtype = _DTYPES.get(self.options.precision)
        with torch.autocast(self.device.type, dtype=dtype, enabled=dtype is not None), faster_products(self.model):
            yield

    def _changing(self) -> dict[str, torch.Tensor]:
        stored = self.model.state_dict().keys()
        statistics = {name: buffer for name, buffer in self.model.named_buffers() if name in stored}
        return {name: tensor.detach().contiguous() for name, tensor in (self._weights | statistics).items()}

    def _save(self, folder: Path, losses: list[float]) -> None:
        best = f"best-{_best(losses)}"
        if _best(losses) == len(losses) - 1 and not self._keep_last:
            save_tensors(self._changing(), folder / best)
        moments = {
            f"optimizer/{index}/{name}": tensor
            for index, state in self._optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        about = {"losses": losses, "scaler": self._scaler.state_dict()}
        save_tensors(self._changing() | moments, folder / "last", {"about": json.dumps(about)})
        for path in folder.iterdir():
            if path.name not in (best, "last"):
                path.unlink()

    def _resume(self, folder: Path) -> list[float]:
        if not (folder / "last").exists():
            return []
        # safetensors reports any failure to open as a missing file, and starting afresh would overwrite the epochs.
        for path in [folder / "last", *folder.glob("best-*")]:
            path.open("rb").close()
        try:
            with safe_open(folder / "last", "pt") as file:
                about = json.loads(file.metadata()["about"])
            with safe_open(folder / ("last" if self._keep_last else f"best-{_best(about['losses'])}"), "pt"):
                tensors = load_file(folder / "last")
        except (FileNotFoundError, SafetensorError):
            return []
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for name in [name for name in tensors if name.startswith("optimizer/")]:
            _, index, kind = name.split("/")
            moments.setdefault(int(index), {})[kind] = tensors.pop(name).clone()
        self.model.load_state_dict(tensors, strict=False)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        self._scaler.load_state_dict(about["scaler"])
        say(f"Resuming after epoch {len(about['losses'])}")
        return about["losses"]


def _best(losses: list[float]) -> int:
    return losses.index(min(losses)) if losses else -1


def save_tensors(tensors: dict[str, torch.Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    """As safetensors. The file is whole or absent, even after a power cut."""
    draft = path.with_name(f".{path.name}")
    try:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, draft, metadata)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
