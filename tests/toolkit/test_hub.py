"""Checkpoints from a mock hub, through the real client, and in torch's old format."""

import json
import os
import pickle
import re
import shutil
from collections import OrderedDict
from pathlib import Path

import huggingface_hub
import metric_models
import pytest
import torch
from metric_support import score, settings, write_dataset
from miniature import model_folders
from mock_hub import LISTINGS, revision_of
from safetensors.torch import load_file
from support import ROOT

import harness
from harness import toolkit
from harness.store.workspace import Workspace
from harness.toolkit.checkpoints.finding import checkpoint_digest, download_size


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def index_of(shards):
    return json.dumps({"weight_map": dict(enumerate(shards))}).encode()


def publish(hub, name, real=None):
    """The repository's whole listing, with real content for the files that `real` has."""
    names = [".gitattributes", "README.md", *" ".join(LISTINGS[name]).split()]
    files = dict.fromkeys(names, b"{}")
    for index in [each for each in names if each.endswith(".index.json")]:
        files[index] = index_of(each for each in names if each.startswith(index.partition(".")[0] + "-"))
    hub.repos["/".join(name.split("/")[:2])] = files = files | (real or {})
    return files


def test_every_default_checkpoint_has_a_listing(cli):
    entries = cli("systems", "--json").json + cli("metrics", "--json").json
    texts = [json.dumps(entries, default=str), *(path.read_text() for path in (ROOT / "leaderboards").glob("*.toml"))]
    texts += [path.read_text() for path in (ROOT / "metrics").rglob("protocols.py")]
    named = {name for text in texts for name in re.findall(r"""(?<=["'=])[\w-]+(?:/[\w.-]+)+(?=["',)])""", text)}
    assert named == set(LISTINGS)


MIRRORS = {
    "no listing at a commit": lambda path: re.search("/tree/[0-9a-f]{40}", path) and (404, None),
    "no listing": lambda path: path.startswith("/api/") and (404, "RepoNotFound"),
}
FOLDER = "lion-ai/MedImageInsights/2024.09.27"


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize("name", LISTINGS)
def test_exactly_the_models_files_are_fetched_and_only_once(hub, name, mirror):
    files, needed, hub.refuses = publish(hub, name), sorted(LISTINGS[name][0].split()), MIRRORS[mirror]
    assert download_size(name) == (None if mirror == "no listing" else sum(len(files[each]) for each in needed))
    if (name, mirror) == (FOLDER, "no listing"):
        with pytest.raises(harness.Unavailable, match="give a local folder"):
            harness.locate(name)
        return
    path = harness.locate(name)
    snapshot = path.parent if name.count("/") > 1 else path
    assert sorted(files_of(snapshot)) == needed and snapshot.name == revision_of(files)
    hub.requests.clear()
    assert harness.locate(name) == path and download_size(name) == 0 and hub.requests == []


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize(
    "weights",
    [
        ["model.safetensors-00001-of-00002.safetensors", "model.safetensors-00002-of-00002.safetensors"],
        ["text.safetensors", "vision.safetensors"],
        ["adapter_model.safetensors"],
    ],
)
def test_shards_of_any_name_and_adapters_are_fetched_and_make_the_digest(hub, weights, mirror):
    small = {"model.safetensors.index.json": index_of(weights)} if weights[1:] else {"adapter_config.json": b"{}"}
    hub.repos["a/b"], hub.refuses = small | dict.fromkeys([*weights, "training_args.bin"], b"."), MIRRORS[mirror]
    snapshot = harness.locate("a/b")
    assert sorted(files_of(snapshot)) == sorted([*small, *weights])
    before = checkpoint_digest("a/b", Workspace().fingerprints)
    (snapshot / "README.md").write_text("Another program's.")
    assert checkpoint_digest("a/b", Workspace().fingerprints) == before
    (snapshot / weights[-1]).write_text("other")
    assert checkpoint_digest("a/b", Workspace().fingerprints) != before


def test_a_push_during_the_download_mixes_no_commits(hub):
    first = dict(publish(hub, "facebook/dinov2-small"))

    def push(path):
        if "safetensors" in path:
            hub.repos["facebook/dinov2-small"] = dict.fromkeys(first, b"[]")

    hub.refuses = push
    snapshot = harness.locate("facebook/dinov2-small")
    assert snapshot.name == revision_of(first) and list(files_of(snapshot).values()) == [b"{}"] * 3


