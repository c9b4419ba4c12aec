"""The vocabulary files, turned into what each word and phrase means."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import harness

from .words import number_of, spelling, stem, tokens_of

BUILT_IN = sorted((Path(__file__).parent / "vocabulary").glob("*.toml"))
TREES = ("modality", "plane", "anatomy", "finding")
_FLAT = ("side", "cue", "unit", "number", "hint", "compound", "ending", "root", "prefix", "opposite", "concept", "swap")
_REMEMBERED_WORDS = 200_000


@dataclass(slots=True, eq=False)
class Concept:
    kind: str
    """A table's name, or for a cue its own: "finding", "side", "comma". An unknown word's is "word"."""
    name: str
    parents: frozenset[str] = frozenset()
    above: frozenset[str] = frozenset()
    """Itself, and all that it is a kind or a part of."""
    roots: frozenset[str] = frozenset()
    """The widest of those: an organ's regions, a modality's family."""
    scale: str = ""
    """A detail contradicts the others of its scale. A unit's scale is the unit that it converts to."""
    amount: float = 0.0
    site: "Concept | None" = None
    """Where a finding always is."""
    defined: bool = False
    """Whether its parent at its site says the same, as "enlarged heart" does for cardiomegaly."""
    rivals: list["Concept"] = field(default_factory=list)
    """For a term with several senses, all of them. The context chooses."""


Meaning = tuple[Concept, ...]


