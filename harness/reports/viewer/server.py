"""Serving the site to its owner alone. Other users of a shared machine can reach 127.0.0.1 too, hence the token."""

import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...console import say
from ...errors import InputError
from .address import Address
from .site import TABS, Reply, Site

_HOST = "127.0.0.1"
_USUAL_PORT = 8765
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Patients' images stay out of the browser's cache, and the token out of any other site's log.
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(site: Site, token: str) -> Starlette:
    answers: dict[str, Callable[[Address], Reply]] = dict.fromkeys(TABS, site.page) | {
        "/picture": site.picture,
        "/script": site.script,
        "/stamp": lambda _: Reply(site.library.present_stamp(), 200, "text/plain"),
    }

    def respond(request: Request) -> Response:
        address = Address(request.scope["path"], request.query_params.multi_items())
        # Any port, since an SSH tunnel may use another. A foreign name means that a website points its own at us.
        is_local = request.headers.get("host", "").partition(":")[0] in (_HOST, "localhost")
        if not (is_local and secrets.compare_digest(address.get("token").encode(), token.encode())):
            reply = Reply("Open the link that `harness view` printed.\n", 403, "text/plain")
        elif address.path in answers:
            reply = answers[address.path](address)
        else:
            reply = Reply("There is no such page.\n", 404, "text/plain")
        content = reply.content.encode("utf-8", "backslashreplace") if isinstance(reply.content, str) else reply.content
        return Response(content, reply.status, _HEADERS, reply.media_type)

    return Starlette(routes=[Route("/{path:path}", respond)])


def serve(site: Site, port: int | None, open_browser: bool) -> None:
    """Until Ctrl-C. With None for `port`, it takes the usual one if that is free, and otherwise any."""
    token = secrets.token_hex(24)
    with _listen(port) as listener:
        link = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
        say(f"Showing {site.library.workspace.root}. Ctrl-C stops it. Keep this link to yourself:")
        print(link, flush=True)
        config = uvicorn.Config(application(site, token), log_config=None, access_log=False, ws="none", lifespan="off")
        with _in_browser(link) if open_browser else nullcontext(), suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Give --port 0 for any free one.") from None


@contextmanager
def _in_browser(link: str) -> Iterator[None]:
    """Through a private file, since every user can read the arguments that a browser was started with."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "harness-view.html")
        file.write_text(f'<meta http-equiv="refresh" content="0; url={link}"><a href="{link}">harness view</a>')
        threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        yield
