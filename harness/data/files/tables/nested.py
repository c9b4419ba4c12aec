"""Values inside JSON's objects and lists: following a path, and finding the text that programs wrap up."""

import re
from collections.abc import Iterator
from functools import lru_cache

ABSENT = object()
"""What lies at a path that leads nowhere."""

_GENERATED = re.compile("text|caption|cui|concept|pred|content|answer|output", re.IGNORECASE)
_STEP = re.compile(r"[^.\[\]]+")
_ASSISTANTS = ("assistant", "gpt", "model", "bot")
_DEEPEST_PATH = 6


class Members(list[tuple[str, object]]):
    """An object's members in order. A dict would hide a repeated id."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple([name for name, _ in self])


def is_path(name: str) -> bool:
    return "." in name or "[" in name


@lru_cache(maxsize=256)
def _steps(path: str) -> list[tuple[str, int | None]]:
    return [(step, int(step) if re.fullmatch("-?[0-9]{1,9}", step) else None) for step in _STEP.findall(path)]


def follow(value: object, path: str) -> object:
    """What lies at a path such as choices.0.message.content or messages[-1].content."""
    for name, index in _steps(path):
        if isinstance(value, Members):
            value = dict(value).get(name, ABSENT)
        elif isinstance(value, list) and index is not None and -len(value) <= index < len(value):
            value = value[index]
        else:
            return ABSENT
    return value


def first_text(value: object, *paths: str) -> str | None:
    """The text at the first of the paths that leads to one."""
    for path in paths:
        if isinstance(found := follow(value, path), str):
            return found
    return None


def paths_to_texts(value: object, path: str, depth: int = _DEEPEST_PATH) -> Iterator[str]:
    """The path to each text in `value`, which itself lies at `path`."""
    if isinstance(value, str):
        yield path
    elif isinstance(value, list) and depth:
        for step, inner in value if isinstance(value, Members) else enumerate(value[:8]):
            yield from paths_to_texts(inner, f"{path}.{step}", depth - 1)


def unwrapped(value: object) -> object:
    """The text in a pipeline's [{"generated_text": …}], a server's reply, a chat, a sentence's or an image's object."""
    while isinstance(value, list) and len(value) == 1:
        if isinstance(value, Members) and not _GENERATED.search(value[0][0]):
            break
        value = value[0][1] if isinstance(value, Members) else value[0]
    if isinstance(value, Members):
        texts = [reply_text(value), assistants_turn([value]), first_text(value, "raw", "caption", "path")]
        return next((text for text in texts if text is not None), value)
    if isinstance(value, list) and value and isinstance(value[0], Members):
        if (turn := assistants_turn(value)) is not None:
            return turn
        return [first_text(each, "raw", "caption", "path", "generated_text") or each for each in value]
    return value


def assistants_turn(chat: object) -> str | None:
    """What the assistant says in a chat. None unless it speaks exactly once."""
    turns = [turn for turn in _items(chat, "") if (first_text(turn, "role", "from") or "").lower() in _ASSISTANTS]
    if len(turns) != 1:
        return None
    text = first_text(turns[0], "content", "value")
    return _joined(_items(turns[0], "content")) if text is None else text


def reply_body(response: object) -> object:
    """A batch wraps each reply in its status."""
    body = follow(response, "body")
    return response if body is ABSENT else body


def reply_text(response: object) -> str | None:
    """The text of a reply in the form of OpenAI, Anthropic or Gemini. Reasoning and tool calls are no part of it."""
    body = reply_body(response)
    if (text := first_text(body, "choices.0.message.content", "choices.0.text")) is not None:
        return text
    if messages := [item for item in _items(body, "output") if follow(item, "type") == "message"]:
        return _joined(_items(messages[-1], "content"))
    places = ("choices.0.message.content", "message.content", "candidates.0.content.parts")
    return _joined([part for place in places for part in _items(body, place)])


def _joined(parts: list[object]) -> str | None:
    spoken = [part for part in parts if follow(part, "type") in ("output_text", "text", ABSENT)]
    texts = [first_text(part, "text") for part in spoken if follow(part, "thought") is not True]
    return None if all(text is None for text in texts) else "".join(filter(None, texts))


def _items(value: object, path: str) -> list[object]:
    found = follow(value, path)
    return found if type(found) is list else []
