"""The captioner for a model behind a server."""

from typing import Any

from pydantic import Field

import harness
from harness import toolkit

from ..prompts.context import ContextOptions, check_context, context_parts, prompts
from .replies import RequestOptions, served_captions


class Served(harness.Captioner):
    """A vision-language model behind an OpenAI-compatible server. The images leave this machine for that server."""

    name = "served"
    version = "1"
    # No request of the next batch starts before this one's last has ended.
    batch_size = 128

    class Options(RequestOptions, ContextOptions, toolkit.EndpointOptions):
        image_size: int = Field(1024, ge=14)
        """A larger image is shrunk until its longer side has this many pixels."""

    def builds_on(self) -> dict[str, str]:
        return context_parts(self.options) | ({"fallback": self.options.fallback} if self.options.fallback else {})

    def check(self) -> None:
        check_context(self.options)
        toolkit.ChatEndpoint.check(self.options)

    def load(self) -> None:
        self._endpoint = toolkit.ChatEndpoint(self.options, self.cache)

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        chats: list[list[Any]] = []
        for at, text in enumerate(prompts(self, self.options, images)):
            views = images.views(at)
            for image in views:
                image.thumbnail((self.options.image_size,) * 2)
            chats.append([*views, text])
        return served_captions(self, self.options, self._endpoint, chats, images)
