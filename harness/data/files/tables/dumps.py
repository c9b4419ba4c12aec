"""The tables that particular programs write, and how each reply in them ended."""

from collections.abc import Collection
from typing import NamedTuple

from ..problems import excerpt
from ..thinking import answer_in, has_thinking
from .nested import ABSENT, Members, first_text, follow, reply_body, reply_text
from .rows import Missing, Value
from .table import Table


class Dump(NamedTuple):
    """The columns of one program's output."""

    members: frozenset[str]
    """What tells its rows from others."""
    key: str | None
    prediction: str | None
    gold: str | None
    is_batch: bool = False
    """Whether each row is a request to a server, which may have failed."""


_MS_SWIFT = Dump(frozenset(["response", "messages"]), None, "response", "labels")
_DUMPS = (
    Dump(frozenset(["custom_id", "response"]), "custom_id", "response", None, is_batch=True),  # OpenAI, vLLM
    Dump(frozenset(["custom_id", "result"]), "custom_id", "result", None, is_batch=True),  # Anthropic
    Dump(frozenset(["key", "response"]), "key", "response", None, is_batch=True),  # Gemini
    _MS_SWIFT,
    Dump(frozenset(["predict", "label"]), None, "predict", "label"),  # LLaMA-Factory
    Dump(frozenset(["sentences", "cocoid"]), "cocoid", None, "sentences"),  # Karpathy's splits
    Dump(frozenset(["sentences", "filename"]), "filename", None, "sentences"),
)
_ENDING_COLUMNS = ("finish_reason", "stop_reason", "done_reason")
_ENDING_PATHS = (
    "choices.0.finish_reason",
    "incomplete_details.reason",
    "message.stop_reason",
    "candidates.0.finishReason",
    *_ENDING_COLUMNS,
)
_CUT_SHORT = ("length", "max_tokens", "max_output_tokens")
_FAILED = ("abort", "error", "content_filter", "failed", "cancel", "expired", "refusal", "safety", "prohibited")


def dump_of(names: Collection[str], has_id: bool = True) -> Dump | None:
    """The program that writes rows with these members, if we know it."""
    given = set(names)
    dump = next((dump for dump in _DUMPS if dump.members <= given), None)
    return dump._replace(key="images") if dump is _MS_SWIFT and not has_id and "images" in names else dump


def failed_requests(table: Table, dump: Dump | None) -> dict[int, Missing]:
    """Why each failed request of a batch gave no text, by its row."""
    if not (dump and dump.is_batch):
        return {}
    errors = table.cells.get("error", [None] * len(table))
    reasons = map(_failure, table.cells[str(dump.prediction)], errors)
    return {row: Missing(f"a failed request ({excerpt(reason, 160)})") for row, reason in enumerate(reasons) if reason}


def _failure(response: object, error: object) -> str | None:
    if isinstance(response, str):
        return None
    body = reply_body(response)
    error = follow(body, "error") if error is None or isinstance(error, Missing) else error
    if error not in (None, ABSENT) and (reason := first_text(error, "", "message", "error.message", "code")):
        return reason
    if (status := first_text(response, "status_code")) not in (None, "200", "200.0"):
        return f"status {status}"
    ending = (first_text(body, *_ENDING_PATHS, "status", "type") or "").lower()
    if ending.startswith(_FAILED):
        return f"ended in {ending}"
    if reply_text(response) is None:
        how = f", which ended in {ending}" if ending else ""
        return first_text(body, "choices.0.message.refusal") or f"no text in the reply{how}"
    return None


class Answers(NamedTuple):
    """A run's values as they are scored, and what was noticed in them."""

    values: list[Value]
    thinking: list[int]
    """The lines from which a model's thinking was dropped."""
    cut: list[int]
    """The lines whose reply reached its limit of tokens."""


def answers_in(table: Table, values: list[Value], is_dump: bool, keep_thinking: bool) -> Answers:
    """The predictions without the thinking before them. A reply that leaves no text counts as missing."""
    answers = Answers([], [], [])
    for line, value, ending in zip(table.lines, values, _endings(table), strict=True):
        if isinstance(value, str):
            thinks = not keep_thinking and has_thinking(value)
            value = answer_in(value) if thinks else value
            if thinks and not value:
                value = Missing("a reply that holds only thinking")
            elif not value.strip() and (is_dump or ending):
                value = Missing(f"a failed request (an empty reply{f', which ended in {ending}' if ending else ''})")
            else:
                answers.thinking.extend([line] if thinks else [])
                answers.cut.extend([line] if ending in _CUT_SHORT else [])
        answers.values.append(value)
    return answers


def _endings(table: Table) -> list[str]:
    """Why each row's reply ended, where a column or a nested reply says so."""
    endings = [""] * len(table)
    for name, cells in table.cells.items():
        if name in _ENDING_COLUMNS:
            found: list[str | None] = list(table.texts(name))
        elif isinstance(table.first_filled(name), Members):
            found = [first_text(reply_body(cell), *_ENDING_PATHS) for cell in cells]
        else:
            continue
        endings = [earlier or (ending or "").lower() for earlier, ending in zip(endings, found, strict=True)]
    return endings
