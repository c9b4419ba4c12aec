"""Chest reports as they come: in sections, with blanks, with a column a label, and in several files."""

import gzip
import json
from pathlib import Path

import pytest
from PIL import Image
from test_files import table, write
from test_gold_files import GOLD, IDS, MINE, OTHER, SAVERS, SCORE, as_csv, as_json, scored, stored_gold

import harness
from harness import InputError
from harness.data.dataset import open_dataset
from harness.data.files.sections import matching_sections
from harness.data.gold_file import reopen
from harness.store.workspace import Workspace


@pytest.fixture(autouse=True)
def run_file(isolated):
    Path("harness.toml").write_text('metrics = "rouge1,f1"\n')
    return as_csv({"ID": IDS, "Caption": MINE}, "run")


def opened(path):
    return open_dataset(path, Workspace())


def draw(*paths):
    """Each picture's shade is its place in the list."""
    for shade, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(path, "PNG")


def shades(split):
    return [[view.getpixel((0, 0))[0] for view in split.images.views(at)] for at in range(len(split))]


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("blank", ["", "  ", None])
def test_an_image_without_a_reference_is_left_out_and_needs_no_prediction(save, blank, capfd):
    gold = save({"id": [*IDS, "img_5"], "findings": [*GOLD, blank]})
    whole = as_csv({"ID": [*IDS, "img_5"], "Caption": [*MINE, "some words"]}, "whole")
    for run, flags in [(whole, {}), ("run.csv", {}), ("run.csv", {"allow_missing": True})]:
        [row] = harness.score(run, gold=gold, **flags)
        assert (row["images"], row["partial"], row["scores"]["rouge1"]) == (4, False, pytest.approx(SCORE))
    assert "1 of the 5 references are blank" in capfd.readouterr().err
    assert scored(gold, write("\n".join([*MINE, "some words"]), "lines.txt"), by_line=True) == SCORE


def test_only_a_challenges_layout_scores_a_blank_reference():
    Path("own").mkdir()
    columns = {"id": [*IDS, "img_5"], "text": [*GOLD, ""]}
    run = as_csv({"ID": columns["id"], "Caption": [*MINE, "some words"]}, "whole")
    for data, score in [
        (as_csv(columns | {"split": ["test"] * 5}), SCORE),
        (as_csv(columns, "own/test_captions").parent, SCORE * 4 / 5),
    ]:
        assert harness.score(run, data=data, split="test")[0]["scores"] == {"rouge1": pytest.approx(score)}


def test_a_captioner_does_not_learn_from_blank_references():
    columns = {"id": range(5), "text": ["", GOLD[0], "", GOLD[1], GOLD[2]], "labels": "abcde"}
    dataset = opened(as_csv(columns | {"split": ["train"] * 4 + ["dev"]}))
    assert dataset.labelled_for("train", {"captions"}).captions == GOLD[:2]
    assert len(dataset.labelled_for("train", {"concepts"})) == 4


@pytest.mark.parametrize("save", SAVERS)
def test_sections_are_joined(save):
    path = save({"id": IDS, "impression": ["", *OTHER[1:]], "findings": [*GOLD[:3], ""], "split": ["test"] * 4})
    joined = [GOLD[0], f"{GOLD[1]} {OTHER[1]}", f"{GOLD[2]} {OTHER[2]}", OTHER[3]]
    for value in (None, "findings,impression"):
        with pytest.raises(InputError, match=r"--gold-column findings\+impression"):
            stored_gold(path, value=value)
    assert stored_gold(path, value="Findings + impression") == joined
    with pytest.raises(InputError, match=r'columns.text = "findings\+impression"'):
        opened(path)
    Path("dataset.toml").write_text('columns.text = "findings+impression"')
    assert opened(path).split("test").captions == joined


@pytest.mark.parametrize(
    "report",
    [
        "Findings: {} Impression: {}",
        "FINDINGS:\n{}\n\nIMPRESSION:\n{}\n",
        "**Findings:** {}\n**Impression:** {}",
        "**Findings**: {}\n**Impressions**: {}",
        "## Findings\n{}\n## Impression\n{}",
        "Here it is.\nIndication: cough.\nFindings: {}\nConclusion: {}\nRecommendation: none.",
        "findings : {} impression : {}",
        "{} Impression: {}",
    ],
)
def test_a_prediction_with_headings_gives_the_matching_sections(report):
    findings, impression = "The heart is wide. No acute findings: the lungs are clear.", "Cardiomegaly."
    text = report.format(findings, impression)
    assert matching_sections(text, ["findings"]) == findings
    assert matching_sections(text, ["impression"]) == impression
    assert matching_sections(text, ["findings", "impression"]) == f"{findings} {impression}"
    assert matching_sections(findings, ["impression"]) == findings


