"""Reading the vocabulary files."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import harness

BUILT_IN = sorted((Path(__file__).parent / "vocabulary").glob("*.toml"))
TREES = ("modality", "plane", "anatomy", "finding")
"""The tables whose entries are kinds or parts of each other."""
_OTHER_TABLES = (
    *("detail", "side", "cue", "unit", "number", "hint", "compound", "ending", "root", "prefix", "opposite"),
    *("concept", "swap", "placed", "usual_site", "chest_sense", "significance", "alike"),
)


class Entry(NamedTuple):
    """One line of a vocabulary: `name = "text"`, in the table `[kind.parent]`."""

    path: Path
    parent: str
    name: str
    text: str

    @property
    def terms(self) -> list[str]:
        return listed(self.text)


def listed(text: str) -> list[str]:
    return [term for each in text.split(",") if (term := each.strip())]


def read_tables(paths: Iterable[Path]) -> dict[str, list[Entry]]:
    """The entries of all the files, by the kind of their table."""
    tables: dict[str, list[Entry]] = defaultdict(list)
    for path in paths:
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            message = f"{path} cannot be read as a vocabulary, which is TOML in UTF-8: {error}"
            raise harness.InputError(message) from None
        for kind, table in content.items():
            if kind not in (*TREES, *_OTHER_TABLES) or not isinstance(table, dict):
                advice = f"Use one of {', '.join(TREES)}, compound."
                raise harness.InputError(f"{path}: there is no table [{kind}]. {advice}")
            for key, value in table.items():
                parent, lines = (key, value) if isinstance(value, dict) else ("top", {key: value})
                tables[kind] += [_entry(path, kind, parent, name, terms) for name, terms in lines.items()]
    return tables


def _entry(path: Path, kind: str, parent: str, name: str, terms: object) -> Entry:
    if isinstance(terms, list) and all(isinstance(term, str) for term in terms):
        terms = ", ".join(terms)
    if not isinstance(terms, str):
        raise harness.InputError(f'{path}: write {name} = "synonym, another", or "" if it has none.')
    # A swap's terms are written into captions, so they keep their case.
    return Entry(path, "" if parent == "top" else parent.lower(), name if kind == "swap" else name.lower(), terms)
