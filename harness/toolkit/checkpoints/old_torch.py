"""Reading weights without running code, also in torch's format from before 1.6, in which many models are published.

`torch.load(weights_only=True)` reads that format in torch 2.14, and refuses it in 2.16. So it is read here, and for
loaders that take a folder it is converted once to safetensors.
"""

import filecmp
import os
import pickle
import shutil
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...console import say
from ...disk.writing import digest, naming
from ...errors import Unavailable

_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16", "Long": "int64"}
_DTYPES |= {"Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8", "Bool": "bool"}


def read_weights(path: Path) -> dict[str, Any]:
    """A safetensors file, or the dictionary of a torch file of any age, on the CPU. No code in it is run."""
    import torch
    from safetensors.torch import load_file

    if path.suffix == ".safetensors":
        return load_file(path)
    if not _is_old(path):
        return torch.load(path, map_location="cpu", weights_only=True)
    with path.open("rb") as file:
        return _read_old(file)


def converted_if_old(folder: Path) -> Path:
    """The folder itself, or its twin in the hub client's cache. The original is never changed."""
    weights = sorted(folder.glob("pytorch_model*.bin")) if folder.is_dir() else []
    if not weights or any(folder.glob("model*.safetensors")) or not all(map(_is_old, weights)):
        return folder
    from filelock import FileLock
    from huggingface_hub import cached_assets_path, constants

    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in weights]
    twin = cached_assets_path("harness", "converted", digest(stamps)[:24], assets_dir=constants.HF_ASSETS_CACHE)
    with FileLock(twin.with_suffix(".lock")):
        if not (twin / "model.safetensors").exists():
            say(f"Converting {weights[0]} from torch's old format, once")
            _convert(weights, twin / "model.safetensors")
        for entry in folder.iterdir():
            _mirror(entry, twin / entry.name)
    return twin


def _is_old(path: Path) -> bool:
    with path.open("rb") as file:
        return _MAGIC.to_bytes(10, "little") in file.read(32)


def _mirror(entry: Path, copy: Path) -> None:
    if not copy.is_symlink():
        try:
            copy.symlink_to(entry, entry.is_dir())
        except OSError:  # Windows allows links only in its developer mode.
            if entry.is_dir():
                shutil.copytree(entry, copy, dirs_exist_ok=True, copy_function=_copy_if_changed)
            elif entry.suffix not in (".bin", ".h5", ".msgpack"):
                _copy_if_changed(entry, copy)


def _copy_if_changed(source: str | Path, copy: str | Path) -> None:
    """Another process may be reading the copy."""
    if not (os.path.exists(copy) and filecmp.cmp(source, copy, shallow=False)):
        shutil.copyfile(source, copy)


def _convert(weights: list[Path], target: Path) -> None:
    import torch
    from safetensors.torch import save_file

    tensors: dict[str, torch.Tensor] = {}
    for path in weights:
        try:
            tensors |= {name: each for name, each in read_weights(path).items() if torch.is_tensor(each)}
            if not tensors:
                raise ValueError("it holds no weights by name")
        except (
            pickle.UnpicklingError,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
        ) as error:
            raise Unavailable(
                f"{path} cannot be converted ({error}). Fetch it again, or give a folder with model.safetensors."
            ) from None
    draft = target.with_name(".draft")
    with naming(target):
        save_file(tensors, draft, {"format": "pt"})
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


class _View(NamedTuple):
    storage: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _TensorsOnly(pickle.Unpickler):
    """Imports nothing and calls nothing of the file's choosing: a tensor becomes a description of itself."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module in ("torch", "torch.cuda") and name.removesuffix("Storage") in _DTYPES:
            return _DTYPES[name.removesuffix("Storage")]
        raise pickle.UnpicklingError(f"it holds {module}.{name}, and only tensors are read")

    def persistent_load(self, saved: Any) -> str:
        kind, dtype, key, _, _, *view = saved
        if kind != "storage" or dtype not in _DTYPES.values() or any(view):
            raise pickle.UnpicklingError("it holds something other than plain tensors")
        self.dtypes[key] = dtype
        return key


def _read_old(file: IO[bytes]) -> dict[str, Any]:
    """Five pickles (a mark, a version, the system, the weights, their storages' keys), and then each storage."""
    import torch

    readers = [_TensorsOnly(file) for _ in range(5)]
    _, _, _, weights, keys = (reader.load() for reader in readers)
    end, storages = os.fstat(file.fileno()).st_size, {}
    for key in keys:
        dtype = getattr(torch, readers[3].dtypes[key])
        size = int.from_bytes(file.read(8), "little") * dtype.itemsize
        if file.tell() + size > end:
            raise EOFError("it is cut short")
        content = bytearray(file.read(size))
        storages[key] = torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)

    def with_tensors(value: Any) -> Any:
        if isinstance(value, _View):
            tensor = storages[value.storage].as_strided(value.size, value.stride, value.offset)
            # A copy, since safetensors refuses tied weights.
            return tensor.clone(memory_format=torch.contiguous_format)
        if isinstance(value, dict):
            return {name: with_tensors(each) for name, each in value.items()}
        return type(value)(map(with_tensors, value)) if isinstance(value, list | tuple) else value

    return with_tensors(weights)
