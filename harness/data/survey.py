"""A dataset's sizes, faults and label statistics, as plain values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from .dataset import Dataset
from .images import inspect_images

LABELS = ("captions", "concepts", "manual_concepts")
_WORD = re.compile(r"[^\W\d_]{2,}(?:-[^\W\d_]+)*|[^\W\d_](?:-[^\W\d_]+)+")
_STOP_WORDS = (
    "about above after all also an and any are as at be been before being below between both but by can did do does "
    "during each for from had has have he her his in into is it its more no nor not of off on only or other our out "
    "over she so some such than that the their them then there these they this those through to under up very was we "
    "were when where which while who with"
)


def survey(dataset: Dataset) -> dict[str, Any]:
    """Splits are counted as they are stored, before `dev` is drawn from `train`."""
    splits, ids, pictures, patients = {}, [], [], []
    labels: dict[str, dict[str, dict[str, Any]]] = {field: {} for field in LABELS}
    for name, files in dataset.layout.splits.items():
        members = dataset.stored_ids(name, None)
        ids += [(image_id, name, image_id) for image_id in members]
        splits[name] = facts = {"ids": len(members)} | dict.fromkeys([*LABELS, "images"])
        groups = dataset.groups(name)
        patients += [(patient, name, image_id) for image_id, patient in groups.items()]
        facts["patients"] = len(set(groups.values())) or None
        faults: dict[str, list[str]] = {}
        for field in LABELS:
            if field in files:
                labels[field][name] = values = dataset.labels(name, field).values
                facts[field] = len(values)
                faults[f"missing_{field}"] = [image_id for image_id in members if image_id not in values]
        if "captions" in files:
            faults["blank_captions"] = [
                image_id for image_id, text in labels["captions"][name].items() if not text.strip()
            ]
        if "images" in files:
            source = dataset.image_source(name)
            found = inspect_images(source, list(filter(source.holds, members)), name)
            pictures += [(content, name, image_id) for content, image_id in found.digests]
            held = dataset.image_ids(name)
            facts["images"] = len(held)
            facts["views"] = sum(len(source.views_of(image_id)) for image_id in held)
            faults["missing_images"] = [image_id for image_id in members if not source.holds(image_id)]
            faults["broken_images"] = found.problems
            faults["several_frames"] = found.frames
            faults["unlabelled_images"] = sorted(set(held).difference(members, *map(source.views_of, members)))
        splits[name] = facts | faults
    captions = [(text, name, i) for name, values in labels["captions"].items() for i, text in values.items() if text]
    held_by = {"ids": ids, "images": pictures, "captions": captions} | ({"patients": patients} if patients else {})
    table = dataset.layout.table
    return {
        "dataset": dataset.name,
        "synthetic": dataset.synthetic,
        "other_track": dataset.layout.other_track and str(dataset.layout.other_track),
        "splits": splits,
        "dev_is_drawn": "dev" in dataset.split_names and "dev" not in splits,
        "columns": table and table.columns | {"unused": table.unused},
        "duplicates": {kind: _shared(entries) for kind, entries in held_by.items()},
        "concepts": _concept_statistics(_without_test(labels["concepts"]), dataset.concept_names),
        "captions": _caption_statistics(_without_test(labels["captions"])),
    }


def _shared(entries: Iterable[tuple[str, str, str]]) -> list[dict[str, list[str]]]:
    """For each content that several splits hold, its ids by split."""
    places: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for content, split, image_id in entries:
        places[content].setdefault(split, []).append(image_id)
    return [place for place in places.values() if len(place) > 1]


def _without_test(by_split: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Whoever designs a system should not learn from the test labels, so they count only if there are no others."""
    return {name: values for name, values in by_split.items() if name != "test"} or by_split


def _spread(sizes: Iterable[int]) -> dict[str, Any]:
    counts = Counter(sizes)
    mean = sum(size * count for size, count in counts.items()) / counts.total()
    return {"min": min(counts), "max": max(counts), "mean": mean, "histogram": sorted(counts.items())}


def _concept_statistics(by_split: dict[str, dict[str, list[str]]], names: dict[str, str]) -> dict[str, Any] | None:
    rows = [row for values in by_split.values() for row in values.values()]
    if not rows:
        return None
    counts = Counter(cui for row in rows for cui in row)
    return {
        "splits": list(by_split),
        "images": len(rows),
        "distinct": len(counts),
        "unnamed": len(counts.keys() - names.keys()),
        "per_image": _spread(map(len, rows)),
        "frequencies": [{"cui": cui, "name": names.get(cui), "images": count} for cui, count in counts.most_common()],
    }


def _caption_statistics(by_split: dict[str, dict[str, str]]) -> dict[str, Any] | None:
    counts = Counter(text for values in by_split.values() for text in values.values())
    if not counts:
        return None
    words = Counter(word for text in counts.elements() for word in _WORD.findall(text.lower()))
    for word in _STOP_WORDS.split():
        del words[word]
    return {
        "splits": list(by_split),
        "images": counts.total(),
        "distinct": len(counts),
        "words": _spread(len(text.split()) for text in counts.elements()),
        "words_by_split": {
            name: _spread(len(text.split()) for text in values.values()) for name, values in by_split.items()
        },
        "common_captions": [(text, count) for text, count in counts.most_common(5) if count > 1],
        "common_words": words.most_common(10),
    }
