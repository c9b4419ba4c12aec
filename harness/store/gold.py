"""The gold labels that runs were scored against, kept so that reports need no dataset."""

import contextlib

from ..data.files.values import Label
from ..data.split import Split, field_digest, has_several_references
from ..disk.writing import digest, json_lines, parse_json_lines, write_atomically
from .damage import ABSENT, MALFORMED, Damaged
from .workspace import Workspace


def save_gold(workspace: Workspace, split: Split, task: str) -> str:
    """Store the labels of `task`, and return their digest."""
    several = task == "captions" and has_several_references(split)
    further = "manual_concepts" if task == "concepts" else "references" if several else None
    key = digest(field_digest(split, task), field_digest(split, further) if further else None)[:16]
    path = workspace.gold / f"{key}.jsonl"
    rows = [{"id": i, "value": v} for i, v in zip(split.ids, getattr(split, task), strict=True)]
    if several:
        rows = [row | {"references": each} for row, each in zip(rows, split.references, strict=True)]
    content = json_lines(rows).encode()
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
    return key


def read_gold(workspace: Workspace, key: str, images: int) -> dict[str, Label]:
    """Each image's first gold caption or its concepts, in the order of the runs' predictions."""
    path = workspace.gold / f"{key}.jsonl"
    with contextlib.suppress(*ABSENT, *MALFORMED):
        gold = {row["id"]: row["value"] for row in parse_json_lines(path.read_bytes())}
        if len(gold) == images:
            return gold
    raise Damaged(f"{path} is missing or damaged. Repeat the run's command to store it again.")
