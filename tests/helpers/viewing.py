"""`harness view` in a thread of the test, and requests to it."""

import html
import http.client
import re
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

import uvicorn

from harness.execution.settings import load_settings
from harness.reports.viewer.server import application
from harness.reports.viewer.site import Site


@dataclass
class Viewer:
    port: int
    token: str

    def link(self, path="/", **fields):
        return f"http://127.0.0.1:{self.port}{self.address(path, **fields)}"

    def address(self, path, **fields):
        return f"{path}?{urlencode({'token': self.token} | fields, doseq=True)}"

    def request(self, address, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, address, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def follow(self, address):
        """The page, once the work that it waits for is done."""
        while re.search(rb"<body[^>]* data-waits", (answer := self.request(html.unescape(address)))[1]):
            time.sleep(0.3)
        assert answer[0] == 200, answer[1].decode().partition("</header>")[2]
        return answer[1].decode()

    def page(self, path="/images", **fields):
        return self.follow(self.address(path, **fields))


def ids_on(page):
    return [html.unescape(each) for each in re.findall(r'class="open" href="[^"]*"><code>(.*?)</code>', page)]


def count_on(page):
    return int(re.search(r'id="count">([\d,]+)', page)[1].replace(",", ""))


def scores_on(page):
    """The chosen systems' scores on the images that are left."""
    return re.findall(r"<td>(.*?)</td>", re.search(r'<table class="scores">.*?</table>', page, re.S)[0])


@contextmanager
def viewing(**options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = application(Site(load_settings(), **options), "secret")
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        viewer = Viewer(listener.getsockname()[1], "secret")
        thread.start()
        try:
            yield viewer
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
