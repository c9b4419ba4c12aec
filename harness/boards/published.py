"""The scores that the papers print. They are never ranked, least of all among measured runs."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..errors import InputError


class PublishedRow(BaseModel):
    system: str
    scores: list[float]
    run: str | None = None
    official_rank: int | None = None


class PublishedTable(BaseModel):
    source: str
    name: str
    edition: str
    task: str
    split: str
    images: dict[str, int]
    """By split."""
    columns: list[str]
    """A metric on `split`, or "dev" and a metric."""
    rows: list[PublishedRow]
    percent: bool = False
    notes: list[str] = []

    def values(self, row: PublishedRow) -> dict[str, float]:
        scale = 100 if self.percent else 1
        return {column: round(value / scale, 6) for column, value in zip(self.columns, row.scores, strict=True)}

    def summaries(self) -> list[dict[str, Any]]:
        """An object for each row and split, with the keys of a measured run."""
        summaries = []
        for row in self.rows:
            by_split: dict[str, dict[str, float]] = {}
            for column, value in self.values(row).items():
                split, _, metric = column.rpartition(" ")
                by_split.setdefault(split or self.split, {})[metric] = value
            summaries += [
                {
                    "run": row.run,
                    "system": row.system,
                    "options": {},
                    "task": self.task,
                    "split": split,
                    "images": self.images[split],
                    "scores": scores,
                    "protocol": self.edition,
                    "rank": None,
                    "published": f"{self.source}, {self.name}",
                }
                for split, scores in by_split.items()
            ]
        return summaries


def _folder() -> Path:
    """Inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package if (package / "leaderboards").is_dir() else package.parent) / "leaderboards" / "published"


def published_tables(task: str | None = None, protocol: str | None = None) -> list[PublishedTable]:
    tables = []
    for file in sorted(_folder().glob("*.toml")):
        paper = tomllib.loads(file.read_text("utf-8"))
        for table in paper.pop("tables"):
            notes = paper.get("notes", []) + table.get("notes", [])
            tables.append(PublishedTable.model_validate(paper | table | {"notes": notes}))
    kept = [table for table in tables if task in (None, table.task) and protocol in (None, table.edition)]
    if not kept:
        choices = dict.fromkeys(f"--task {table.task} --protocol {table.edition}" for table in tables)
        raise InputError(f"No published table matches. Choose from: {'; '.join(choices)}.")
    return kept
