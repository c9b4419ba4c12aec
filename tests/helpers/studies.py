"""A dataset in the ROCOv2 layout, written again as synthetic studies: two images each, named labels and patients."""

import json
import shutil
from pathlib import Path

from miniature import read_table, write_table
from PIL import Image, ImageOps

HEADER = ["id", "patient", "split", "images", "text", "labels"]


def study_rows(source, out, most=None):
    """The second image is the first one mirrored, and a patient has three studies in a row."""
    names, rows = read_table(source / "cui_mapping.csv"), []
    for split in ("train", "valid", "dev", "test"):
        if not (source / split).is_dir():
            continue
        captions, concepts = (read_table(source / f"{split}_{task}.csv") for task in ("captions", "concepts"))
        files = {path.stem: path for path in (source / split).iterdir()}
        for number, study in enumerate(list(captions)[: (most or {}).get(split)]):
            paths = [f"{study}/{view}{files[study].suffix}" for view in (0, 1)]
            (out / "images" / study).mkdir(parents=True)
            shutil.copyfile(files[study], out / "images" / paths[0])
            with Image.open(files[study]) as image:
                ImageOps.mirror(image).save(out / "images" / paths[1])
            labels = [names[cui].replace(";", ",") for cui in concepts[study].split(";") if cui in names]
            cells = study, f"patient-{split}-{number // 3}", split, paths, captions[study], labels
            rows.append(dict(zip(HEADER, cells, strict=True)))
    (out / "dataset.toml").write_text("synthetic = true\n")
    return rows


def write_rows(path, rows):
    if Path(path).suffix == ".csv":
        cells = [[cell if isinstance(cell, str) else ";".join(cell) for cell in row.values()] for row in rows]
        write_table(path, rows[0], cells)
    else:
        Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def write_studies(source, out, most=None):
    """`most` holds the number of studies to take of each split."""
    write_rows(Path(out, "studies.csv"), study_rows(Path(source), Path(out), most))
    return Path(out)
