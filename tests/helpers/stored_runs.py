"""Workspaces of synthetic runs with chosen per-image scores, written straight into the store."""

import csv

import numpy as np
from PIL import Image

from harness.disk.writing import digest, digest_bytes, json_lines, write_atomically
from harness.plugins.pooling import pool
from harness.store.records import Ancestor, Evaluation, RunRecord, ScoreRecord
from harness.store.runs import now, save_evaluation, save_run, store_lines
from harness.store.workspace import Workspace


def store(label, scores, *, split="test", task="captions", alpha=None, values=None, gold=None, **fields):
    """Store a run. `scores` maps a metric to per-image values, or to a pair of those and `ScoreRecord` fields.

    Other keywords are fields of `RunRecord` or `Evaluation`.
    """
    workspace = Workspace()
    scores = {name: entry if isinstance(entry, tuple) else (entry, {}) for name, entry in scores.items()}
    ids = fields.pop("image_ids", None) or [f"{split}_{i}" for i in range(len(next(iter(scores.values()))[0]))]
    evaluated = {name: fields.pop(name) for name in list(fields) if name in Evaluation.model_fields}
    options = fields.pop("options", {}) | ({} if alpha is None else {"alpha": alpha})
    system = label.partition("(")[0]
    if alpha is not None and "(" not in label:
        label = f"{label}(alpha={alpha})"
    step = [] if fields.get("step") is None else ["step", fields["step"]]
    identity = digest(label, options, fields.get("models"), *filter(None, [fields.get("repeat")]), *step)
    tags = fields.pop("tags", None)
    key = digest(identity, split, task, ids, values, repr(fields))
    record = {"system": system, "label": label, "options": options, "identity": identity, "created": now()} | fields
    values = values or [f"{label} on {image_id}" if task == "captions" else ["C1"] for image_id in ids]
    run = save_run(
        workspace,
        RunRecord(run=key[:12], key=key, task=task, split=split, images=len(ids), ids=digest(ids), **record),
        [{"id": image_id, "value": value} for image_id, value in zip(ids, values, strict=True)],
        tags,
    )
    gold = gold or [f"gold of {image_id}" if task == "captions" else ["C1"] for image_id in ids]
    gold_key = digest(ids, gold)[:16]
    rows = ({"id": image_id, "value": value} for image_id, value in zip(ids, gold, strict=True))
    write_atomically(workspace.gold / f"{gold_key}.jsonl", json_lines(rows), durable=False)
    if isinstance(evaluated.get("groups"), list):
        evaluated["groups"] = store_lines(run.folder, "scores/groups.jsonl", evaluated["groups"])
    records = {name: _score(run, name, *entry) for name, entry in scores.items()}
    defaults = {"dataset": "toy", "dataset_path": "gone", "protocol": "quick", "ranking": list(scores)}
    save_evaluation(workspace, run, Evaluation(gold=gold_key, time=now(), scores=records, **defaults | evaluated))
    return run.id


def store_seeds(label, table, model=None, **fields):
    """A repeat for each row of per-image ROUGE-1. Systems that name the same `model` share it seed by seed."""
    ids = []
    for repeat, scores in enumerate(table):
        network = Ancestor(
            system="net", label="net", key=f"{model or label}{repeat}", options={"seed": 0}, model="net", seeded=True
        )
        own = {"repeat": repeat, "repeat_of": ids[0] if ids else None, "lineage": [network]}
        ids.append(store(label, scores if isinstance(scores, dict) else {"rouge1": scores}, **own | fields))
    return ids


def pooled(statistics, pooling="ratio"):
    """The entry of `scores` for a corpus metric with these per-image statistics."""
    statistics = np.asarray(statistics)
    total = float(pool(pooling, statistics.sum(axis=0)))
    fields = {"value": total, "is_mean": False, "pooling": pooling, "statistics": statistics.tolist()}
    return pool(pooling, statistics), fields


def _score(run, name, per_image, fields):
    lists = {kind: fields[kind] for kind in ("statistics", "details") if kind in fields}
    fields = fields | {kind: store_lines(run.folder, f"scores/{name}.{kind}", rows) for kind, rows in lists.items()}
    content = "\n".join(map(repr, map(float, per_image))).encode()
    file = f"scores/{digest_bytes(content)[:16]}.txt"
    write_atomically(run.folder / file, content, durable=False)
    signature = fields.get("signature", f"{name}|v:1")
    value = None if np.isnan(per_image).all() else float(np.nanmean(per_image))
    defaults = {"value": value, "signature": signature, "signature_id": digest(signature)[:16]}
    defaults["covered"] = int((~np.isnan(per_image)).sum())
    return ScoreRecord(file=file, sha256=digest_bytes(content), **defaults | fields)


def noisy(mean, seed=0, images=200):
    """Per-image scores with exactly this mean."""
    noise = np.random.default_rng(seed).normal(0, 0.05, images)
    return noise - noise.mean() + mean


AWKWARD = ["<script>alert(1)</script>", "[bold]x[/bold]", "=1+1", "50% & a_b", r"a|b *c* _d_ `e` \f {g} #h $i$ ~^"]

PLUGIN = """
import harness


class Echo(harness.Captioner):
    name = "echo"

    class Options(harness.Options):
        alpha: float = 0.1

    def predict(self, images):
        words = "ct scan of the chest showing a mass in the left lung".split()
        return [" ".join(words[: 2 + int(self.options.alpha * 20)]) for _ in images]
"""


def write_dataset(folder, captions, concepts, train=(("C0040405",),) * 10):
    """A synthetic dataset with plain grey test images, named test_0 and so on."""
    (folder / "test").mkdir(parents=True)
    (folder / "dataset.toml").write_text("synthetic = true")
    tables = {
        "test_captions": ("Caption", "test", captions),
        "test_concepts": ("CUIs", "test", [";".join(each) for each in concepts]),
        "train_concepts": ("CUIs", "train", [";".join(each) for each in train]),
        "dev_concepts": ("CUIs", "dev", ["C0040405"]),
    }
    for name, (column, split, values) in tables.items():
        write_rows(folder / f"{name}.csv", column, values, split)
    for index in range(len(captions)):
        Image.new("L", (400, 300), 20 * index % 256).save(folder / "test" / f"test_{index}.jpg")
    return folder


def write_rows(path, column, values, split="test"):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("ID", column), *((f"{split}_{i}", value) for i, value in enumerate(values))])
    return path
