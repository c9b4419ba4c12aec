"""The lock on the built-ins' code: each one's version, syntax tree and outputs on small synthetic models.

`make lock` runs this file. It records the present state, unless an output changed and no version behind it was raised.
"""

import ast
import hashlib
import json
import math
import os
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

import miniature
import mock_endpoint

import harness
from harness.plugins.identity.built_in import built_ins
from harness.plugins.identity.tools import TOOLS
from harness.plugins.identity.versions import files_behind, neutral_options, present_versions, tool_files, tools_behind

LOCK = Path(__file__).with_name("version_lock.json")
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# The first recipe of the captioner, which users' stored models still have.
OLD = (
    "instructblip(qformer_start=random, freeze_encoder=false, dropout=true, keep=best, max_words=90, "
    "learning_rate=0.001)"
)
RUNS = [
    "frequent",
    "gold",
    "shuffled",
    "cnn_ffnn(threshold=per_concept, keep_best=true)",
    "cnn_ffnn(finetune=true, hidden=[8], pooling=mean, standardize=true, epochs=1, learning_rate=0.0001)",
    "cnn_ffnn(loss=asymmetric, augment=true, copies=1, final_fit=true, pooling=native, threshold=per_concept, pull=5)",
    "knn(encoder=models/dino, image_size=42, final_fit=true)",
    "knn(tune=true)",
    "wknn",
    "vote(union(knn, frequent), intersection(knn, wknn), soft_vote(knn, cnn_ffnn))",
    "constant",
    "nearest",
    f"consensus({OLD}, k=5)",
    OLD,
    "instructblip",
    "instructblip(frozen_decoder_tensors=20, frozen_qformer_tensors=9, max_target_tokens=4)",
    f"synthesizer(draft={OLD})",
    "rephraser(draft=nearest, lora=2)",
    "vlm",
    "fuse(constant, nearest)",
    "rerank(constant, nearest)",
    "served(url=URL, model=m, tags=knn, examples=2)",
    "vlm(epochs=1, lora=2, tags=cnn_ffnn, examples=1)",
    f"dmmcs(alpha=auto, captioner={OLD})",
    f"tuples_dmm(alpha=0.7, tags=gold, captioner={OLD})",
    "tuples_dmm(alpha=0.1, scoring=cumulative, pairs=rare, frequent=2, captioner=vlm)",
    f"tuples_dmm(alpha=0.7, tags=gold, size=3, captioner={OLD})",
    f"mention(alpha=0.7, captioner={OLD})",
    "probe(epochs=3)",
    "proposals(tags=noisy(rate=0.3))",
]
# Another processor moves a trained model's numbers by up to this, and may flip one image's near-tie.
TOLERANCE = 2e-3
LATER_STATS = ("changed", "tags_said", "plain_tags_said")


def syntax(node):
    """The tree without docstrings, imports and type annotations, in a form that every Python version gives."""
    if isinstance(node, list):
        is_prose = lambda each: isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)  # noqa: E731
        return [
            syntax(each) for each in node if not is_prose(each) and not isinstance(each, ast.Import | ast.ImportFrom)
        ]
    if not isinstance(node, ast.AST):
        return repr(node)
    skipped = ("returns", "kind", *(["annotation"] if isinstance(node, ast.arg) else []))
    fields = {name: syntax(value) for name, value in ast.iter_fields(node) if name not in skipped}
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in ([], "None")}]


@cache
def tree_of_file(path):
    return json.dumps(syntax(ast.parse(path.read_bytes()).body))


def tree_of(files):
    trees = sorted(map(tree_of_file, files))
    return hashlib.sha256("".join(tree for tree in trees if tree != "[]").encode()).hexdigest()[:16]


def trees():
    found = {f"toolkit.{name}": {"tree": tree_of(tool_files(name))} for name in TOOLS}
    for name, cls in built_ins().items():
        found[name] = {"tree": tree_of(files_behind(cls).union(*map(tool_files, tools_behind(cls))))}
        if neutral := neutral_options(cls):
            found[name]["later_options"] = json.loads(json.dumps(neutral))
    return {name: {"version": version} | found[name] for name, version in sorted(present_versions().items())}


