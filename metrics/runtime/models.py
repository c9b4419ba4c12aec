"""Finding, checking and loading the models of neural metrics. The heavy libraries load on first use."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import harness
from harness import toolkit

if TYPE_CHECKING:
    import torch

Shared = TypeVar("Shared")


class ModelOptions(harness.Options):
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    """The model's precision. Only float32 gives the organizers' scores."""
    model: harness.Checkpoint


class ModelMetric(harness.Metric):
    Options = ModelOptions


def share(metric: harness.Metric, key: tuple, build: Callable[[], Shared]) -> Shared:
    """One object for all metrics and runs of a command, and in Python for later calls too."""
    if key not in metric.shared:
        metric.shared[key] = build()
    return metric.shared[key]


def if_present(name: str) -> Path | None:
    """The checkpoint, if it is on this machine already. `check` must not download."""
    try:
        return harness.locate(name, download=False)
    except harness.Unavailable:
        return None


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except OSError:
        raise harness.Unavailable(f"{path} is missing. Give the folder that holds the whole checkpoint.") from None
    except ValueError as error:
        raise harness.Unavailable(f"{path} is not valid JSON ({error}). Fetch the checkpoint again.") from None
    if not isinstance(config, dict):
        raise harness.Unavailable(f"{path} is not a model's configuration. Fetch the checkpoint again.")
    return config


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Keep transformers' loading reports out of our output, and blame a failure on the checkpoint."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with toolkit.without_remote_code(path):
            yield
    except (harness.HarnessError, ImportError, MemoryError):
        raise
    except Exception as error:  # each file format's reader has its own errors
        reason = " ".join(str(error).split())[:300]
        raise harness.Unavailable(
            f"The checkpoint {path} did not load ({type(error).__name__}: {reason}). Check that it is complete "
            "and of the kind that this metric takes."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def refuse_missing(names: Sequence[str], path: Path) -> None:
    """A weight that the checkpoint lacks would stay random, and so would the score."""
    if names:
        raise harness.Unavailable(
            f"{path} lacks {len(names)} of the model's weights, such as {min(names)}. Give a complete checkpoint."
        )


def load_tokenizer(folder: Path) -> Any:
    with loading(folder):
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise harness.Unavailable(f"{folder} has no tokenizer files. Add those of the model.")
    return tokenizer


def for_inference(model: Any, metric: ModelMetric, pack: bool = True) -> Any:
    """The model on the metric's device and in its precision. Without `pack`, its layers stay torch's own."""
    import torch

    model = model.eval().requires_grad_(False).to(metric.device, getattr(torch, metric.options.dtype))
    if metric.options.dtype == "bfloat16":
        warn_of_slow_bfloat16(metric)
    if pack and metric.device == "cpu" and metric.options.dtype == "float32":
        toolkit.pack_linear_layers(model)
    return model


def warn_of_slow_bfloat16(metric: harness.Metric) -> None:
    import torch

    features: Mapping[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    if metric.device == "cpu" and not any(present for name, present in features.items() if "bf16" in name):
        harness.warn(
            f"{metric.name}: torch finds no bfloat16 instructions in this CPU, and without them bfloat16 is "
            "far slower than the default, float32."
        )


def padded(rows: Sequence[Sequence[int]], padding: int, device: str) -> tuple["torch.Tensor", "torch.Tensor"]:
    """The rows as one tensor, and its attention mask."""
    import torch

    width = max(map(len, rows))
    ids = torch.tensor([[*row, *[padding] * (width - len(row))] for row in rows], device=device)
    lengths = torch.tensor([len(row) for row in rows], device=device)
    return ids, (torch.arange(width, device=device) < lengths[:, None]).long()


def cut_note(limit: int) -> str:
    return f"Some texts are longer than the model's {limit} tokens, and their ends were not scored."
