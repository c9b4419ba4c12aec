"""The rows that particular programs write, and the text inside their nested values."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ..problems import excerpt
from .rows import Missing

ABSENT = object()
_GENERATED = re.compile("text|caption|cui|concept|pred|content|answer|output", re.IGNORECASE)
_STEP = re.compile(r"[^.\[\]]+")


class Members(list[tuple[str, object]]):
    """An object's members in order. A dict would hide a repeated id."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple([name for name, _ in self])


class Dump(NamedTuple):
    members: frozenset[str]
    """What tells its rows from others."""
    key: str | None
    prediction: str | None
    gold: str | None


BATCH = Dump(frozenset(["custom_id", "response"]), "custom_id", "response", None)
_MS_SWIFT = Dump(frozenset(["response", "messages"]), None, "response", "labels")
_DUMPS = (
    BATCH,
    _MS_SWIFT,
    Dump(frozenset(["predict", "label"]), None, "predict", "label"),  # LLaMA-Factory
    Dump(frozenset(["sentences", "cocoid"]), "cocoid", None, "sentences"),  # Karpathy's splits
    Dump(frozenset(["sentences", "filename"]), "filename", None, "sentences"),
)


def dump_of(names: Collection[str], has_id: bool = True) -> Dump | None:
    given = set(names)
    dump = next((dump for dump in _DUMPS if dump.members <= given), None)
    return dump._replace(key="images") if dump is _MS_SWIFT and not has_id and "images" in names else dump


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


def _first_text(value: object, *paths: str) -> str | None:
    for path in paths:
        if isinstance(found := follow(value, path), str):
            return found
    return None


def unwrapped(value: object) -> object:
    """The text in a pipeline's [{"generated_text": …}], a server's reply, a sentence's or an image's object."""
    while isinstance(value, list) and len(value) == 1:
        if isinstance(value, Members) and not _GENERATED.search(value[0][0]):
            break
        value = value[0][1] if isinstance(value, Members) else value[0]
    if isinstance(value, Members):
        text = _reply(value)
        text = _first_text(value, "raw", "caption", "path") if text is None else text
        return value if text is None else text
    if isinstance(value, list) and value and isinstance(value[0], Members):
        return [_first_text(each, "raw", "caption", "path", "generated_text") or each for each in value]
    return value


def _body(response: object) -> object:
    body = follow(response, "body")
    return response if body is ABSENT else body


def _reply(response: Members) -> str | None:
    """Of the chat, completions and responses interfaces. Reasoning and tool calls are no part of it."""
    body = _body(response)
    if (text := _first_text(body, "choices.0.message.content", "choices.0.text")) is not None:
        return text
    messages = [item for item in _items(body, "output") if follow(item, "type") == "message"]
    parts = _items(messages[-1], "content") if messages else _items(body, "choices.0.message.content")
    texts = [_first_text(part, "text") for part in parts if follow(part, "type") in ("output_text", "text")]
    return "".join(filter(None, texts)) if texts else None


def _items(value: object, path: str) -> list[object]:
    found = follow(value, path)
    return found if type(found) is list else []


def failure_of(row: Members) -> Missing | None:
    """Why a request of a batch gave no caption."""
    response = follow(row, "response")
    if isinstance(response, str):
        return None
    body, status = _body(response), _first_text(response, "status_code")
    ending = _first_text(body, "choices.0.finish_reason", "incomplete_details.reason", "status") or ""
    error = follow(row, "error")
    error = follow(body, "error") if error in (None, ABSENT) else error
    reason = _first_text(error, "", "message", "error.message", "code") if error not in (None, ABSENT) else None
    if not reason and status not in (None, "200", "200.0"):
        reason = f"status {status}"
    if not reason and ending.startswith(("abort", "error", "content_filter", "failed", "cancelled")):
        reason = f"ended in {ending}"
    if not reason and not (isinstance(response, Members) and _reply(response) is not None):
        reason = _first_text(body, "choices.0.message.refusal")
        reason = reason or f"no text in the reply{f', which ended in {ending}' if ending else ''}"
    return Missing(f"a failed request ({excerpt(reason, 160)})") if reason else None