def test_a_mirrors_bare_404_is_an_absent_file_and_another_error_is_not(hub):
    name = "facebook/dinov2-small"
    files = publish(hub, name)
    hub.refuses = lambda path: (403, None) if "preprocessor" in path else None
    with pytest.raises(harness.Unavailable, match="403"):
        harness.locate(name)
    shutil.rmtree("hub")
    hub.refuses = lambda path: None if path.rpartition("/")[2] in files else (404, None)
    assert sorted(files_of(harness.locate(name))) == LISTINGS[name][0].split()


def digest_of(name, **keywords):
    return checkpoint_digest(name, Workspace().fingerprints, **keywords)


ODD_FILES = dict.fromkeys(["eval_results.json", "additional_chat_templates/rag.jinja", "runs/log.bin"], b"{}")


def test_a_commit_has_one_digest_by_name_and_as_a_copy_until_the_user_changes_it(hub):
    name = "google/flan-t5-small"
    publish(hub, name, ODD_FILES)
    huggingface_hub.snapshot_download(name, local_dir="copy")
    shutil.copytree("copy", "moved", copy_function=shutil.copyfile)
    assert digest_of(name) == digest_of("copy") == digest_of("moved") != digest_of("copy", whole=True)
    shutil.rmtree("moved/.cache")
    assert digest_of("moved") == digest_of("copy", whole=True)
    seen = {digest_of("copy")}
    for changed in ["head.pt", "runs/log.bin", "model.safetensors"]:
        Path("copy", changed).write_text("The user's own.")
        seen.add(digest_of("copy"))
    assert len(seen) == 4


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_listing_that_fails_for_a_while_leaves_no_download_incomplete(hub, monkeypatch, status):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    name = "facebook/dinov2-small"
    publish(hub, name, ODD_FILES)
    wanted = digest_of(name)
    shutil.rmtree("hub")
    hub.refuses = lambda path: path.startswith("/api/") and (status, None)
    with pytest.raises(harness.Unavailable, match="Try again" if status == 429 else str(status)):
        digest_of(name)
    hub.refuses = lambda path: "/tree/" in path and (status, None)
    assert digest_of(name) == wanted


def test_a_revision_gives_that_commit_after_the_repository_has_moved_on(hub):
    name = "facebook/dinov2-small"
    commit, first = revision_of(publish(hub, name)), digest_of(name)
    shutil.rmtree("hub")
    publish(hub, name, {"model.safetensors": b"newer"})
    assert digest_of(name) != digest_of(f"{name}@{commit}") == first
    hub.requests.clear()
    assert harness.locate(f"{name}@{commit}").name == commit and not hub.requests
    assert harness.locate(f"{name}@{commit}/model.safetensors").read_bytes() == b"{}"
    hub.refuses = lambda path: (404, "RevisionNotFound")
    with pytest.raises(harness.Unavailable, match="has no revision v9"):
        harness.locate(f"{name}@v9")


def test_a_gated_or_unknown_model_names_the_licence_and_the_token(hub):
    with pytest.raises(harness.Unavailable, match=r"no such model.*private.*HF_TOKEN"):
        harness.locate("facebook/dinov2-small")
    publish(hub, "facebook/dinov2-small")
    hub.refuses = lambda path: "/resolve/" in path and (401, "GatedRepo")
    with pytest.raises(harness.Unavailable, match=r"Accept its licence at http.*/dinov2-small.*HF_TOKEN"):
        harness.locate("facebook/dinov2-small")


