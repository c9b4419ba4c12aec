"""One dataset, written in each of the layouts in which people hold it."""

import csv
import zipfile
from pathlib import Path
from typing import NamedTuple

PREFIX_2023 = "ImageCLEFmedical_Caption_2023_"


class Case(NamedTuple):
    split: str
    id: str
    image: bytes
    caption: str
    concepts: str


def cases_of(root, stem="ImageCLEFmedical_Caption_2026"):
    """A dataset in the ROCOv2 layout, with the unpadded ids of the challenge. Test ids have no labels."""
    cases = []
    for split in ("train", "valid", "test"):
        captions, concepts = (dict(_rows(root / f"{split}_{task}.csv")) for task in ("captions", "concepts"))
        files = {path.stem: path for path in (root / split).iterdir()}
        for number, old in enumerate(captions):
            cases.append(Case(split, f"{stem}_{split}_{number}", files[old].read_bytes(), captions[old], concepts[old]))
    return cases, _rows(root / "cui_mapping.csv")


def _rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def put_table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def put_images(place, cases):
    (place.parent if place.suffix == ".zip" else place).mkdir(parents=True, exist_ok=True)
    if place.suffix == ".zip":
        with zipfile.ZipFile(place, "w") as archive:
            for case in cases:
                archive.writestr(f"{case.split}/{case.id}.jpg", case.image)
    else:
        for case in cases:
            (place / f"{case.id}.jpg").write_bytes(case.image)


def put_labels(path, task, cases):
    rows = [(case.id, case.caption if task == "captions" else case.concepts) for case in cases]
    put_table(path, ["ID", "Caption" if task == "captions" else "CUIs"], rows)


def _by_split(captions, concepts, images, names_file):
    def write(root, cases, names):
        for split in dict.fromkeys(case.split for case in cases):
            own = [case for case in cases if case.split == split]
            put_images(root / images.format(split), own)
            if split != "test":
                put_labels(root / captions.format(split), "captions", own)
                put_labels(root / concepts.format(split), "concepts", own)
        put_table(root / names_file, ["CUI", "Name"], names)

    return write


def _by_task(captions="dev_caption", concepts="dev_concept", test="test/images", names_file="cui_names.csv"):
    def write(root, cases, names):
        labelled = [case for case in cases if case.split != "test"]
        for task, folder in (("captions", captions), ("concepts", concepts)):
            own = [case for case in labelled if (case.caption if task == "captions" else case.concepts) is not None]
            put_labels(root / folder / f"{task}.csv", task, own)
            put_images(root / folder / "images", own)
        put_images(root / test, [case for case in cases if case.split == "test"])
        put_table(root / names_file, ["CUI", "Name"], names)

    return write


def write_parquet(root, cases, names, shards=2, **options):
    import pyarrow as pa
    from pyarrow import parquet

    (root / "data").mkdir(parents=True)
    for split in dict.fromkeys(case.split for case in cases):
        own = [case for case in cases if case.split == split]
        size = -(-len(own) // shards)
        for index in range(shards):
            part = own[index * size : (index + 1) * size]
            columns = {
                "image": [{"bytes": case.image, "path": None} for case in part],
                "image_id": [case.id for case in part],
                "caption": pa.array([None if split == "test" else case.caption for case in part], pa.string()),
                "cui": [[] if split == "test" else case.concepts.split(";") for case in part],
            }
            name = f"{split.replace('valid', 'validation')}-{index:05}-of-{shards:05}.parquet"
            parquet.write_table(pa.table(columns), root / "data" / name, **{"row_group_size": 100} | options)
    put_table(root / "source_dataset/cui_mapping.csv", ["CUI", "Canonical name"], names)


LAYOUTS = {
    "rocov2": _by_split("{}_captions.csv", "{}_concepts.csv", "{}", "cui_mapping.csv"),
    "rocov2 zips": _by_split("{}_captions.csv", "{}_concepts.csv", "{}_images.zip", "cui_mapping.csv"),
    "2023": _by_split(
        PREFIX_2023 + "caption_prediction_{}_labels.csv",
        PREFIX_2023 + "concept_detection_{}_labels.csv",
        PREFIX_2023 + "{0}_images/{0}",
        PREFIX_2023 + "cui_mapping.csv",
    ),
    "evaluator": _by_split("{}/captions.csv", "{}/concepts.csv", "{}/images", "cui_names.csv"),
    "2025": _by_split("{0}/{0}_captions.csv", "{0}/{0}_concepts.csv", "{0}/{0}", "cui_names.csv"),
    "2026": _by_task(),
    "parquet": write_parquet,
}
REARRANGED = {
    "2025, images under any name": _by_split("{0}/{0}_captions.csv", "{0}/{0}_concepts.csv", "{}/jpg", "cui_names.csv"),
    "2025, in a folder": _by_split(
        "development/{0}/{0}_captions.csv",
        "development/{0}/{0}_concepts.csv",
        "development/{}/images",
        "development/cui_names.csv",
    ),
    "2026, unzipped on windows": _by_task(
        "dev_caption/dev_caption",
        "dev_concept/dev_concept",
        "test/test/images",
        "dev_concept/dev_concept/cui_names.csv",
    ),
    "2026, renamed": _by_task("Part A", "Part B", "Test set"),
    "parquet in one row group": lambda *given: write_parquet(*given, shards=1, row_group_size=10**6),
}


def write_download(layout, root, cases, names):
    (LAYOUTS | REARRANGED)[layout](Path(root), cases, names)
    return Path(root)
