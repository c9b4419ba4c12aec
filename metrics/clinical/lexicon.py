"""The vocabulary, turned into what each word and phrase means."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import harness

from .vocabulary_files import BUILT_IN, TREES, Entry, listed, read_tables
from .words import number_of, spelling, stem, tokens_of

_REMEMBERED_WORDS = 200_000


@dataclass(slots=True, eq=False)
class Concept:
    """What a term means: a finding, an organ, a side, or a cue such as "no"."""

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
    usual_site: "Concept | None" = None
    """Where a finding is when a chest report does not say."""
    significance: str = ""
    """Of a finding: "urgent", "acute", "incidental", or empty for the rest."""
    alike: frozenset[str] = frozenset()
    """The findings that readers use for much the same appearance."""
    opposites: frozenset[str] = frozenset()
    """The findings that cannot be in the same place."""
    senses: list["Concept"] = field(default_factory=list)
    """For an ambiguous term, all that it may mean. The context chooses."""


Meaning = tuple[Concept, ...]


class _Remembered(dict[str, Any]):
    def __init__(self, compute: Callable[[str], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> Any:
        if len(self) > _REMEMBERED_WORDS:
            self.clear()
        self[key] = value = self._compute(key)
        return value


def _key(term: str) -> str:
    return " ".join(map(spelling, tokens_of(term)))


class Lexicon:
    """Every known term. `meanings` and `letters` take a token as written, and `phrases` finds the longer terms."""

    def __init__(self, extra: Sequence[Path] = ()) -> None:
        self._tables = tables = read_tables([*BUILT_IN, *extra])
        self.concepts: dict[tuple[str, str], Concept] = {}
        """By kind and name."""
        self._terms: dict[str, Meaning] = {}
        for kind in TREES:
            self._grow_tree(kind)
        self._add_cues()
        self._add_concepts()
        self._add_phrases()
        self._relate_findings()
        self.placed = {
            (self._find(entry, "finding", finding).name, self._find(entry, "anatomy", site).name): named
            for entry in tables["placed"]
            for named in [self._find(entry, "finding", entry.name)]
            for finding, _, site in [term.partition("@") for term in entry.terms]
        }
        """By the names of a general finding and its organ, the finding that they amount to."""
        self.chest_senses = {
            self._meaning(entry, term)[0]: organ for entry, term, organ in self._terms_by("chest_sense", "anatomy")
        }
        self.gold = {entry.name.upper(): self._meaning(entry, entry.text)[0] for entry in tables["concept"]}
        self.swaps = [[entry.name, *entry.terms] for entry in tables["swap"]]
        self._prepare_guessing()
        self._prepare_matching()

    def _grow_tree(self, kind: str) -> None:
        parents: dict[str, set[str]] = defaultdict(set)
        for entry in self._tables[kind]:
            parents[entry.name] |= {entry.parent} - {"", entry.name}
        for entry in self._tables[kind]:
            if entry.parent and entry.parent not in parents:
                raise harness.InputError(
                    f"{entry.path}: [{kind}.{entry.parent}] names no known {kind}. List it under [{kind}.top]."
                )
        for name in parents:
            above, next_wider = {name}, parents[name]
            while next_wider:
                above |= next_wider
                next_wider = {wider for each in next_wider for wider in parents[each]} - above
            roots = frozenset(each for each in above if not parents[each])
            self.concepts[kind, name] = Concept(kind, name, frozenset(parents[name]), frozenset(above), roots)

    def _add_cues(self) -> None:
        for entry in self._tables["cue"]:
            cue = self.concepts["cue", entry.name] = Concept(entry.name, entry.name)
            for key in map(_key, entry.terms):
                if entry.name == "plain":
                    self._terms[key] = (Concept("word", stem(key)[:8]),)
                else:
                    self._terms[key] = () if entry.name == "ignored" else (cue,)
        self._terms |= {",": (Concept("comma", "comma"),), "\n": self._terms["."]}

    def _add_concepts(self) -> None:
        for kind in ("side", "number", "unit", *TREES, "detail"):
            for entry in self._tables[kind]:
                text, _, site = entry.text.partition("@")
                concept = self.concepts.setdefault((kind, entry.name), Concept(kind, entry.name, scale=entry.parent))
                if site:
                    concept.site = self._find(entry, "anatomy", site)
                terms = listed(text)
                if kind in ("number", "unit"):
                    concept.amount, concept.scale = _amount(entry)
                else:
                    terms.append(entry.name)
                for term in terms:
                    self._add_sense(_key(term), concept, overrule=entry.path not in BUILT_IN)

    def _add_sense(self, key: str, concept: Concept, overrule: bool) -> None:
        known = () if overrule else self._terms.get(key, ())
        if not known:
            self._terms[key] = (concept,)
        elif concept not in (senses := known[0].senses or [known[0]]):
            self._terms[key] = (Concept("ambiguous", key, senses=[*senses, concept]),)

    def _add_phrases(self) -> None:
        """Hints of a modality, compounds, and "head of the left femur" for "head of femur"."""
        for _, term, modality in self._terms_by("hint", "modality"):
            hint = Concept("hint", modality.name, modality.parents, modality.above, modality.roots)
            self._terms[_key(term)] = (*self._terms.get(_key(term), ()), hint)
        self._terms |= {
            _key(term): tuple(concept for part in entry.name.split("+") for concept in self._meaning(entry, part))
            for entry in self._tables["compound"]
            for term in entry.terms
        }
        for term, meaning in [pair for pair in self._terms.items() if " of " in pair[0]]:
            sides: dict[str, Meaning] = {"": ()}
            if meaning and meaning[-1].kind == "anatomy":
                sides |= {"left ": self._terms["left"], "right ": self._terms["right"]}
            for side, side_meaning in sides.items():
                for article in ("the ", ""):
                    self._terms.setdefault(term.replace(" of ", f" of {article}{side}", 1), side_meaning + meaning)

    def _relate_findings(self) -> None:
        for entry, term, one in self._terms_by("opposite", "finding"):
            other = self._find(entry, "finding", term)
            one.opposites |= {other.name}
            other.opposites |= {one.name}
        for entry, term, one in self._terms_by("alike", "finding"):
            other = self._find(entry, "finding", term)
            one.alike |= {other.name}
            other.alike |= {one.name}
        for finding, entry in self._inherited("usual_site").items():
            finding.usual_site = self._find(entry, "anatomy", entry.name)
        for finding, entry in self._inherited("significance").items():
            finding.significance = entry.name

    def _inherited(self, table: str) -> dict[Concept, Entry]:
        """For each finding, the entry that lists it or else the narrowest finding that it is a kind of."""
        listings = [
            (self._find(entry, "finding", term), entry) for entry in self._tables[table] for term in entry.terms
        ]
        findings = [concept for concept in self.concepts.values() if concept.kind == "finding"]
        widest_first = sorted(listings, key=lambda listing: len(listing[0].above))
        return {each: entry for wider, entry in widest_first for each in findings if wider.name in each.above}

    def _prepare_guessing(self) -> None:
        endings = [(term, finding) for _, term, finding in self._terms_by("ending", "finding")]
        self._endings = sorted(endings, key=lambda pair: -len(pair[0]))
        self._roots = {term: organ for _, term, organ in self._terms_by("root", "anatomy")}
        self._prefixes = [term for entry in self._tables["prefix"] for term in entry.terms]
        self._stems = {
            stem(term): meaning
            for term, meaning in reversed(self._terms.items())
            if " " not in term and len(term) > 5 and meaning and meaning[0].kind in ("finding", "anatomy")
        }

    def _prepare_matching(self) -> None:
        import ahocorasick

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

    def _find(self, entry: Entry, kind: str, name: str) -> Concept:
        if (concept := self.concepts.get((kind, name.strip()))) is None:
            raise harness.InputError(f"{entry.path}: {name.strip()!r} is no known {kind}. List it under [{kind}.top].")
        return concept

    def _meaning(self, entry: Entry, term: str) -> Meaning:
        """Of a concept's name, or else of any term."""
        for kind in (*TREES, "detail", "cue"):
            if concept := self.concepts.get((kind, term.strip())):
                return (concept,)
        if meaning := self._terms.get(_key(term)):
            return meaning
        raise harness.InputError(f"{entry.path}: {term.strip()!r} is no known term. List it in a table of its kind.")

    def _terms_by(self, table: str, kind: str) -> list[tuple[Entry, str, Concept]]:
        """Each term of a table whose entries are named after concepts of this kind, with its entry and concept."""
        entries = self._tables[table]
        return [(entry, term, self._find(entry, kind, entry.name)) for entry in entries for term in entry.terms]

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
        beginnings = (word[:size] for size in range(min(len(word) - 3, 12), 2, -1))
        organ = next((self._roots[each] for each in beginnings if each in self._roots), None)
        for ending, parent in self._endings:
            if word.endswith(ending) and len(word) > len(ending) + 2:
                finding = Concept("finding", word, frozenset([parent.name]), parent.above | {word}, parent.roots)
                finding.site, finding.significance = organ, parent.significance
                return (finding,)
        for prefix in self._prefixes:
            inner = self._terms.get(word.removeprefix(prefix), ()) if len(word) > len(prefix) + 3 else ()
            if inner and inner[0].kind in ("anatomy", "finding"):
                return inner
        return (organ, Concept("word", stem(word)[:8])) if organ else ()


def _amount(entry: Entry) -> tuple[float, str]:
    amount, _, scale = entry.name.partition(" ")
    try:
        return float(amount), scale
    except ValueError:
        message = f'{entry.path}: {entry.name!r} must begin with a number, as in "10 mm" = "cm".'
        raise harness.InputError(message) from None