def core():
    """The rest of the code that results pass through."""
    home = Path(harness.__file__).parent
    folders = ("data", "disk", "execution", "plugins", "store", "toolkit/checkpoints")
    return tree_of([*home.glob("*.py"), *(path for folder in folders for path in (home / folder).rglob("*.py"))])


def outputs(runs=RUNS):
    """In the working folder, which must be empty."""
    data, models = miniature.make_dataset(Path("squares").absolute()), miniature.make_models(Path("models").absolute())
    settings = f'[systems.probe]\nencoder = "{(models / "resnet").as_posix()}"\n'
    Path("harness.toml").write_text(miniature.configuration(data, models) + settings)
    found = {}
    for expression in runs:
        with mock_endpoint.serving(lambda request: request.text) as server:
            plugins = [EXAMPLES / "penalty.py", EXAMPLES / "trained_tagger.py"]
            [run] = harness.evaluate(expression.replace("URL", json.dumps(server.url)), plugin=plugins)
        record = json.loads(Path(os.environ["HARNESS_HOME"], "runs", run["run"], "run.json").read_text())
        losses = [
            json.loads(state.read_text())["validation_losses"]
            for part in record["lineage"]
            if part["system"].endswith("_model")
            for state in [Path(os.environ["HARNESS_HOME"], "models", part["model"], "state.json")]
        ]
        rows = [
            [
                row["value"],
                *(
                    round(value, 5)
                    for kind in ("confidence", "stats")
                    for name, value in sorted(row.get(kind, {}).items())
                    if name not in LATER_STATS or expression.startswith(("rerank", "proposals"))
                ),
            ]
            for row in miniature.rows_of(run)
        ]
        found[expression] = {
            "versions": record["versions"],
            "losses": [round(x, 5) for each in losses for x in each],
            "rows": rows,
        }
    return found


def is_close(one, other):
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_close, one, other))
    return math.isclose(one, other, abs_tol=TOLERANCE) if isinstance(one, float) else one == other


def changed_outputs(locked, present):
    """The runs whose outputs differ although no version behind them does."""
    changed = []
    for expression, now in present.items():
        then = locked.get(expression)
        if then and then["versions"].items() <= now["versions"].items():
            differing = sum(not is_close(*pair) for pair in zip(then["rows"], now["rows"], strict=True))
            if differing > 1 or not is_close(then["losses"], now["losses"]):
                changed.append(expression)
    return changed


def objections(lock, parts, runs):
    """Why the present state may not be recorded."""
    edited = {name for name, now in parts.items() if lock["parts"].get(name, now) != now}
    found = []
    for expression in changed_outputs(lock["runs"], runs):
        if behind := ", ".join(sorted(edited & runs[expression]["versions"].keys())):
            found.append(
                f"{expression} gives other outputs. Undo that, or raise the version of whichever changed: {behind}."
            )
        elif lock.get("core", {}).get("tree") != core():
            # Only with no edit anywhere can a library or the processor be blamed.
            found.append(
                f"{expression} gives other outputs, and the core has changed. Undo that, or raise the versions behind "
                "it. If a library did it, run make lock on the commit that last changed the lock, and take its outputs."
            )
    for name in sorted(edited):
        then, now = lock["parts"][name], parts[name]
        moved = [
            key
            for key, old in then.get("later_options", {}).items()
            if now.get("later_options", {}).get(key, ()) != old
        ]
        if moved and then["version"] == now["version"]:
            found.append(f"{name}: mark {', '.join(moved)} with harness.Added(the old default), or raise the version.")
    return found


def main():
    lock = json.loads(LOCK.read_text()) if LOCK.exists() else {"parts": {}, "runs": {}}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HARNESS_HOME"] = str(Path(folder, "home"))
        Path("models").mkdir()
        present = {"parts": trees(), "runs": outputs()}
    if found := objections(lock, *present.values()):
        sys.exit("\n".join(found))
    present["core"] = {"tree": core()}
    sections = [
        f'"{section}": {{\n' + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        for section, entries in present.items()
    ]
    LOCK.write_text("{\n" + "\n},\n".join(sections) + "\n}\n}\n")
    print(f"Wrote {LOCK}")


if __name__ == "__main__":
    main()
