import sys

import huggingface_hub
import metric_models
import pytest
from metric_support import settings

import harness

PLUGIN = """
import harness

class Needy(harness.Metric):
    name = "needy"

    def check(self):
        harness.require("a_package_that_is_absent")

class Fetching(harness.Captioner):
    name = "fetching"

    class Options(harness.Options):
        model: harness.Checkpoint = "synthetic/encoder"

class Outer(harness.Captioner):
    name = "outer"

    def builds_on(self):
        return {"inner": "fetching"}
"""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty model cache, and a stand-in for the hub that has one model. Gives the names asked for."""
    asked, home = [], tmp_path / "hub" / "models--synthetic--encoder"
    hub_bars = []  # kept open, as the hub's client keeps them

    def list_files(name):
        asked.append(name)
        if name != "synthetic/encoder":
            raise OSError("offline")
        return ["config.json", "model.safetensors", "vocab.json", "merges.txt"]

    def download(name, tqdm_class, **_):
        hub_bars.append(tqdm_class(total=2, desc="Fetching"))
        hub_bars[-1].update(1)
        metric_models.roberta(home / "snapshots" / "0123")
        (home / "refs").mkdir()
        (home / "refs" / "main").write_text("0123")
        return str(home / "snapshots" / "0123")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_files)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    (tmp_path / "mine.py").write_text(PLUGIN)
    return asked


def test_everything_is_listed_with_its_remedy_and_nothing_is_fetched(cli, hub):
    found = {row["name"]: row["problem"] for row in cli("doctor", "--plugin", "mine.py", "--json").json}
    assert found["rouge1"] is None and found["f1"] is None
    assert "pip install a_package_that_is_absent" in found["needy"]
    assert "--set umls_f1.pack=FILE" in found["overall"]
    for name in ("bertscore (quick)", "bleurt (clef2025, clef2026)", "clipscore", "fetching", "outer"):
        assert "harness doctor --download" in found[name]
    assert hub == []
    text = cli("doctor").out
    assert "ready       rouge1" in text and "cannot run  clipscore" in text and "Systems" in text


def test_download_fetches_what_is_asked_for_once(cli, hub):
    flags = ["--metrics", "bertscore", *settings("bertscore", model="synthetic/encoder", layer=2)]
    flags += ["--system", "outer", "--plugin", "mine.py", "--json"]
    assert "bertscore, outer cannot run" in cli("doctor", *flags, status=2).err
    assert [row["ready"] for row in cli("doctor", "--download", *flags).json] == [True, True]
    assert [row["ready"] for row in cli("doctor", *flags).json] == [True, True]
    assert hub == ["synthetic/encoder"]


@pytest.mark.parametrize("terminal", [False, True])
def test_download_bars_stay_out_of_logs_and_leave_a_terminal_clean(hub, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    harness.locate("synthetic/encoder")
    message, _, bars = capsys.readouterr().err.partition("\n")
    assert message == "Downloading synthetic/encoder"
    assert ("Fetching" in bars and bars.endswith(" \r")) if terminal else "Fetching" not in bars


def test_one_failed_download_does_not_stop_the_rest(cli, hub):
    rows = cli("doctor", "--download", "--protocol", "quick", "--json", status=2).json
    assert [row["name"] for row in rows if not row["ready"]] == ["bertscore"]
    assert "could not be downloaded" in rows[0]["problem"] and len(rows) == 6


def test_a_mistyped_name_gets_the_nearest(cli):
    assert "Did you mean rouge1?" in cli("doctor", "--metrics", "rogue1", status=2).err
