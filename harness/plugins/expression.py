"""System expressions such as `union(knn, cnn_ffnn(seed=1))`. They are parsed, never evaluated."""

import json
import re
from dataclasses import dataclass, field
from typing import NoReturn

from ..errors import InputError

_TOKEN = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|[()\[\],=]|[^\s()\[\],='"]+|\S)""", re.DOTALL)
_BARE = re.compile(r"""[^\s()\[\],='"]+""")
_MAX_DEPTH = 30


@dataclass
class Call:
    """A system's name with its arguments.

    Values are text, None or lists of those. The option's type converts them; a nested system stays text.
    """

    name: str
    positional: list[object] = field(default_factory=list)
    keywords: dict[str, object] = field(default_factory=dict)


class Expression(str):
    """Text that is known to be a system, and so needs no quotes inside another."""


def spec(name: str, /, **options: object) -> str:
    """The expression for a system with these options: `spec("knn", k=5)` is `knn(k=5)`."""
    return render_call(name, [], options)


def render_call(name: str, positional: list[object], keywords: dict[str, object]) -> Expression:
    """The expression `name(positional…, key=value…)`."""
    arguments = [*map(render, positional), *(f"{key}={render(value)}" for key, value in keywords.items())]
    return Expression(f"{name}({', '.join(arguments)})" if arguments else name)


def render(value: object) -> str:
    """A value as an expression writes it, in quotes only where it needs them."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(render, value))}]"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    text = json.dumps(value) if isinstance(value, dict) else str(value)
    return text if _BARE.fullmatch(text) and text.lower() != "none" else json.dumps(text, ensure_ascii=False)


def parse(text: str) -> Call:
    """The outermost call of an expression. A function's path may hold spaces, as in "my models/a.py:predict"."""
    if re.fullmatch(r"[^(),]+\.py:[\w.]+", text):
        return Call(text)
    parser = _Parser(text)
    call = parser.call(parser.word(), 0)
    parser.expect("")
    return call


def parse_values(text: str) -> list[object]:
    """The comma-separated values of a flag."""
    parser = _Parser(text)
    return parser.values("", 0)


class _Parser:
    """Recursive descent over the tokens. The empty token marks the end."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [(match[1], match.start(1)) for match in _TOKEN.finditer(text)] + [("", len(text))] * 2
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead][0]

    def fail(self, wanted: str) -> NoReturn:
        found = repr(self.peek()) if self.peek() else "the end"
        raise InputError(
            f"Cannot read {self.text!r}: expected {wanted} at character {self.tokens[self.at][1] + 1}, found {found}. "
            'Write a system as name(option=value, …), and put text with spaces or commas in "quotes".'
        )

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        if found and token:
            self.at += 1
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(repr(token) if token else "the end")

    def word(self) -> str:
        word = self.peek()
        if not _BARE.fullmatch(word):
            self.fail("a name or a value")
        self.at += 1
        return word

    def call(self, name: str, depth: int) -> Call:
        call = Call(name)
        if not self.accept("("):
            return call
        while not self.accept(")"):
            if self.peek(1) == "=":
                if self.peek().replace("-", "_") in call.keywords:
                    self.fail("an option that is not set yet")
                keyword = self.word().replace("-", "_")
                self.expect("=")
                call.keywords[keyword] = self.value(depth + 1)
            else:
                call.positional.append(self.value(depth + 1))
            if self.peek() != ")" and not self.accept(","):
                self.fail("',' or ')'")
        return call

    def values(self, closing: str, depth: int) -> list[object]:
        values = []
        while not self.accept(closing):
            values.append(self.value(depth + 1))
            if self.peek() != closing:
                self.expect(",")
        return values

    def value(self, depth: int) -> object:
        token = self.peek()
        if depth > _MAX_DEPTH:
            self.fail("less nesting")
        if self.accept("["):
            return self.values("]", depth)
        if len(token) > 1 and token[0] in "\"'":
            self.at += 1
            try:
                return json.loads(token, strict=False) if token[0] == '"' else token[1:-1]
            except ValueError:  # backslashes that are not escapes, as in a Windows path
                return token[1:-1]
        word = self.word()
        if self.peek() == "(":
            call = self.call(word, depth)
            return render_call(call.name, call.positional, call.keywords)
        return None if word.lower() == "none" else word
