"""`harness data fetch`, against a local server that answers like Zenodo."""

import hashlib
import json
import random
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_files import zipped
from test_images import RGB, encoded

IMAGES = "valid_images.zip"
FILES = {
    "valid_captions.csv": b"ID,Caption\na1,lung\n",
    IMAGES: zipped({"valid/a1.png": encoded(RGB), "padding": random.Random(0).randbytes(9000)}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        state, status = self.server.state, 200
        if self.path == "/record":
            body, fault = json.dumps(state.record).encode(), None
        else:
            name = self.path.split("/")[2]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            state.requests.append((name, start))
            fault = state.faults.pop(0) if state.faults and name == IMAGES else None
            if isinstance(fault, int):
                return self.send_error(fault)
            if isinstance(fault, dict):
                self.send_response(429)
                self.send_header(*fault.popitem())
                return self.end_headers()
            start = 0 if fault == "no ranges" else start
            body, status = FILES[name][start:], 206 if start else 200
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut": body[:1000], "garbled": body[::-1]}.get(fault, body))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    slept = []
    monkeypatch.setattr("harness.data.fetch.time", SimpleNamespace(sleep=slept.append))
    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        base = f"http://127.0.0.1:{listener.server_port}"
        monkeypatch.setattr("harness.data.fetch.RECORDS", {"rocov2": f"{base}/record"})
        files = [
            {
                "key": name,
                "size": len(content),
                "checksum": f"md5:{hashlib.md5(content).hexdigest()}",
                "links": {"self": f"{base}/files/{name}/content"},
            }
            for name, content in FILES.items()
        ]
        listener.state = state = SimpleNamespace(
            record={"files": files}, requests=[], faults=[], base=base, slept=slept
        )
        state.fetch = lambda *flags, status=0: cli("data", "fetch", "rocov2", *flags, status=status)
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield state
        listener.shutdown()


def fetched(folder="rocov2"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_download_is_a_dataset_and_is_not_repeated(server, cli):
    server.fetch("--labels-only", "--out", "here", "--url", f"{server.base}/record")
    assert list(fetched("here")) == ["valid_captions.csv"]
    for _ in range(2):
        server.fetch("--out", "here")
    assert fetched("here") == FILES and server.requests == [(name, 0) for name in FILES]
    valid = cli("data", "info", "--data", "here", "--json").json["splits"]["valid"]
    assert (valid["images"], valid["captions"], valid["broken_images"]) == (1, 1, [])


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"] * 7, list(range(0, 8000, 1000))),
        (["cut", "no ranges"], [0, 1000]),
        ([503, 429], [0, 0, 0]),
        (["cut", "garbled"], [0, 1000, 0]),
    ],
)
def test_it_recovers_within_one_command(server, faults, starts):
    server.faults += faults
    server.fetch()
    assert fetched() == FILES and [start for name, start in server.requests if name == IMAGES] == starts


def test_the_next_command_resumes(server):
    server.faults += ["cut"] + [503] * 5
    assert "it resumes" in server.fetch(status=1).err
    assert IMAGES not in fetched()
    server.fetch()
    assert fetched() == FILES and server.requests[-1] == (IMAGES, 1000)


@pytest.mark.parametrize(("faults", "message"), [(["garbled"] * 2, "wrong MD5"), ([404], "answered 404")])
def test_a_bad_file_never_gets_its_name(server, faults, message):
    server.faults += faults
    assert message in server.fetch(status=1).err
    assert IMAGES not in fetched()


def test_a_users_edit_is_kept(server):
    server.fetch()
    Path("rocov2/valid_captions.csv").write_text("mine")
    assert "differs from the published file" in server.fetch(status=2).err
    assert fetched()["valid_captions.csv"] == b"mine"


@pytest.mark.parametrize("change", [{"key": "../outside.csv"}, {"links": {"self": "notes.txt"}}, {"checksum": None}])
def test_an_unusable_record_downloads_nothing(server, change):
    server.record["files"][0] |= change
    assert "did not answer with a list of files" in server.fetch(status=1).err
    assert server.requests == []


def test_too_little_space_is_said_first(server):
    server.record["files"][1]["size"] = 10**18
    assert "GB free" in server.fetch(status=2).err
    assert server.requests == []


def test_an_unknown_dataset(server, cli):
    assert "Did you mean rocov2" in cli("data", "fetch", "roco", status=2).err


@pytest.mark.parametrize(("header", "seconds"), [("45", 45), (lambda: formatdate(time.time() + 120), 120), ("soon", 2)])
def test_it_waits_as_long_as_the_server_asks(server, header, seconds):
    server.faults.append({"Retry-After": header() if callable(header) else header})
    server.fetch()
    assert fetched() == FILES and server.slept == [pytest.approx(seconds, rel=0.1)]


def test_a_long_pause_is_left_to_the_user(server):
    server.faults.append({"Retry-After": "7200"})
    assert "120 minutes" in server.fetch(status=1).err and server.slept == []
