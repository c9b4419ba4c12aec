"""Telling a reasoning model's answer from the thinking before it."""

import re
from collections.abc import Sequence
from typing import Any

# In order: Qwen, DeepSeek and GLM; Gemini; Kimi; Magistral; MedGemma; Gemma 4.
_OPENS = re.compile(r"<think(?:ing)?>|<thought>|◁think▷|\[THINK\]|<unused94>|<\|channel>thought")
_CLOSES = re.compile(r"</think(?:ing)?>|</thought>|◁/think▷|\[/THINK\]|<unused95>|<channel\|>")
_AROUND_THE_ANSWER = re.compile(r"</?answer>")

STILL_THINKING = (
    "The model was still reasoning when it reached max_tokens, and wrote no caption. Raise max_tokens, or fine-tune "
    "it with epochs=1, which teaches it to answer at once."
)


def has_thinking(text: str) -> bool:
    return bool(_OPENS.search(text) or _CLOSES.search(text))


def begins_in_a_thought(text: str) -> bool:
    """Some chat templates open the thought themselves, so that a reply only closes it."""
    before, *after = _CLOSES.split(text, maxsplit=1)
    return bool(after and before.strip()) and not _OPENS.search(before)


def answer_in(text: str) -> str:
    """Empty if the thinking never ends."""
    if has_thinking(text):
        text = _AROUND_THE_ANSWER.sub("", _OPENS.split(_CLOSES.split(text)[-1])[0])
    return text.strip()


def decode_answer(tokenizer: Any, tokens: Sequence[int]) -> str | None:
    """The text without special tokens and thinking. None if it is all thinking."""
    # The marks may be special tokens themselves.
    whole = tokenizer.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False)
    if thinks := has_thinking(whole):
        tokens = tokenizer.encode(answer_in(whole), add_special_tokens=False)
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
    return None if thinks and not text else text