@pytest.mark.parametrize("column", ["findings", "impression", "findings+impression"])
def test_headings_do_not_change_a_score(column):
    gold = as_csv({"id": IDS, "findings": GOLD, "impression": OTHER})
    sections = {"findings": MINE, "impression": GOLD[::-1]}
    plain = as_csv({"id": IDS} | sections, "plain")
    headed = [f"Findings: {first}\nImpression: {second}" for first, second in zip(*sections.values(), strict=True)]
    [expected] = harness.score(plain, gold=gold, gold_column=column, column=column)
    assert scored(gold, as_csv({"id": IDS, "text": headed}, "run"), gold_column=column) == expected["scores"]["rouge1"]


@pytest.mark.parametrize(
    ("column", "protocol"),
    [
        ("report", "reports"),
        ("section_findings", "reports"),
        ("findings+impression", "reports"),
        ("Caption", "clef2024"),
    ],
)
def test_reports_get_their_own_protocol(column, protocol):
    path = str(as_csv({"id": IDS, "indication": OTHER, column: GOLD}))
    gold, studies = reopen(path, "gold", [], Workspace()), opened(path)
    assert gold.protocol(gold.split("gold")) == protocol and studies.stated_protocol("train") == "reports"


FLAGS = {"Edema": [1.0, 0.0, -1.0, None], "Pleural Effusion": [1.0, 1.0, None, 0.0], "Fracture": [None] * 4}
LABELS = [["Edema", "Pleural Effusion"], ["Pleural Effusion"], [], []]
DETAILS = {"Sex": [1, 0, 1, 0], "Age": [50, 61, 1, 33], "is_portable": [0, 0, 1, 1], "AP/PA": ["AP", "PA"] * 2}


@pytest.mark.parametrize("save", SAVERS)
def test_a_column_a_label(save):
    gold = save({"Study": IDS} | DETAILS | FLAGS)
    assert stored_gold(gold, None) == list(opened(gold).labels("train", "concepts").values.values()) == LABELS
    flags = {"pleural_effusion": [1, 0, 0, 0], "edema": [1, 0, 1, 0], "fracture": [0, 0, 0, 1], "Mass": [1] * 4}
    chances = {name: [0.2 + 0.7 * flag for flag in column] for name, column in flags.items()}
    names = {"labels": ["edema;pleural effusion", "", "Edema", "Fracture"]}
    for run in (flags, chances, names):
        assert scored(gold, save({"Study": IDS} | run, "tags")) == 1 / 4
    assert stored_gold(gold, None, value="Edema,Fracture") == [["Edema"], [], [], []]


def test_faults_among_label_columns_are_named():
    gold = as_csv({"id": IDS} | FLAGS)
    with pytest.raises(InputError, match=r"no column for the gold's 'Pleural Effusion'.* none for 'Effusion'"):
        scored(gold, as_csv({"id": IDS, "Edema": "1010", "Effusion": "1100", "Fracture": "0000"}, "tags"))
    with pytest.raises(InputError, match="line 5: 'Edema' holds '2'"):
        stored_gold(as_csv({"id": IDS, "Edema": "1012", "Mass": "0100", "Hernia": "0000"}), None)


REPORTS = {"uid": "123", "image": ["Xray Chest PA and Lateral"] * 3, "findings": GOLD[:3], "sex": "FMF"}
VIEWS = {"uid": "2113", "filename": ["a.dcm.png", "b.dcm.png", "c.dcm.png", "d.dcm.png"]}
VIEWS |= {"projection": ["Frontal", "Lateral", "Frontal", "Frontal"]}


def merged():
    rows = [int(uid) - 1 for uid in VIEWS["uid"]]
    return as_csv(VIEWS | {name: [cells[row] for row in rows] for name, cells in REPORTS.items()}, "iu/merged")


def two_tables():
    as_csv(VIEWS, "iu/indiana_projections")
    return as_csv(REPORTS, "iu/indiana_reports").parent


def declared():
    as_csv(VIEWS, "iu/frontal_only")
    as_json(VIEWS, "iu/views")
    write('join = "views.json"', "iu/dataset.toml")
    return as_csv(REPORTS, "iu/texts")


@pytest.mark.parametrize("make", [merged, two_tables, declared])
def test_rows_of_one_study_are_its_views_with_the_frontal_one_first(make, cli):
    draw(*(f"iu/images/images_normalized/{name}" for name in VIEWS["filename"]))
    path = make()
    cli("data", "split", "--data", path, "--out", "copy", "--shares", "1,1,1")
    assert "3 studies of train have 4 images" in cli("data", "info", "--data", path).out
    copy, found = opened("copy"), {}
    for name in copy.split_names:
        split, (study,) = copy.split(name), copy.split(name).ids
        columns = copy.other_columns(name)
        found[study] = (*shades(split), *split.captions, columns["sex"][study], columns["projection"][study])
        assert copy.matching_sections(name, ["Findings: a. Impression: b."]) == ["a."]
    assert found == {
        "1": ([2, 1], GOLD[0], "F", "Frontal;Lateral"),
        "2": ([0], GOLD[1], "M", "Frontal"),
        "3": ([3], GOLD[2], "F", "Frontal"),
    }


