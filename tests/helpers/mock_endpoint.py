"""A server on the loopback address that answers like an OpenAI-compatible chat endpoint."""

import base64
import io
import json
import os
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from PIL import Image


@dataclass
class Request:
    body: dict
    key: str
    headers: dict

    @property
    def parts(self):
        content = self.body["messages"][-1]["content"]
        return [{"text": content}] if isinstance(content, str) else content

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts if "text" in part)

    @property
    def images(self):
        addresses = [part["image_url"]["url"] for part in self.parts if "image_url" in part]
        return [Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))) for address in addresses]


def completion(text, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, self.headers.get("Authorization", "").removeprefix("Bearer "), dict(self.headers))
        self.server.requests.append(request)
        answer = self.server.answer(request) if self.path == "/v1/chat/completions" else (404, {})
        status, content, *more = completion(answer) if isinstance(answer, str) else answer
        content = json.dumps(content).encode()
        # The client obeys the wait that a server asks for, which keeps the tests' retries quick.
        headers = {"Content-Type": "application/json", "Content-Length": len(content), "Retry-After-Ms": 1}
        # It may have given up, or been killed.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | dict(*more)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(answer):
    """Yields a server with `url`, `requests` and `answer`. The user's own key and limits are hidden meanwhile.

    `answer(request)` gives a text, a `completion`, or (status, JSON body) with optional headers.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, mock.patch.dict(os.environ, no_proxy="127.0.0.1"):
        for name in ("OPENAI_API_KEY", "HARNESS_REQUESTS", "HARNESS_RETRIES", "HARNESS_TIMEOUT"):
            os.environ.pop(name, None)
        server.answer, server.requests, server.url = answer, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
