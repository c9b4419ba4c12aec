"""A column of patients is used under its usual names, and never overlooked under another."""

import random
from pathlib import Path

import pytest
from test_gold_files import as_csv, as_json, as_parquet

import harness
from harness import InputError
from harness.data.files import read_labels
from harness.data.files.tables.columns import GoldColumns

ROWS = range(120)
BASE = {"id": [f"s{row}" for row in ROWS], "report": [f"finding number {row}" for row in ROWS]}
CHANCE = random.Random(0)
PATIENTS = {
    "numbers": [str(1 + row // 4) for row in ROWS],
    "codes": [f"H-{7000 + row // 12}" for row in ROWS],
    "hashes": [f"{random.Random(row // 2).getrandbits(64):x}" for row in ROWS],
    "a few seen twice": [str(9000 + min(row, 239 - row - 8)) for row in ROWS],
    "DICOM names": [f"Doe{'abcdefghij'[row // 12]}^Jo" for row in ROWS],
}
NO_PATIENTS = {
    "sex": CHANCE.choices("FM", k=120),
    "view": CHANCE.choices(["AP", "PA", "LL"], k=120),
    "Patient Age": [str(CHANCE.randrange(20, 90)) for _ in ROWS],
    "site_id": [f"S{row % 12}" for row in ROWS],
    "taken": [f"2020-03-{1 + row % 28:02}" for row in ROWS],
    "OriginalImage Width": [str(2000 + row % 30) for row in ROWS],
    "dose": [f"0.{11 + row % 30 * 2}" for row in ROWS],
    "organ": CHANCE.choices(["lung", "liver", "knee", "brain", "heart", "spine", "hip", "skull"], k=120),
    "accession code": [f"A{row}" for row in ROWS],
}


def patients_of_gold(path, **flags):
    return list(read_labels(path, None, GoldColumns(**flags)).groups.values())


def patients_of_data(path):
    data = harness.dataset(path)
    sides = [dict(zip(split.ids, split.patients or [], strict=False)) for split in (data.train, data.dev)]
    assert set(sides[0].values()).isdisjoint(sides[1].values())
    return [patient for key in BASE["id"] if (patient := (sides[0] | sides[1]).get(key))]


def in_a_challenges_layout(columns):
    Path("own").mkdir(exist_ok=True)
    return as_csv(columns, "own/train_captions").parent


@pytest.mark.parametrize("name", ["MRN", "patient_id", "PatientID", "subject_id", "Patient No.", "anon_pat_id", "pid"])
def test_the_usual_names_are_known_everywhere(name):
    columns = BASE | NO_PATIENTS | {name: PATIENTS["numbers"]}
    assert patients_of_gold(as_json(columns)) == patients_of_data(as_csv(columns)) == PATIENTS["numbers"]
    assert patients_of_data(in_a_challenges_layout(columns)) == PATIENTS["numbers"]
    assert patients_of_gold("gold.csv", group="none") == []


@pytest.mark.parametrize("kind", PATIENTS)
def test_a_column_that_repeats_as_patients_do_is_refused_until_the_user_answers(kind):
    path = as_csv(BASE | NO_PATIENTS | {"Fall": PATIENTS[kind]})
    with pytest.raises(InputError, match=r"'Fall' has .* --group-column Fall.* --group-column none"):
        patients_of_gold(path)
    assert patients_of_gold(path, group="Fall") == PATIENTS[kind] and patients_of_gold(path, group="none") == []
    for data, folder in [(path, "."), (in_a_challenges_layout(BASE | {"Fall": PATIENTS[kind]}), "own")]:
        with pytest.raises(InputError, match=r'columns.patient = "Fall".*"none"'):
            patients_of_data(data)
        for answer, expected in [("Fall", PATIENTS[kind]), ("none", []), ("", [])]:
            Path(folder, "dataset.toml").write_text(f'columns.patient = "{answer}"')
            assert patients_of_data(data) == expected


def test_other_columns_are_no_patients():
    path = as_csv(BASE | NO_PATIENTS)
    assert patients_of_gold(path) == patients_of_data(path) == []


def test_patients_who_are_each_seen_once_move_no_image():
    before = harness.dataset(as_csv(BASE)).dev.ids
    assert harness.dataset(as_csv(BASE | {"MRN": list(ROWS)})).dev.ids == before


def test_shards_may_name_patients_too():
    Path("hub").mkdir()
    as_parquet({"image_id": BASE["id"], "caption": BASE["report"], "MRN": PATIENTS["codes"]}, "hub/train")
    assert patients_of_data("hub") == PATIENTS["codes"]
