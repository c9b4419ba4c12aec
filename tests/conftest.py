import importlib.util
import os
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import huggingface_hub.constants
import huggingface_hub.hf_api
import miniature
import mock_hub
import pytest
from support import SHARED, Outcome, needs

from harness.cli.app import main

# On import, bitsandbytes would ask the hub for a kernel that no test uses.
os.environ["LOCAL_KERNELS"] = f"kernels-community/quantization-bitsandbytes={os.devnull}"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works in its own folder, with its own workspace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HARNESS_DEBUG", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture(scope="session")
def shared() -> Path:
    needs(SHARED.is_dir(), f"{SHARED} (reference data and oracles) is missing")
    return SHARED


@pytest.fixture(scope="session")
def java():
    needs(shutil.which("java"), "Java is not installed")


@pytest.fixture
def cli(capfd):
    """Run the command line in this process, and by default require success."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([os.fspath(a) if isinstance(a, Path) else str(a) for a in arguments])
        out, err = capfd.readouterr()
        assert (stopped.value.code or 0) == status, err
        return Outcome(out, err)

    return run


@pytest.fixture(scope="session")
def small_models(tmp_path_factory):
    return miniature.make_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def squares(tmp_path):
    """A small synthetic dataset that the test may edit, named in harness.toml with the quickest metrics."""
    (tmp_path / "harness.toml").write_text('data = "squares"\nprotocol = "quick"\nmetrics = "rouge1,f1"\n')
    return miniature.make_dataset(tmp_path / "squares")


@pytest.fixture
def small_systems(squares, small_models, tmp_path):
    """Like `squares`, with every built-in system set to run on small random models."""
    (tmp_path / "harness.toml").write_text(miniature.configuration(squares, small_models))
    return squares


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty model cache, and a local server in the hub's place."""
    with ThreadingHTTPServer(("127.0.0.1", 0), mock_hub.Handler) as server:
        server.repos, server.requests = {}, []
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


_OFFLINE = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(chromium and importlib.util.find_spec("playwright"), "Chromium or playwright is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE.split())
        yield browser
        browser.close()


@pytest.fixture
def open_file(browser):
    """Open a page. Any message, error, dialog or request for another file fails the test."""
    events, contexts = [], []

    def open_file(file, beside=None, **settings):
        """`beside` is a page whose browser profile it shares."""
        contexts.append(beside.context if beside else browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url == file.as_uri() or r.url.startswith("data:") or events.append(r.url))
        page.goto(file.as_uri())
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert events == []
