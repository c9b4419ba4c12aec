"""The last release's manual, taken from the history, still works: each page's commands and Python, in their order.

Only the placeholders are filled in, with a small synthetic dataset and small random models.
"""

import glob
import importlib.util
import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import downloads
import miniature
import mock_endpoint
import pytest
import studies
import typer
from support import ROOT, needs

import harness
from harness.cli.app import app

RELEASE = "0cf881e"
PAGES = (
    "README analysis architecture challenge clinical clusters commands data errors files first-dataset leaderboard "
    "metrics paper performance plugins results run-format served sharing systems taggers toolkit vlm"
)
BREAKS = {"harness defaults": "`harness defaults`", "--defaults": "`--defaults`"}
"""Words of a command that no longer works, and what the changelog calls it."""
ONLY_PARSED = ("harness suite", "harness data fetch", "harness doctor", "hf:sacrebleu", "--models paper", "--four-bit")
"""These need the network, a GPU or many minutes. Their flags must still be accepted, and other tests run them small."""
EARLIER_STEPS = {
    "analysis": ["eval --system knn --k 25"],
    "errors": ["score run.csv --split valid --name blip", "score a.csv b.csv --name A --name B"],
    "leaderboard": [
        "eval --system knn --k 1,3,5,25 --split dev",
        "eval --system knn --k 1,3 --split test",
        "eval --system nearest --split test --metrics bertscore,rouge1",
    ],
    "paper": ["eval --system nearest --split test --name ours", "eval --system constant --split test --name baseline"],
    "sharing": ["eval --system cnn_ffnn --name 'Linear probe'", "eval --system frequent --name baseline"],
    "commands": ["eval --system frequent"],
    "run-format": ["eval --system frequent"],
}
"""The runs that a page takes for granted."""
METRIC = """
import harness
class Mine(harness.Metric):
    name = "mine"
    def score(self, candidates, references):
        return [len(text) for text in candidates]
"""


def released(path):
    has_history = shutil.which("git") and (ROOT / ".git").exists()
    shown = has_history and subprocess.run(["git", "-C", ROOT, "show", f"{RELEASE}:{path}"], capture_output=True).stdout
    needs(shown, f"the commit {RELEASE} is not in this clone's history")
    return shown.decode()


def examples_of(page):
    """Each as ("python", source) or ("sh", one command)."""
    text = released("README.md" if page == "README" else f"docs/{page}.md")
    for language, block in re.findall(r"^ *```(\w*)\n(.*?)```", text, re.S | re.M):
        if language == "python":
            yield language, textwrap.dedent(block)
        elif language in ("sh", "console"):
            block = block.replace("\\\n", " ").replace(" -m harness ", "\nharness ")
            yield from (("sh", line) for line in re.findall(r"^ *(?:\$ )?(harness .*)", block, re.M))


def write_files(squares, split):
    """The files that the pages name."""

    def table(name, of_split, task="captions", shift=1):
        gold = miniature.read_table(squares / f"{of_split}_{task}.csv")
        values = list(gold.values())
        rows = list(zip(gold, values[shift:] + values[:shift], strict=True))
        miniature.write_table(name, ["ID", "Caption" if task == "captions" else "CUIs"], rows)
        return rows

    ours, gold = table("run.csv", split), table("captions.csv", "valid", shift=0)
    table("a.csv", "dev"), table("b.csv", "dev", shift=2), table("theirs.csv", "dev", "concepts")
    Path("batch.jsonl").write_text("\n".join(json.dumps({"id": key, "caption": text}) for key, text in ours))
    Path("annotation.json").write_text(json.dumps({"test": [{"id": key, "report": "A lung."} for key, _ in ours]}))
    Path("results.json").write_text(json.dumps([{"id": key, "ref": text, "pred": "Lung."} for key, text in gold]))
    Path("references.json").write_text(json.dumps(dict(gold)))
    Path("reports.json").write_text(json.dumps(dict(ours)))


def rate_the_review():
    """A rater's saved file, in the form that the released page gave it."""
    review = re.search(r'data-review="(\w+)"', Path("review.html").read_text("utf-8"))[1]
    ratings = [{"item": item, "choice": "12"[item % 2], "errors": [[], []], "comment": ""} for item in range(1, 9)]
    Path("ratings-one.json").write_text(json.dumps({"review": review, "rater": "one", "ratings": ratings}))


