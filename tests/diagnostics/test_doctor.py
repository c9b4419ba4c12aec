import json
import sys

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


@pytest.fixture(autouse=True)
def encoder(hub, tmp_path):
    metric_models.roberta(tmp_path / "published")
    hub.repos["synthetic/encoder"] = {path.name: path.read_bytes() for path in (tmp_path / "published").iterdir()}
    (tmp_path / "mine.py").write_text(PLUGIN)


def test_everything_is_listed_with_its_remedy_and_nothing_is_fetched(cli, hub):
    found = {row["name"]: row["problem"] for row in cli("doctor", "--plugin", "mine.py", "--json").json}
    assert found["rouge1"] is None and found["f1"] is None
    assert "pip install a_package_that_is_absent" in found["needy"]
    assert "--set umls_f1.pack=FILE" in found["overall"]
    for name in ("bertscore (clinical, quick)", "bleurt (clef2025, clef2026)", "clipscore", "fetching", "outer"):
        assert "harness doctor --download" in found[name]
    assert hub.requests == []
    text = cli("doctor").out
    assert "ready       rouge1" in text and "cannot run  clipscore" in text and "Systems" in text


def test_download_fetches_what_is_asked_for_once(cli, hub):
    flags = ["--metrics", "bertscore", *settings("bertscore", model="synthetic/encoder", layer=2)]
    flags += ["--system", "outer", "--plugin", "mine.py", "--json"]
    assert "bertscore, outer cannot run" in cli("doctor", *flags, status=2).err
    assert [row["ready"] for row in cli("doctor", "--download", *flags).json] == [True, True]
    hub.requests.clear()
    for again in ([], ["--download"]):
        assert [row["ready"] for row in cli("doctor", *again, *flags).json] == [True, True]
    assert hub.requests == []


@pytest.mark.parametrize("terminal", [False, True])
def test_download_bars_stay_out_of_logs_and_leave_a_terminal_clean(hub, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    capsys.readouterr()
    harness.locate("synthetic/encoder")
    message, _, bars = capsys.readouterr().err.partition("\n")
    assert message == "Downloading synthetic/encoder"
    assert ("model.safetensors" in bars and bars.endswith(" \r")) if terminal else "model.safetensors" not in bars


def test_download_also_fetches_what_open_clip_would_fetch_for_a_text_tower(cli, hub):
    from transformers import AutoConfig

    config = {"model_cfg": {"text_cfg": {"hf_model_name": "synthetic/encoder"}}}
    hub.repos["synthetic/clip"] = {
        "open_clip_config.json": json.dumps(config).encode(),
        "open_clip_model.safetensors": b".",
    }
    cli("doctor", "--download", "--system", "fetching(model=synthetic/clip)", "--plugin", "mine.py")
    assert AutoConfig.from_pretrained("synthetic/encoder", local_files_only=True).model_type == "roberta"
    assert not any("encoder" in path and "safetensors" in path for path in hub.requests)


def test_one_failed_download_does_not_stop_the_rest(cli, hub):
    rows = cli("doctor", "--download", "--protocol", "quick", "--json", status=2).json
    assert [row["name"] for row in rows if not row["ready"]] == ["bertscore"]
    assert "could not be downloaded" in rows[0]["problem"] and len(rows) == 6


def test_a_mistyped_name_gets_the_nearest(cli):
    assert "Did you mean rouge1?" in cli("doctor", "--metrics", "rogue1", status=2).err


def test_the_check_passes_on_a_cpu_without_the_network_or_a_workspace(cli, hub, tmp_path):
    report = cli("doctor", "--check", "--device", "cpu", "--json").json
    assert (report["models"], report["machine"]["device"], len(report["checks"])) == ("small", "cpu", 19)
    assert all(each["passed"] and each["cost"]["seconds"] > 0 for each in report["checks"])
    assert hub.requests == [] and not (tmp_path / "home").exists()


def test_the_check_names_each_thing_that_goes_wrong_and_goes_on(cli, monkeypatch):
    from harness.diagnostics.checkup import decoding, training
    from harness.toolkit.search.decoder_only import SharedDecoder

    attend = SharedDecoder.attend
    monkeypatch.setattr(SharedDecoder, "attend", lambda *given: attend(*given).roll(1, 0))
    monkeypatch.setattr(harness.toolkit.Trainer, "_rate", lambda *_: 0.0)
    monkeypatch.setattr("harness.toolkit.neighbours._on_device", lambda *_: 1 / 0)
    monkeypatch.setattr("harness.diagnostics.checkup.scoring._f1", lambda *_: 0.5)
    for module in (decoding, training):
        monkeypatch.setattr(module, "half_precisions", lambda device: {})
    outcome = cli("doctor", "--check", "--device", "cpu", status=1)
    passed = [line.split(":")[0].strip() for line in outcome.out.splitlines() if line.startswith("  passed")]
    assert passed == ["passed  decoding with tiny T5", "passed  guided decoding with tiny T5"]
    assert outcome.out.count("FAILED") == 7 and "neighbour search: ZeroDivisionError" in outcome.out
    assert "guided decoding with tiny SmolVLM" in outcome.err


@pytest.mark.parametrize("check", [[], ["--check"]])
def test_a_device_that_is_absent_is_named(cli, check):
    assert "no device 'cuda:99'" in cli("doctor", *check, "--device", "cuda:99", status=2).err


@pytest.mark.parametrize("works", [True, False])
def test_it_says_when_layers_are_not_packed(cli, monkeypatch, works):
    monkeypatch.setattr("harness.toolkit.packing.can_pack", lambda: works)
    [found] = [row for row in cli("doctor", "--json").json if row["name"] == "packed linear layers"]
    assert found["ready"] == works and (works or "oneDNN" in found["problem"])
