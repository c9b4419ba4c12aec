"""Asking an OpenAI-compatible chat endpoint, with each reply paid for once."""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..console import say, warn, warn_once
from ..data.files.thinking import begins_in_a_thought
from ..data.images.burned_in import refuse_burned_in
from ..disk.cache import Cache
from ..disk.writing import digest, write_atomically
from ..errors import HarnessError, InputError, require
from .completions import DESCRIBED, Problem, Reply, problem_of, read_completion, reply_of, stored_reply
from .endpoint_options import USUAL_VARIABLE, EndpointOptions, request_limits
from .messages import data_url, messages_of, pixel_digest

if TYPE_CHECKING:
    import openai
    from PIL.Image import Image

# With its regional hosts, such as eu.api.openai.com.
_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
# The client reads this one back from its own request.
_PLAIN_HEADERS.add("x-stainless-raw-response")
# The client does the retries, but gives up when asked to wait longer than the first, as hourly quotas do. That would
# end a night's run. A wait beyond the second is left to the user.
_CLIENTS_LONGEST_WAIT, _LONGEST_WAIT = 120, 3600
# Each is paid for.
_MOST_RETRIES_OF_A_FAILED_REPLY = 2
# A shorter key is a placeholder for a local server, such as "x", and may well occur in a reply.
_SHORTEST_SECRET = 12


