"""The 2024 paper's split: train and valid merged, and dealt out again by concept and patient."""

import glob
import json
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..console import progress, warn
from ..disk.writing import naming
from ..errors import InputError
from .dataset import Dataset
from .files.labels import TASKS
from .files.problems import some
from .files.submissions.editions import HEADERS
from .files.submissions.writing import csv_text
from .files.tables.names import plain_name
from .files.values import Label
from .layouts import SPLITS
from .layouts.studies import StudyTable
from .stratify import stratify

_FILE_NAMES = {"captions": "captions", "concepts": "concepts", "manual_concepts": "concepts_manual"}


def resplit(dataset: Dataset, out: Path, shares: Sequence[float], seed: int) -> dict[str, int]:
    """Write a copy, whole or not at all, and return its splits' sizes. A fourth share is that of a new test."""
    target = out.expanduser().resolve()
    if target.is_relative_to(dataset.root):
        raise InputError(f"{out} is inside the dataset, which is never changed. Give --out a folder elsewhere.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{out} exists already. Give --out a new folder.")
    parts, table = SPLITS[: len(shares)], dataset.layout.table
    if "test" in parts and "test" in dataset.layout.splits:
        raise InputError(f"{dataset.root} has a test split, which is kept as it is. Give --shares three numbers.")
    sources = [name for name in SPLITS[:3] if name in dataset.layout.splits]
    fields = [] if table and sources else _common_fields(dataset, sources)
    origins = _origins(dataset, sources)
    patients = _patients_outside_test(dataset, sources)
    if patients is not None:
        origins = {image_id: origins[image_id] for image_id in patients}
    if "captions" in fields:
        origins = _with_both_labels(dataset, origins)
    ids = sorted(origins)
    labelled = {name: _values(dataset, name, "concepts") for name in sources}
    concepts = [labelled[origins[i]].get(i, []) for i in ids]
    groups = [patients[image_id] for image_id in ids] if patients else None
    plan: dict[str, dict[str, str]] = {name: {} for name in parts}
    for image_id, part in zip(ids, stratify(concepts, shares, seed, groups), strict=True):
        plan[parts[part]][image_id] = origins[image_id]
    if empty := [name for name in parts if not plan[name]]:
        raise InputError(f"{empty[0]} would get none of the {len(ids):,} images. Give it more with --shares.")
    if "test" in dataset.layout.splits:
        plan["test"] = _origins(dataset, ["test"])
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with naming(target):
            draft.mkdir(parents=True)
            if table:
                _write_table(dataset, table, draft / "studies.jsonl", plan)
            else:
                for name, members in plan.items():
                    kinds = fields if name in parts else list(dataset.layout.splits[name])
                    _write_split(dataset, draft, name, members, kinds)
            _write_description(dataset, draft, sources[-1], shares, seed)
        if target.exists():
            target.rmdir()
        draft.rename(target)
        for killed in target.parent.glob(f".{glob.escape(target.name)}.{'?' * 8}.partial"):
            shutil.rmtree(killed, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return {name: len(members) for name, members in plan.items()}


def _common_fields(dataset: Dataset, sources: list[str]) -> list[str]:
    lacking = {
        field: [name for name in sources if field not in dataset.layout.splits[name]]
        for field in [*_FILE_NAMES, "images"]
    }
    if lacking["concepts"] or not sources:
        name = next(iter(lacking["concepts"]), "train")
        raise InputError(
            f"{dataset.root} has no concepts for {name}, and the split is by concept. Add {name}_concepts.csv."
        )
    for field, names in lacking.items():
        if 0 < len(names) < len(sources):
            warn(f"{names[0]} has no {field.replace('_', ' ')}, so the new train, valid and dev have none.")
    return [field for field, names in lacking.items() if not names]


def _origins(dataset: Dataset, sources: list[str]) -> dict[str, str]:
    """The split that each image comes from."""
    origins: dict[str, str] = {}
    for name in sources:
        for image_id in dataset.stored_ids(name, None):
            if origins.setdefault(image_id, name) != name:
                raise InputError(f"{image_id} is in both {origins[image_id]} and {name}. Remove it from one of them.")
    return origins


def _patients_outside_test(dataset: Dataset, sources: list[str]) -> dict[str, str] | None:
    """The patient of each image that may be dealt out, or None where the dataset names none."""
    patients = {image_id: patient for name in sources for image_id, patient in dataset.groups(name).items()}
    tested = set(dataset.groups("test").values()) if "test" in dataset.layout.splits else set()
    kept = {image_id: patient for image_id, patient in patients.items() if patient not in tested}
    if len(kept) < len(patients):
        warn(f"Left out of the copy, since the patient is in test too: {some(sorted(patients.keys() - kept.keys()))}.")
    return kept if patients else None


def _values(dataset: Dataset, split: str, field: str) -> dict[str, Label]:
    if field not in dataset.layout.splits[split]:
        return {}
    labels = dataset.labels(split, field)
    return labels.values | {i: each for i, each in labels.references.items() if len(each) > 1}


def _write_table(dataset: Dataset, table: StudyTable, path: Path, plan: dict[str, dict[str, str]]) -> None:
    """With every further column. The images stay where they are."""
    names, columns = _column_names(table), {}
    for source in table.splits:
        by_role: dict[str, Mapping[str, Label]] = {
            "patient": dataset.groups(source),
            "images": table.views(source),
            "text": _values(dataset, source, "captions"),
            "labels": _values(dataset, source, "concepts"),
        }
        own = {names[role]: cells for role, cells in by_role.items() if names[role]}
        taken = set(map(plain_name, names.values()))
        further = {name: cells for name, cells in table.other_columns(source).items() if plain_name(name) not in taken}
        columns[source] = {**own, **further}
    with path.open("w", encoding="utf-8") as file:
        for split, members in plan.items():
            for example, source in members.items():
                cells = {name: each.get(example) for name, each in columns[source].items()}
                print(json.dumps({"id": example, "split": split} | cells, ensure_ascii=False), file=file)


def _column_names(table: StudyTable) -> dict[str, str]:
    """Each role's column in the copy, or "" for none. A report's keeps its name, which says what sections it holds."""
    names = {role: role if found or role in ("id", "split") else "" for role, found in table.columns.items()}
    return names | ({"text": table.columns["text"][0]} if table.has_reports else {})


def _with_both_labels(dataset: Dataset, origins: dict[str, str]) -> dict[str, str]:
    """The new layout has one list of ids for both tasks."""
    apart = {name for name in set(origins.values()) if dataset.layout.has_tasks_apart(name)}
    kept = {
        image_id: name
        for image_id, name in origins.items()
        if name not in apart or all(image_id in dataset.labels(name, task).values for task in TASKS)
    }
    if len(kept) < len(origins):
        warn(f"{len(origins) - len(kept):,} images have the labels of only one task, and are left out of the copy.")
    return kept


def _write_split(dataset: Dataset, folder: Path, name: str, origins: dict[str, str], fields: list[str]) -> None:
    for field in fields:
        if field == "images":
            _copy_images(dataset, folder / name, origins)
            continue
        if field == "ids":
            shutil.copyfile(dataset.layout.splits[name][field][0], folder / f"{name}_ids.csv")
            continue
        values: dict[str, Label] = {}
        for source in dict.fromkeys(origins.values()):
            values |= {i: value for i, value in _values(dataset, source, field).items() if origins.get(i) == source}
        if field == "captions":
            values = {i: value if isinstance(value, str) else json.dumps(value) for i, value in values.items()}
        # The order of test's rows is the order of a submission.
        rows = values.items() if name == "test" else sorted(values.items())
        if rows:
            text = csv_text(HEADERS["captions" if field == "captions" else "concepts"], rows)
            (folder / f"{name}_{_FILE_NAMES[field]}.csv").write_bytes(text.encode())


def _copy_images(dataset: Dataset, folder: Path, origins: dict[str, str]) -> None:
    """Copies, since a link would let an edit of the new dataset reach the old one."""
    folder.mkdir()
    sources = {name: dataset.image_source(name) for name in set(origins.values())}
    with progress(f"Copying {folder.name} images", len(origins)) as advance:
        for image_id, name in origins.items():
            (view,) = sources[name].views_of(image_id)
            content, file = sources[name].read(view), Path(sources[name].names[view])
            (folder / (view if file.name == view else view + file.suffix)).write_bytes(content)
            advance(1)


def _write_description(dataset: Dataset, folder: Path, source: str, shares: Sequence[float], seed: int) -> None:
    if dataset.layout.names:
        shutil.copyfile(dataset.layout.names, folder / "cui_mapping.csv")
    for path in dataset.root.glob("*license_information.csv"):
        shutil.copyfile(path, folder / path.name)
    lines = [f"# harness data split --shares {','.join(f'{share:g}' for share in shares)} --seed {seed}"]
    if protocol := dataset.stated_protocol(source):
        lines.append(f"protocol = {json.dumps(protocol)}")
    if dataset.synthetic:
        lines.append("synthetic = true")
    if dataset.free_labels:
        lines.append("free_labels = true")
    if table := dataset.layout.table:
        lines.append(f"image_folder = {json.dumps(str(table.image_folder), ensure_ascii=False)}")
        lines += [
            f"columns.{role} = {json.dumps(name, ensure_ascii=False)}" for role, name in _column_names(table).items()
        ]
    (folder / "dataset.toml").write_text("\n".join(lines) + "\n", "utf-8")