class _Remembered(dict[str, Any]):
    def __init__(self, compute: Callable[[str], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> Any:
        if len(self) > _REMEMBERED_WORDS:
            self.clear()
        self[key] = value = self._compute(key)
        return value


def _listed(text: str) -> list[str]:
    return [term for each in text.split(",") if (term := each.strip())]


def _key(term: str) -> str:
    return " ".join(map(spelling, tokens_of(term)))


class Lexicon:
    """`meanings` and `letters` take a token as written. `phrases` finds the longer terms in a string of letters."""

    def __init__(self, extra: Sequence[Path] = ()) -> None:
        import ahocorasick

        self.concepts: dict[tuple[str, str], Concept] = {}
        self._terms: dict[str, Meaning] = {}
        self._tables: dict[str, list[tuple[Path, str, str, str]]] = defaultdict(list)
        for path in [*BUILT_IN, *extra]:
            for table, *row in _rows(path):
                self._tables[table].append((path, *row))  # type: ignore[arg-type]
        for kind in TREES:
            self._grow(kind)
        self._add_terms()
        self._endings = sorted(self._pairs("ending", "finding").items(), key=lambda pair: -len(pair[0]))
        self._roots = self._pairs("root", "anatomy")
        self._prefixes = tuple(term for *_, terms in self._tables["prefix"] for term in _listed(terms))
        self.gold = {cui.upper(): self._meaning(path, term)[0] for path, _, cui, term in self._tables["concept"]}
        self.opposites = {
            pair
            for path, _, name, others in self._tables["opposite"]
            for other in _listed(others)
            for one, two in [(self._find(path, "finding", name).name, self._find(path, "finding", other).name)]
            for pair in [(one, two), (two, one)]
        }
        self.swaps = [[name, *_listed(others)] for *_, name, others in self._tables["swap"]]
        self._stems = {
            stem(term): meaning
            for term, meaning in reversed(self._terms.items())
            if " " not in term and len(term) > 5 and meaning and meaning[0].kind in ("finding", "anatomy")
        }
        # With one letter a word, a match's position is a word's position, and no match begins inside a word.
        alphabet: dict[str, str] = {}
        self.phrases = ahocorasick.Automaton()
        for term, meaning in self._terms.items():
            if " " in term:
                letters = [alphabet.setdefault(word, chr(len(alphabet) + 33)) for word in term.split(" ")]
                self.phrases.add_word("".join(letters), (len(letters), meaning))
        self.phrases.make_automaton()
        self.letters = _Remembered(lambda token: alphabet.get(spelling(token), " "))
        self.meanings = _Remembered(self._meaning_of_word)

    def _grow(self, kind: str) -> None:
        parents: dict[str, set[str]] = defaultdict(set)
        for _, parent, name, _ in self._tables[kind]:
            parents[name] |= {parent} - {"", name}
        for path, parent, _, _ in self._tables[kind]:
            if parent and parent not in parents:
                raise harness.InputError(
                    f"{path}: [{kind}.{parent}] names no known {kind}. List it under [{kind}.top]."
                )
        for name in parents:
            above, new = {name}, parents[name]
            while new:
                above, new = above | new, {wider for each in new for wider in parents[each]} - above - new
            roots = frozenset(each for each in above if not parents[each])
            self.concepts[kind, name] = Concept(kind, name, frozenset(parents[name]), frozenset(above), roots)

    def _add_terms(self) -> None:
        for *_, name, terms in self._tables["cue"]:
            meaning: Meaning = () if name == "ignored" else (Concept(name, name),)
            for key in map(_key, _listed(terms)):
                self._terms[key] = (Concept("word", stem(key)[:8]),) if name == "plain" else meaning
        self._terms |= {",": (Concept("comma", "comma"),), "\n": self._terms["."]}
        for kind in ("side", "number", "unit", *TREES, "detail"):
            for path, parent, name, terms in self._tables[kind]:
                terms, _, site = terms.partition("@")
                concept = self.concepts.setdefault((kind, name), Concept(kind, name, scale=parent))
                if site:
                    concept.site = self._find(path, "anatomy", site.strip())
                if kind in ("number", "unit"):
                    concept.amount, concept.scale = _amount(path, name)
                for term in _listed(terms) + [name] * (kind not in ("number", "unit")):
                    self._add(_key(term), concept, overrule=path not in BUILT_IN)
        placed = [each for each in self.concepts.values() if each.site]
        siblings = Counter((each.parents, each.site) for each in placed)
        for each in placed:
            each.defined = siblings[each.parents, each.site] == 1
        for path, _, name, terms in self._tables["hint"]:
            modality = self._find(path, "modality", name)
            hint = Concept("hint", name, modality.parents, modality.above, modality.roots)
            for key in map(_key, _listed(terms)):
                self._terms[key] = (*self._terms.get(key, ()), hint)
        compounds = {
            _key(term): tuple(concept for part in parts.split("+") for concept in self._meaning(path, part))
            for path, _, parts, terms in self._tables["compound"]
            for term in _listed(terms)
        }
        self._terms |= compounds
        sides = {f"{name} ": self._terms[name] for name in ("left", "right")} | {"": ()}
        for term, meaning in [pair for pair in self._terms.items() if " of " in pair[0]]:
            for side, extra in sides.items() if meaning and meaning[-1].kind == "anatomy" else [("", ())]:
                for article in ("the ", ""):
                    self._terms.setdefault(term.replace(" of ", f" of {article}{side}", 1), extra + meaning)

    def _add(self, key: str, concept: Concept, overrule: bool) -> None:
        known = self._terms.get(key, ())
        senses = [] if overrule or not known else known[0].rivals or [known[0]]
        if senses and concept not in senses:
            concept = Concept("ambiguous", key, rivals=[*senses, concept])
        elif senses:
            return
        self._terms[key] = (concept,)

    def _find(self, path: Path, kind: str, name: str) -> Concept:
        if (kind, name) not in self.concepts:
            raise harness.InputError(f"{path}: {name!r} is no known {kind}. List it under [{kind}.top].")
        return self.concepts[kind, name]

    def _meaning(self, path: Path, term: str) -> Meaning:
        """Of a concept's name, or else of any term."""
        named = [self.concepts[key] for kind in (*TREES, "detail") if (key := (kind, term.strip())) in self.concepts]
        if meaning := tuple(named[:1]) or self._terms.get(_key(term)):
            return meaning
        raise harness.InputError(f"{path}: {term.strip()!r} is no known term. List it in a table of its kind.")

    def _pairs(self, table: str, kind: str) -> dict[str, Concept]:
        rows = self._tables[table]
        return {term: self._find(path, kind, name) for path, _, name, terms in rows for term in _listed(terms)}

    def _meaning_of_word(self, token: str) -> Meaning:
        word = spelling(token)
        if word in self._terms:
            return self._terms[word]
        if token[0].isdecimal():
            return (Concept("number", word, amount=number_of(token)),)
        if not word.isascii() or not token.isascii():
            return (Concept("accented", word),) if len(word) > 1 else ()
        return self._guess(word) or ((Concept("word", stem(word)[:8]),) if len(word) > 2 else ())

    def _guess(self, word: str) -> Meaning:
        """A word that no file lists, from its parts: "nonocclusive", "perirenal", "hepatoblastoma"."""
        if word.startswith("non") and len(word) > 6:
            return self._terms["non"] + self._meaning_of_word(word[3:])
        if meaning := self._stems.get(stem(word)):
            return meaning
        organs = [
            self._roots[word[:size]] for size in range(min(len(word) - 3, 12), 2, -1) if word[:size] in self._roots
        ]
        for ending, parent in self._endings:
            if word.endswith(ending) and len(word) > len(ending) + 2:
                site = organs[0] if organs else None
                above = parent.above | {word}
                return (Concept("finding", word, frozenset([parent.name]), above, parent.roots, site=site),)
        for prefix in self._prefixes:
            inner = self._terms.get(word.removeprefix(prefix), ()) if len(word) > len(prefix) + 3 else ()
            if inner and inner[0].kind in ("anatomy", "finding"):
                return inner
        return (organs[0], Concept("word", stem(word)[:8])) if organs else ()


def _amount(path: Path, name: str) -> tuple[float, str]:
    amount, _, scale = name.partition(" ")
    try:
        return float(amount), scale
    except ValueError:
        raise harness.InputError(f'{path}: {name!r} must begin with a number, as in "10 mm" = "cm".') from None


def _rows(path: Path) -> Iterator[tuple[str, str, str, str]]:
    """Each entry's table, the parent or scale that it is listed under, its name and its terms."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise harness.InputError(f"{path} cannot be read as a vocabulary, which is TOML in UTF-8: {error}") from None
    for table, entries in tables.items():
        if table not in (*TREES, "detail", *_FLAT) or not isinstance(entries, dict):
            raise harness.InputError(f"{path}: there is no table [{table}]. Use one of {', '.join(TREES)}, compound.")
        for key, value in entries.items():
            parent, listed = (key, value) if isinstance(value, dict) else ("", {key: value})
            for name, terms in listed.items():
                if isinstance(terms, list) and all(isinstance(term, str) for term in terms):
                    terms = ", ".join(terms)
                if not isinstance(terms, str):
                    raise harness.InputError(f'{path}: write {name} = "synonym, another", or "" if it has none.')
                yield table, "" if parent == "top" else parent.lower(), name if table == "swap" else name.lower(), terms
