"""Which chat server to ask, and how hard to try."""

import math
import os
import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, model_validator

from ..errors import InputError
from ..plugins.options import Added, KeyedAs, Options

USUAL_VARIABLE = "OPENAI_API_KEY"


class EndpointOptions(Options):
    """Which server and model to ask, and what may be sent there."""

    model_config = ConfigDict(hide_input_in_errors=True)

    url: str
    """The base address of an OpenAI-compatible server, such as http://localhost:8000/v1."""
    model: str = Field(min_length=1)
    """The model's name on that server."""
    key_variable: Annotated[str | None, KeyedAs(unset=USUAL_VARIABLE)] = None
    """The environment variable that holds the key. Unset, OpenAI's own host gets OPENAI_API_KEY, and others no key."""
    allow_burned_in: Annotated[bool, Added(False)] = False
    """Also send DICOM images that are marked as having text, such as a patient's name, in their pixels."""

    # Not a field's validator, whose message would repeat the value.
    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        if set(self.url) & set("@?#"):
            raise ValueError(
                "url is stored with the results, so it may hold no user name, password or query. "
                "Put the key in an environment variable, and give its name as key_variable"
            )
        if not _is_address(self.url):
            raise ValueError("url must be an http or https address, such as http://localhost:8000/v1")
        if self.key_variable is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("key_variable is the name of an environment variable, in capitals, and never the key")
        return self


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def request_limits() -> tuple[int, int, float]:
    """The requests in flight, the retries, and the timeout."""
    requests, retries = _number("HARNESS_REQUESTS", 4, 1), _number("HARNESS_RETRIES", 6, 0)
    return int(requests), int(retries), _number("HARNESS_TIMEOUT", 120, 0.01)


def _number(variable: str, default: int, least: float) -> float:
    text = os.environ.get(variable) or str(default)
    try:
        if least <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{variable} is {text!r}. Set it to a number of at least {least}, such as {default}.")