@pytest.fixture
def placeholders(small_systems, small_models):
    """What stands for each dataset, model and server that the pages name."""
    Path("mine.py").write_text(METRIC)
    Path("examples").mkdir()
    Path("examples/penalty.py").write_text(released("examples/penalty.py"))
    for name in ("rocov2", "clef2024"):
        shutil.copytree(small_systems, name)
    shutil.copytree(small_systems / "test", "my_scans")
    downloads.write_download("2026", "clef2026", *downloads.cases_of(small_systems))
    studies.write_studies(small_systems, Path("studies").absolute())
    with Path("harness.toml").open("a") as file:
        file.write(f'[set.bertscore]\nmodel = "{small_models / "bert"}"\nlayer = 1\n')
    reply = lambda request: "A lung." if request.images else '{"correct": ["lung"], "errors": []}'  # noqa: E731
    with mock_endpoint.serving(reply) as server:
        yield {
            '"$knn"': '"knn(encoder=google/siglip-base-patch16-224)"',
            "$'{examples}\\n{tags}'": "'{examples}\n{tags}'",
            '"${settings[@]}"': "--data DIR --models paper",
            "DIR": small_systems,
            "studies.csv": "studies/studies.csv",
            "google/siglip-base-patch16-224": small_models / "siglip",
            "google/flan-t5-large": small_models / "t5",
            "HuggingFaceTB/SmolVLM-256M-Instruct": small_models / "llava",
            "--image-size 256": "",
            "http://localhost:8000/v1": server.url,
        }


def latest_run():
    runs = sorted(Path("home/runs").glob("*/run.json"), key=lambda path: path.stat().st_mtime_ns)
    return runs[-1].parent.name


def parse(arguments):
    command = typer.main.get_command(app)
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    flags = {flag for each in command.params for flag in each.opts}
    takes_system_options = "--system" in flags
    assert takes_system_options or {word for word in arguments if word.startswith("--")} <= flags
    command.make_context("harness", arguments)


def run_python(source, squares):
    """As a file of the user's, so that its classes can be plug-ins."""
    if source.startswith("caption_trainer"):
        assert released("examples/compute_metrics.py") == (ROOT / "examples/compute_metrics.py").read_text("utf-8")
        return
    Path("example.py").write_text(source)
    specification = importlib.util.spec_from_file_location("example", Path("example.py").absolute())
    module = importlib.util.module_from_spec(specification)
    captions = list(miniature.read_table(squares / "valid_captions.csv").values())
    vars(module).update(harness=harness, Annotated=Annotated, candidates=captions[::-1], references=captions)
    sys.modules["example"] = module
    specification.loader.exec_module(module)
    for plugin in (each for each in vars(module).values() if isinstance(each, type) and "predict" not in vars(each)):
        if issubclass(plugin, harness.toolkit.Guided):
            assert harness.evaluate(plugin, alpha=0.5)[0]["scores"]


@pytest.mark.parametrize("page", PAGES.split())
def test_a_page_of_the_released_manual_still_works(cli, page, placeholders, small_systems, monkeypatch):
    monkeypatch.delitem(sys.modules, "example", raising=False)
    write_files(small_systems, "valid")
    if page == "first-dataset":
        settings = Path("harness.toml")
        settings.write_text(settings.read_text().replace(str(small_systems), "clef2026"))
    for step in EARLIER_STEPS.get(page, []):
        cli(*shlex.split(step))
    if page == "errors":
        cli("review", "A", "B", "--images", 50)
        rate_the_review()
    examples = list(examples_of(page))
    assert examples
    for language, example in examples:
        write_files(small_systems, "test" if "--split test" in example else "valid")
        if language == "python":
            run_python(example, small_systems)
        elif broken := [name for words, name in BREAKS.items() if words in example]:
            assert broken[0] in (ROOT / "CHANGELOG.md").read_text("utf-8")
        else:
            for placeholder, value in placeholders.items():
                example = example.replace(placeholder, str(value))
            example = re.sub(r"\b(RUN|[0-9a-f]{12})\b", lambda _: latest_run(), example)
            words = [name for word in shlex.split(example, comments=True)[1:] for name in glob.glob(word) or [word]]
            if any(each in example for each in ONLY_PARSED):
                parse(words)
            else:
                cli(*words)