@pytest.fixture
def instructblip(hub, small_systems, cli):
    """A small InstructBLIP in two shards, under the name and with the listing of the papers' model."""
    from transformers import InstructBlipForConditionalGeneration

    cli("fit", "--system", "instructblip", "--epochs", 0, "--queries", 3)
    folder = shutil.copytree(model_folders("instructblip")[0] / "files/model", Path("published"))
    size = (folder / "model.safetensors").stat().st_size
    InstructBlipForConditionalGeneration.from_pretrained(folder).save_pretrained("shards", max_shard_size=size * 2 // 3)
    real = files_of(folder) | files_of(Path("shards"))
    del real["model.safetensors"]
    files = publish(hub, "Salesforce/instructblip-flan-t5-xl", real)
    # The small model has no use for these, and placeholders would not load.
    for name in [name for name in files if name not in real and re.search("token|spiece|processor", name)]:
        del files[name]
    return files


PAPER = ["eval", "--system", "instructblip", "--models", "paper", "--epochs", 1, "--limit", 2, "--json"]


def qformer_vocabulary(model):
    return json.loads((model / "qformer_tokenizer/tokenizer.json").read_text())["model"]["vocab"]


def test_the_papers_captioner_gets_its_own_qformer_tokenizer_and_its_revision_is_recorded(instructblip, cli):
    shutil.rmtree("home")
    [run] = cli(*PAPER).json
    [model] = model_folders("instructblip")
    assert qformer_vocabulary(model / "files/model") == qformer_vocabulary(Path("published"))
    revision = revision_of(instructblip)
    assert json.loads((model / "model.json").read_text())["revisions"] == {run["options"]["base"]: revision}
    assert revision in cli("show", run["run"]).out


def test_a_download_without_the_qformer_tokenizer_is_completed_and_never_used(instructblip, hub, cli):
    name = "Salesforce/instructblip-flan-t5-xl"
    shutil.rmtree(harness.locate(name) / "qformer_tokenizer")
    del hub.repos[name]
    assert "could not be downloaded" in cli(*PAPER, status=2).err
    hub.repos[name] = instructblip
    assert (harness.locate(name) / "qformer_tokenizer/tokenizer.json").exists()


def test_clip_loads_from_a_repository_that_also_holds_open_clips_weights(hub, cli, tmp_path):
    metric_models.clip(tmp_path / "clip")
    hub.repos["both/clip"] = files = files_of(tmp_path / "clip") | {"open_clip_model.safetensors": b"other"}
    dataset = write_dataset(["a lung", "the liver"], ["x", "y"], metric_models.synthetic_images(2))
    fetched, local = (
        score(cli, dataset, "--metrics", "clipscore", *settings("clipscore", model=model))
        for model in ("both/clip", tmp_path / "clip")
    )
    assert fetched["clipscore"] == local["clipscore"] and not any("open_clip" in path for path in hub.requests)
    assert revision_of(files) in cli("show", json.loads(fetched.out)[0]["run"]).out


def save_old(weights, folder="old"):
    Path(folder).mkdir(exist_ok=True)
    torch.save(weights, f"{folder}/pytorch_model.bin", _use_new_zipfile_serialization=False)
    return folder


def test_old_weights_are_converted_once_and_exactly(capfd):
    torch.manual_seed(0)
    table = torch.randn(6, 4)
    weights = OrderedDict(table=table, tied=table, turned=table.T, part=table[2:5, 1], none=torch.zeros(0, 3))
    weights |= {str(dtype): (table * 9).to(dtype) for dtype in (torch.half, torch.bfloat16, torch.long, torch.bool)}
    weights |= {"parameter": torch.nn.Parameter(table + 1), "scalar": torch.tensor(7)}
    weights._metadata = {"": {"version": 1}}
    save_old(weights)
    Path("old/config.json").write_text("{}")
    before = files_of(Path("old"))
    for _ in range(2):
        twin = harness.locate("old")
        torch.testing.assert_close(load_file(twin / "model.safetensors"), dict(weights), atol=0, rtol=0)
    assert capfd.readouterr().err.count("Converting") == 1
    assert (twin / "config.json").read_text() == "{}" and files_of(Path("old")) == before
    save_old({"table": -table})
    assert load_file(harness.locate("old") / "model.safetensors")["table"].equal(-table)


@pytest.mark.parametrize("is_zip", [False, True])
def test_a_training_checkpoint_of_any_age_is_read_with_its_nesting(is_zip):
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    saved = {"epoch": 3, "model_state_dict": model.state_dict(), "optimizer_state_dict": optimizer.state_dict()}
    torch.save(saved, "model.pth", _use_new_zipfile_serialization=is_zip)
    read = toolkit.read_weights(Path("model.pth"))
    assert read["optimizer_state_dict"].pop("param_groups") == saved["optimizer_state_dict"].pop("param_groups")
    torch.testing.assert_close(read, saved, atol=0, rtol=0)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


def test_old_weights_that_hold_code_or_are_cut_short_are_refused():
    with pytest.raises(harness.Unavailable, match="only tensors are read"):
        harness.locate(save_old({"weight": torch.ones(3), "extra": MakesAFolder()}))
    path = Path(save_old({"weight": torch.ones(300)}), "pytorch_model.bin")
    whole = path.read_bytes()
    for content in [whole[:-4], whole[:200], whole[:20], whole[:15] + pickle.dumps(MakesAFolder())]:
        path.write_bytes(content)
        with pytest.raises(harness.Unavailable, match="cannot be converted"):
            harness.locate("old")
    assert not Path("made").exists()
