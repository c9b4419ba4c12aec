"""Writing that survives a kill or a full disk, and digests of plain values."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: str | bytes, durable: bool = True) -> None:
    """Readers see the old file or the whole new one. Without `durable`, a power cut may lose it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_lines(rows: Any) -> str:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "".join(encode(row) + "\n" for row in rows)


def parse_json_lines(content: bytes) -> list[Any]:
    return json.loads(b"[%s]" % b",".join(filter(None, content.split(b"\n"))))


def digest(*values: Any) -> str:
    """The SHA-256 of JSON values. Keys on disk depend on this exact form."""
    return digest_bytes(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