class ChatEndpoint:
    """A model behind an OpenAI-compatible server. Replies are stored in the workspace, and no pruning removes them.

    The environment variables HARNESS_REQUESTS, HARNESS_RETRIES and HARNESS_TIMEOUT bound the requests in flight, the
    retries of each, and the seconds that one attempt may take.
    """

    def __init__(self, options: EndpointOptions, cache: Cache) -> None:
        self._options, self._url, self._model = options, options.url.rstrip("/"), options.model
        self._is_openai = bool(_OPENAI.fullmatch(self._url))
        self._variable = options.key_variable or (USUAL_VARIABLE if self._is_openai else None)
        self._folder = cache.replies
        self._announced = self._begins_in_a_thought = False
        self._rejected: set[str] = set()
        self._warned: dict[str, object] = {}

    @staticmethod
    def check(options: EndpointOptions) -> None:
        """For a plug-in's `check`. It sends nothing, and needs no key, since every reply may be stored already."""
        require("openai")
        request_limits()

    def ask(
        self, prompts: Sequence["str | Sequence[str | Image]"], system: str | None = None, **settings: object
    ) -> list[Reply]:
        """A reply to each prompt, which is a text or a list of texts and Pillow images. `settings` join the request.

        Warns of replies with a `problem`: "cut", "refused", "empty" or "failed". What to do with those is up to the
        caller. The last two are not stored, so the next call asks for them again.
        """
        files = [self._file_of(messages_of(prompt, system, pixel_digest), settings) for prompt in prompts]
        found = {file: stored for file in files if (stored := stored_reply(file))}
        if missing := {file: prompt for file, prompt in zip(files, prompts, strict=True) if file not in found}:
            images = [part for prompt in missing.values() for part in prompt if not isinstance(part, str)]
            if not self._options.allow_burned_in:
                refuse_burned_in(images, self._url)
            self._announce(bool(images))
            client = self._client

            def fetch(file: Path) -> None:
                with _alone_with(file):
                    reply = stored_reply(file)
                    if reply is None:
                        text, problem = self._request(client, messages_of(missing[file], system, data_url), settings)
                        text = self._without_key(text)
                        reply = reply_of(text, problem, file)
                        if reply.is_worth_keeping:
                            write_atomically(file, json.dumps({"text": text, "problem": problem}))
                found[file] = reply

            _run_bounded(fetch, list(missing), request_limits()[0])
        return self._reviewed([found[file] for file in files])

    def _reviewed(self, replies: list[Reply]) -> list[Reply]:
        for problem, count in Counter(reply.problem for reply in replies if reply.problem).items():
            warn(f"{count} of {len(replies)} replies of {self._model} came back {DESCRIBED[problem]}.")
        self._begins_in_a_thought |= any(begins_in_a_thought(reply.text) for reply in replies)
        if self._begins_in_a_thought:
            return [replace(reply, answer="") if reply.may_be_a_thought else reply for reply in replies]
        if replies and all(reply.may_be_a_thought for reply in replies):
            warn_once(
                f"If {self._model} reasons before it answers, those are its thoughts. Raise max_tokens.", self._warned
            )
        return replies

    def _file_of(self, messages: list[Any], settings: Mapping[str, object]) -> Path:
        name = digest(self._url, self._model, messages, settings)
        return self._folder / name[:2] / f"{name[2:40]}.json"

    def _announce(self, with_images: bool) -> None:
        if not self._announced:
            sent = "Images and prompts" if with_images else "Prompts, with the captions in them,"
            say(f"{sent} are being sent to {self._url}. They leave this machine, unless that server runs on it.")
        self._announced = True

    @cached_property
    def _key(self) -> str:
        key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if not key and self._options.key_variable:
            raise InputError("The environment variable that key_variable names is not set. Put the key in it.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self._variable} holds a line break or a character that no key has. Set it again.")
        return key

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        _, retries, timeout = request_limits()
        hooks = {} if self._is_openai else {"request": [self._drop_openais_headers]}
        # A redirect would take the images to a server that the user never named.
        http = openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
        # The client insists on a key, and a local server needs none.
        key = self._key or "none"
        return openai.OpenAI(base_url=self._url, api_key=key, max_retries=retries, timeout=timeout, http_client=http)

    def _drop_openais_headers(self, request: Any) -> None:
        """The client adds an organization, a project and any further headers from its own environment variables."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _request(
        self, client: "openai.OpenAI", messages: list[Any], settings: Mapping[str, object]
    ) -> tuple[str, Problem | None]:
        import openai

        retries = request_limits()[1]
        waits, repeats = retries, min(retries, _MOST_RETRIES_OF_A_FAILED_REPLY)
        while True:
            sent = self._as_accepted(settings)
            try:
                create = client.chat.completions.with_raw_response.create
                body = create(model=self._model, messages=messages, extra_body=sent).text
            except openai.APIError as error:
                if problem_of(error.code) == "refused":
                    return "", "refused"
                if error.code in ("unsupported_parameter", "unsupported_value"):
                    self._rejected.add(str(error.param))
                    if self._as_accepted(settings) != sent:
                        continue
                if waits and _CLIENTS_LONGEST_WAIT < (seconds := _asked_wait(error)) <= _LONGEST_WAIT:
                    say(f"Waiting {seconds / 60:.0f} minutes, as {self._url} asks.")
                    time.sleep(seconds)
                    waits -= 1
                    continue
                failure = self._explain(error)
                break
            if not (read := read_completion(body)):
                failure = f"answered with no chat completion ({self._quote(body)}). Check url, which often ends in /v1."
                break
            if read[1] != "failed" or not repeats:
                return read
            repeats -= 1
        # Outside the handler, so that no traceback holds the server's words, which may repeat the key.
        raise HarnessError(f"{self._url} {failure} The replies so far are stored, and a rerun asks only for the rest.")

    def _as_accepted(self, settings: Mapping[str, object]) -> dict[str, object]:
        """OpenAI's reasoning models know max_tokens by another name, and have only their own temperature."""
        sent = dict(settings)
        if "max_tokens" in self._rejected and "max_tokens" in sent:
            sent.setdefault("max_completion_tokens", sent.pop("max_tokens"))
        if "temperature" in self._rejected and sent.get("temperature") == 0:
            warn_once(
                f"{self._model} does not accept temperature 0, so its replies are drawn at its own.", self._warned
            )
            del sent["temperature"]
        return sent

    def _explain(self, error: "openai.APIError") -> str:
        import openai

        _, retries, timeout = request_limits()
        if isinstance(error, openai.APITimeoutError):
            return f"did not answer in {timeout:g} s, on {retries + 1} attempts. Raise HARNESS_TIMEOUT."
        if not isinstance(error, openai.APIStatusError):
            return f"could not be reached ({self._quote(str(error.__cause__))}). Check url, and that the server runs."
        status = error.status_code
        if status in (401, 403) and not self._variable:
            return (
                f"denied access (status {status}). It was sent no key, since {USUAL_VARIABLE} goes only to OpenAI's "
                "own host. Put this server's key in an environment variable, and give its name as key_variable."
            )
        if status in (401, 403):
            # Providers quote a part of the key here.
            return f"denied access (status {status}). Put a valid key in the environment variable {self._variable}."
        remedy = "Check url, model and the other options."
        if status == 429 or status >= 500:
            remedy = "Try later, lower HARNESS_REQUESTS or raise HARNESS_RETRIES."
        if (seconds := _asked_wait(error)) > _CLIENTS_LONGEST_WAIT:
            remedy = f"It asks for a wait of {seconds / 60:,.0f} minutes. Try again then."
        return f"answered with status {status} ({self._quote(error.response.text)}). {remedy}"

    def _quote(self, text: str) -> str:
        return " ".join(self._without_key(text, shortest=1).split())[:300]

    def _without_key(self, text: str, shortest: int = _SHORTEST_SECRET) -> str:
        if len(self._key) < shortest:
            return text
        # A server's JSON may escape the slashes of a key.
        return re.sub(r"\\?".join(map(re.escape, self._key)), "[key]", text)


def _asked_wait(error: "openai.APIError") -> float:
    """The seconds in a Retry-After header, which may also hold a date."""
    text = error.response.headers.get("retry-after", "") if hasattr(error, "response") else ""
    with suppress(ValueError):
        return float(text) if text.replace(".", "").isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
    return 0


@contextmanager
def _alone_with(file: Path) -> Iterator[None]:
    """Another process that wants the same reply waits, and then finds it stored."""
    from filelock import FileLock

    lock = file.with_suffix(".lock")
    try:
        with FileLock(lock):
            yield
    finally:
        with suppress(OSError):
            lock.unlink()


def _run_bounded(work: Callable[[Path], None], items: list[Path], at_once: int) -> None:
    """After a failure nothing more is started, and what is in flight is awaited, since it is paid for."""
    failures = list[Exception]()

    def attempt(item: Path) -> None:
        try:
            if not failures:
                work(item)
        except Exception as error:
            failures.append(error)

    # This pool's threads are daemons. Those of a ThreadPoolExecutor would hold up Ctrl-C through all their retries.
    with ThreadPool(min(at_once, len(items))) as pool:
        pool.map(attempt, items, chunksize=1)
    if failures:
        raise failures[0]
