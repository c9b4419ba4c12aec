"""What a user's code would read if it ran now: the values in memory, and the files that it names."""

import ast
import hashlib
import os
import re
import sys
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

from ..blame import CORE, is_library
from .reachable import LITERAL, PLAIN, Named, Seen, is_array, nested_code

_DEVICE = re.compile(r"cpu|mps|cuda(:\d+)?")
_FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{1,11}")
_NATIVE = (".onnx", ".h5", ".hdf5", ".keras", ".gguf", ".parquet", ".arrow", ".tflite", ".ubj", ".faiss", ".mdb")
"""Formats whose libraries open them without Python's noticing."""
_FOLDER_DEPTH = 4


@dataclass
class Snapshot:
    """The values that some code can reach, at one moment."""

    digests: dict[str, str] = field(default_factory=dict)
    """By variable, the digest of all that it holds."""
    arrays: dict[str, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    """By variable, the digest of each array or tensor that it holds."""
    texts: set[str] = field(default_factory=set)
    """The strings and paths that the variables hold."""
    literals: set[str] = field(default_factory=set)
    """The strings of the code and of the options that it uses."""
    holds_data: bool = False
    """Whether any variable holds more than code."""


def take_snapshot(values: Iterable[Named], folder: Path, keyed_files: Collection[Path]) -> Snapshot:
    """Moving the plug-in's `folder` changes no digest. The functions of `keyed_files` are in the key already."""
    snapshot, hashes = Snapshot(), defaultdict(hashlib.sha256)  # type: ignore[var-annotated]
    keyed, prefix = set(map(str, keyed_files)), os.path.join(folder, "")
    for variable, value in values:
        is_text = isinstance(value, str | PurePath)
        if variable == LITERAL:
            snapshot.literals.update([str(value)] if is_text else [])
            continue
        if is_text:
            snapshot.texts.add(str(value))
            content = _portable(str(value), prefix).encode("utf-8", "backslashreplace")
        elif is_array(value):
            content = _array_digest(value)
            snapshot.arrays[variable].add(content)
        else:
            content = _description(value, keyed).encode("utf-8", "backslashreplace")
        snapshot.holds_data |= isinstance(value, PLAIN) or is_array(value)
        hashes[variable].update(b"%d %s" % (len(content), content))
    snapshot.digests = {variable: each.hexdigest()[:32] for variable, each in hashes.items()}
    return snapshot


def _portable(text: str, prefix: str) -> str:
    """The same for any device, and wherever the project lies."""
    return "device" if _DEVICE.fullmatch(text) else f"{text}{os.sep}".removeprefix(prefix)


def _description(value: Any, keyed_files: set[str]) -> str:
    """Of the value itself, without what it holds. It never has a memory address."""
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, (*PLAIN, Seen)):
        return hex(value) if isinstance(value, int) else repr(value)
    if isinstance(value, FunctionType) and os.path.realpath(value.__code__.co_filename) not in keyed_files:
        file = Path(value.__code__.co_filename)
        codes = [] if is_library(file) or file.is_relative_to(CORE) else nested_code(value.__code__)
        constants = (str, int, float, bytes, tuple)
        bodies = [(c.co_code, c.co_names, [k for k in c.co_consts if isinstance(k, constants)]) for c in codes]
        return f"{value.__qualname__} {bodies!r}"
    if isinstance(value, FunctionType):
        return f"{value.__qualname__} {value.__code__.co_firstlineno}"
    if isinstance(value, type | ModuleType) or type(value).__name__ in ("builtin_function_or_method", "ufunc"):
        return value.__name__
    return f"{type(value).__name__} {len(value) if isinstance(value, list | tuple | dict | set) else ''}"


def _array_digest(array: Any) -> bytes:
    import numpy as np

    form = f"{array.dtype} {tuple(array.shape)}".encode()
    try:
        if not isinstance(array, np.ndarray):
            if array.is_meta:
                return form
            dense = array.dequantize() if array.is_quantized else array.detach().to_dense()
            array = dense.cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8).numpy()
        return form + hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
    except (RuntimeError, TypeError, ValueError):
        # What cannot be read cannot be vouched for.
        return uuid.uuid4().bytes


def top_level_literals(files: Iterable[Path]) -> set[str]:
    """The strings that these modules use while they are imported."""
    literals = set()
    for file in files:
        with suppress(OSError, SyntaxError, ValueError):
            pending: list[ast.AST] = [ast.parse(file.read_bytes())]
            while pending:
                node = pending.pop()
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    literals.add(node.value)
                elif not isinstance(node, ast.FunctionDef):
                    pending += ast.iter_child_nodes(node)
    return literals


def named_files(texts: Collection[str], folder: Path) -> set[str]:
    """The files that these strings name, alone or joined, from the working folder or from the plug-in's `folder`.

    Where a string is only the end of a name, as in f"epoch{n}.onnx", every file of that native format counts.
    """
    paths = {os.path.expanduser(text) for text in texts if 0 < len(text) < 1024 and text.strip(f". {os.sep}")}
    paths = {path for path in paths if "\n" not in path and "\0" not in path}
    starts = ["", str(folder)]
    files: set[str] = set()
    folders, newest = set(starts), starts
    for _ in range(_FOLDER_DEPTH):
        found = {each for start in newest for each in _existing(paths, start)}
        files |= set(filter(os.path.isfile, found))
        newest = [each for each in found - folders if os.path.isdir(each)]
        folders.update(newest)
    whole_names = set(map(os.path.basename, files))
    endings = tuple(
        ending
        for ending in _NATIVE
        if any(path.endswith(ending) and os.path.basename(path) not in whole_names for path in paths)
    )
    for each in folders:
        # A folder that is named with no file in it is probably handed to a library whole.
        is_opened_whole = each not in starts and not any(file.startswith(os.path.join(each, "")) for file in files)
        wanted = _NATIVE if is_opened_whole else endings
        files |= {os.path.join(each, name) for name in _listing(each) if name.endswith(wanted)}
    # An empty file is a flag, and code is in the key.
    return {file for file in files if os.path.isfile(file) and os.path.getsize(file) and not file.endswith(".py")}


def absent_files(literals: Iterable[str]) -> set[str]:
    """The strings that look like a file's path and name none. The code may test whether it exists."""
    return {text for text in literals if _FILE_NAME.fullmatch(text) and not os.path.lexists(text)}


def _existing(paths: Collection[str], folder: str) -> list[str]:
    # One listing spares a look-up for each of thousands of captions.
    entries = {"", ".", "..", *_listing(folder)}
    likely = {os.path.join(folder, path) for path in paths if os.path.isabs(path) or _first_name(path) in entries}
    # In f"{folder}/weights.onnx", the rest begins with a slash.
    likely |= {folder + path for path in paths if folder and path[0] == "/" and _first_name(path[1:]) in entries}
    return [os.path.normpath(path) for path in likely if os.path.exists(path)]


def _first_name(path: str) -> str:
    return path.replace(os.sep, "/").partition("/")[0]


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []
