"""What a chat template says of an answer: how it starts without thinking, and which token ends it."""

import json
from collections.abc import Sequence
from typing import Any

import harness

_MARK = "Caption"
_EMPTY_THOUGHT = "\n</think>\n\n"


def question(prompt: str, images: Sequence[object]) -> dict[str, Any]:
    """A user's turn, in the form that chat templates take."""
    parts = [*({"type": "image", "image": image} for image in images), {"type": "text", "text": prompt}]
    return {"role": "user", "content": parts}


class Chat:
    """Changes the template of `owner`, a processor or a tokenizer, so that a reasoning model answers at once."""

    def __init__(self, owner: Any) -> None:
        self._owner, self._tokenizer = owner, getattr(owner, "tokenizer", owner)
        self._turns: list[dict[str, Any]] = [{"role": "user", "content": ""}, {"role": "assistant", "content": _MARK}]
        if owner is not self._tokenizer:
            self._turns = [question("", [None]), {"role": "assistant", "content": [{"type": "text", "text": _MARK}]}]
        template = owner.chat_template["default"] if isinstance(owner.chat_template, dict) else owner.chat_template
        as_given = self._asked()
        # Jinja drops the line break after a tag, and the one that ends a template.
        template = "{% set enable_thinking = false %}\n" + template.removesuffix("\n")
        owner.chat_template = template + "{{ '' }}"
        if rest := self._rest_of_the_thought():
            owner.chat_template = template + "{{ " + json.dumps(rest) + " if add_generation_prompt else '' }}"
        self.would_think = self._asked() != as_given

    @property
    def lead(self) -> str:
        """The space that the template puts before an answer."""
        lead = self._around_answer()[0].removeprefix(self._asked())
        return lead if lead.isspace() else ""

    @property
    def closing(self) -> list[int]:
        """The tokens that it puts after one."""
        return self._tokenizer(self._around_answer()[1], add_special_tokens=False).input_ids

    def ends_beyond(self, ends: int | Sequence[int] | None) -> list[int]:
        """The token that ends a turn, if the generation settings' `ends` leave it out, as they often do."""
        first = next((token for token in self.closing if self._tokenizer.decode([token]).strip()), None)
        added = self._tokenizer.added_tokens_decoder.get(first)
        is_a_mark = added is not None and added.special and first != self._tokenizer.unk_token_id
        return [first] if first is not None and is_a_mark and first not in as_list(ends) else []

    def _asked(self) -> str:
        return self._owner.apply_chat_template(self._turns[:1], tokenize=False, add_generation_prompt=True)

    def _around_answer(self) -> tuple[str, str]:
        from jinja2 import TemplateError

        try:
            before, mark, after = self._owner.apply_chat_template(self._turns, tokenize=False).rpartition(_MARK)
        except (TemplateError, TypeError):  # a template that only asks
            return "", ""
        return (before, after) if mark else ("", "")

    def _rest_of_the_thought(self) -> str:
        """For a template with no switch, which opens a thought itself or shows one before each answer."""
        asked, before = self._asked(), self._around_answer()[0]
        if before.startswith(asked) and "</think>" in before.removeprefix(asked):
            return before.removeprefix(asked)
        return _EMPTY_THOUGHT if asked.rstrip().endswith("<think>") else ""


def as_list(tokens: int | Sequence[int] | None) -> list[int]:
    """transformers gives end tokens as one, several or None."""
    return [] if tokens is None else [tokens] if isinstance(tokens, int) else list(tokens)


def chat_corrections(checkpoint: str, cache: harness.Cache, with_images: bool) -> list[str]:
    """Which of "thinking" and "end-of-turn" concern the model. It is remembered, since finding out takes seconds."""
    try:
        folder = harness.locate(checkpoint, download=False)
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir())]
        key = f"chat-corrections:{folder}:{with_images}:{stamps}"
        if (stored := cache.get(key)) is None:
            cache.put(key, stored := " ".join(_faults_of(str(folder), with_images)).encode())
    except (harness.Unavailable, OSError, ValueError):  # loading the model reports these
        return []
    return stored.decode().split()


def _faults_of(folder: str, with_images: bool) -> list[str]:
    import transformers as hf

    owner = (hf.AutoProcessor if with_images else hf.AutoTokenizer).from_pretrained(folder, trust_remote_code=False)
    if not getattr(owner, "chat_template", None):
        return []
    try:
        settings = hf.GenerationConfig.from_pretrained(folder)
    except OSError:
        settings = hf.GenerationConfig.from_model_config(hf.AutoConfig.from_pretrained(folder, trust_remote_code=False))
    chat = Chat(owner)
    concerns = {"thinking": chat.would_think, "end-of-turn": chat.ends_beyond(settings.eos_token_id)}
    return [name for name, applies in concerns.items() if applies]