def test_gold_with_a_row_an_image_has_a_reference_a_study():
    Path("iu").mkdir()
    path = str(merged())
    assert stored_gold(path, key="uid") == [GOLD[1], GOLD[0], GOLD[2]]
    columns = reopen(path, "gold", ["--gold-id-column", "uid"], Workspace()).other_columns("gold")
    assert columns["sex"] == {"2": "M", "1": "F", "3": "F"} and "findings" not in columns


def test_mimic_cxr_jpg_opens_as_it_is_downloaded():
    ids = {"dicom_id": "abc", "study_id": [50000001, 50000001, 50000002], "subject_id": [10000032] * 2 + [11000011]}
    draw(
        *(
            f"mimic/files/p{str(who)[:2]}/p{who}/s{study}/{image}.jpg"
            for image, study, who in zip(*ids.values(), strict=True)
        )
    )
    tables = {
        "mimic-cxr-2.0.0-split": ids | {"split": ["validate"] * 3},
        "mimic-cxr-2.0.0-metadata": ids | {"ViewPosition": ["LL", "PA", "AP"]},
        "mimic-cxr-2.0.0-chexpert": {"subject_id": [11000011, 10000032], "study_id": [50000002, 50000001]}
        | {"Edema": ["1.0", "-1.0"], "No Finding": ["", "1.0"]},
        "mimic_cxr_sectioned": {"study": ["s50000001", "s50000002"], "impression": OTHER[:2], "findings": GOLD[:2]},
    }
    for name, columns in tables.items():
        text = table([list(columns), *zip(*columns.values(), strict=True)])
        write(gzip.compress(text.encode()), f"mimic/{name}.csv.gz")
    write('columns.text = "findings"', "mimic/dataset.toml")
    split = opened("mimic").split("valid")
    assert (split.ids, split.groups, shades(split)) == (
        ("50000001", "50000002"),
        ["10000032", "11000011"],
        [[1, 0], [2]],
    )
    assert (split.captions, split.concepts) == (GOLD[:2], [["No Finding"], ["Edema"]])
    run = as_csv({"study": ["s50000002", "s50000001"], "report": [GOLD[1], "a b"]}, "run")
    assert harness.score(run, data="mimic", split="valid")[0]["scores"] == {"rouge1": 0.5}


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "one file"])
def test_an_image_folder_is_read_with_its_metadata(form):
    folders = {"train": GOLD[:2], "validation": GOLD[2:], "test": None}
    draw(*(f"hub/{folder}/{number}.png" for folder in folders for number in (0, 1)))
    save = {"jsonl": SAVERS[2], "csv": as_csv, "parquet": SAVERS[3]}.get(form)
    if save:
        for folder in ("train", "validation"):
            save({"file_name": ["1.png", "0.png"], "Befund": folders[folder][::-1]}, f"hub/{folder}/metadata")
    else:
        paths = [f"{folder}/{number}.png" for folder in folders for number in (1, 0)]
        as_csv({"file_name": paths, "text": [*GOLD[1::-1], *GOLD[:1:-1], "", ""]}, "hub/metadata")
    dataset = opened("hub")
    valid, test = dataset.split("valid"), dataset.split("test")
    assert (valid.captions, shades(valid), sorted(shades(test))) == (GOLD[:1:-1], [[3], [2]], [[4], [5]])
    assert not dataset.holds("test", "captions") and set(valid.ids).isdisjoint(test.ids)
    run = as_csv({"file_name": ["0.png", "1.png"], "text": [GOLD[2], "a b"]}, "run")
    assert harness.score(run, data="hub", split="valid")[0]["scores"] == {"rouge1": 0.5}


def test_a_description_takes_paths_into_json():
    rows = [{"case": {"key": key}, "notes": {"words": text}} for key, text in zip(IDS, GOLD, strict=True)]
    path = write("".join(json.dumps(row) + "\n" for row in rows), "cases.jsonl")
    write('columns.id = "case.key"\ncolumns.text = "notes.word"', "dataset.toml")
    with pytest.raises(InputError, match=r"Did you mean notes\.words"):
        opened(path)
    write('columns.id = "case.key"\ncolumns.text = "notes.words"', "dataset.toml")
    assert opened(path).labels("train", "captions").values == dict(zip(IDS, GOLD, strict=True))
