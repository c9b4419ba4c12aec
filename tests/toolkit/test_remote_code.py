"""No loader runs the code that comes with a checkpoint."""

import ast
import json
import re
from pathlib import Path

import pytest
from support import ROOT

import harness
from harness import toolkit

# A class of one architecture looks up no other, and so finds no custom code. A processor opens its parts by Auto.
ONE_ARCHITECTURE = re.compile(r"(\w+\.)?(?!Auto)(?!\w*Processor)[A-Z]\w+")
THROUGH_ANOTHER_LIBRARY = ("open_clip.create_model", "open_clip.get_tokenizer", "evaluate.load")


def is_unsafe(call, guarded):
    name, given = ast.unparse(call.func), {each.arg: ast.unparse(each.value) for each in call.keywords}
    owner, _, method = name.rpartition(".")
    if given.get("trust_remote_code", "False") != "False" or given.get("allow_pickle", "False") != "False":
        return True
    if name == "torch.load":
        return given.get("weights_only") != "True"
    opens_a_pipeline = method == "pipeline" and (
        "model" in given or any(isinstance(each, ast.Constant) for each in call.args)
    )
    if opens_a_pipeline or (method in ("from_pretrained", "from_config") and not ONE_ARCHITECTURE.fullmatch(owner)):
        return not guarded and "trust_remote_code" not in given
    return name.startswith(THROUGH_ANOTHER_LIBRARY) and not guarded


def unsafe_calls(node, guarded=False):
    if isinstance(node, ast.With):
        guarded = guarded or any("without_remote_code(" in ast.unparse(each) for each in node.items)
    if isinstance(node, ast.Call) and is_unsafe(node, guarded):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from unsafe_calls(child, guarded)


def test_every_loader_in_the_source_forbids_it():
    wrong = "hf.AutoModel.from_pretrained(a)\nkind.from_config(a)\ntorch.load(a)\n"
    wrong += "f(trust_remote_code=True)\npipeline('a')"
    assert list(unsafe_calls(ast.parse(wrong))) == [1, 2, 3, 4, 5]
    files = [file for folder in ("harness", "systems", "metrics") for file in (ROOT / folder).rglob("*.py")]
    found = [
        f"{file.relative_to(ROOT)}:{line}" for file in files for line in unsafe_calls(ast.parse(file.read_bytes()))
    ]
    assert not found


@pytest.fixture
def custom(monkeypatch):
    """A checkpoint whose code leaves a file behind, and a user who answers yes to any question."""
    monkeypatch.setattr("builtins.input", lambda *_: Path("asked").touch() or "y")
    Path("custom").mkdir()
    Path("custom/own.py").write_text("open('ran', 'w').close()")
    kinds = ["AutoConfig", "AutoModel", "AutoModelForSeq2SeqLM", "AutoModelForImageTextToText", "AutoProcessor"]
    config = {"model_type": "own", "auto_map": dict.fromkeys(kinds, "own.Own")}
    Path("custom/config.json").write_text(json.dumps(config))
    yield
    assert not Path("ran").exists() and not Path("asked").exists()


@pytest.mark.parametrize(
    "system",
    [
        "knn(encoder=custom)",
        "rephraser(draft=constant, base=custom)",
        "vlm(model=custom)",
        "fuse(constant, constant, base=custom)",
        "instructblip(base=custom, epochs=0)",
    ],
)
def test_a_system_refuses_it_without_asking(small_systems, custom, system):
    with pytest.raises(harness.InputError, match=r"(custom|own Python) code|Unrecognized processing class"):
        harness.evaluate(system)


@pytest.mark.parametrize("trust", [None, True])
def test_a_library_that_calls_transformers_cannot_allow_it(custom, trust):
    from transformers import AutoConfig

    with pytest.raises(harness.Unavailable, match="never run"), toolkit.without_remote_code("custom"):
        AutoConfig.from_pretrained("custom", trust_remote_code=trust)
