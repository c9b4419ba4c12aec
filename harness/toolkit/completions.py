"""A served model's reply: read from a server's chat completion, and from the file that keeps it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..data.files.thinking import answer_in, has_thinking
from ..limits import MAX_CAPTION_CHARACTERS

Problem = Literal["cut", "refused", "empty", "failed"]

DESCRIBED = {
    "cut": "cut short at the token limit",
    "refused": "refused",
    "empty": "empty",
    "failed": "broken off by the server",
}
# Beside OpenAI's own finish reasons and error codes, those of vLLM, OpenRouter, Mistral, DeepSeek, Qwen, Gemini
# and Anthropic.
_ENDINGS: dict[Problem, str] = {
    "refused": "content_filter.*|refusal|invalid_prompt|moderation_blocked|data_inspection_failed"
    "|(image_)?(content_policy_violation|safety|recitation|prohibited_content)",
    "failed": "abort|error|insufficient_system_resource",
    "cut": "length|model_length|max_tokens",
}


@dataclass(frozen=True)
class Reply:
    """What a served model answered to one prompt, and what was wrong with it, if anything."""

    text: str
    problem: Problem | None
    file: Path
    """Where it is stored. Delete the file to ask again."""
    answer: str = ""
    """The text without a reasoning model's thinking."""

    @property
    def is_worth_keeping(self) -> bool:
        """Another attempt may mend the others, and keeping one would prevent that for good."""
        return self.problem not in ("empty", "failed")

    @property
    def may_be_a_thought(self) -> bool:
        return self.problem == "cut" and bool(self.text) and not has_thinking(self.text)


def reply_of(text: str, problem: Problem | None, file: Path) -> Reply:
    """The reply with its answer, and with any problem that only the text shows."""
    answer = answer_in(text)
    if problem is None and not 0 < len(answer) <= MAX_CAPTION_CHARACTERS:
        problem = "cut" if answer else "empty"
    return Reply(text, problem, file, answer[:MAX_CAPTION_CHARACTERS])


def problem_of(ending: object) -> Problem | None:
    """What a finish reason, or an error's code, stands for."""
    return next((each for each, pattern in _ENDINGS.items() if re.fullmatch(pattern, str(ending), re.I)), None)


def read_completion(body: str) -> tuple[str, Problem | None] | None:
    """None if the body is no chat completion."""
    try:
        choice = json.loads(body)["choices"][0]
        problem = problem_of(choice.get("finish_reason"))
        message = (choice.get("message") or {}) if problem else choice["message"]
        if message.get("refusal"):
            return message["refusal"].strip(), "refused"
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part.get("text", "") for part in content if part.get("type", "text") == "text")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return content.strip(), problem


def stored_reply(file: Path) -> Reply | None:
    """None also for a damaged or empty one, which is then asked for again."""
    try:
        record = json.loads(file.read_bytes())
        reply = reply_of(record["text"], record["problem"], file)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    return reply if reply.problem in (None, *DESCRIBED) and reply.is_worth_keeping else None
