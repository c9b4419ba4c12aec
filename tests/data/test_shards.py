"""Parquet and Arrow shards: missing gold, dev, and `save_to_disk`."""

import shutil
from pathlib import Path

import miniature
import pyarrow
import pytest
from downloads import cases_of, write_download
from pyarrow import parquet

from harness.data.dataset import open_dataset
from harness.data.split import field_digest
from harness.store.workspace import Workspace


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return cases_of(miniature.make_dataset(tmp_path_factory.mktemp("source"), {"train": 40, "valid": 12, "test": 12}))


@pytest.fixture
def hub_copy(source):
    """With the test images as its dev."""
    cases = [case._replace(split="dev") if case.split == "test" else case for case in source[0]]
    Path("harness.toml").write_text('data = "hub"\nmetrics = "rouge1,f1"\n')
    return write_download("parquet", "hub", cases, source[1])


def set_cell(path, column, row, value):
    rows = parquet.read_table(path).to_pylist()
    for each in rows if isinstance(value, list) else []:
        each[column] = [each[column]]
    rows[row][column] = value
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)


@pytest.mark.parametrize(("system", "column"), [("constant", "caption"), ("frequent", "cui")])
def test_null_gold_is_named(hub_copy, cli, system, column):
    command, shard = ["eval", "--system", system, "--split", "valid"], max(hub_copy.glob("data/valid*"))
    assert "no value" not in cli(*command).err
    set_cell(shard, column, 2, None)
    assert f"{shard.name}, line 3: '{column}' has no value" in cli(*command).err


def test_a_list_of_captions_is_several_references(hub_copy, source):
    set_cell(min(hub_copy.glob("data/valid*")), "caption", 0, ["One view.", "Two views."])
    references = open_dataset(hub_copy, Workspace()).split("valid").references
    assert references == [["One view.", "Two views."], *([case.caption] for case in source[0][41:52])]


def test_dev_shards_are_the_dev_split(hub_copy, source):
    dataset = open_dataset(hub_copy, Workspace())
    assert len(dataset.split("train")) == 40 and dataset.split("dev").ids == tuple(case.id for case in source[0][52:])


def test_what_was_fitted_beside_a_drawn_dev_stays_in_use(hub_copy, cli):
    Path("aside").mkdir()
    moved = [shutil.move(path, "aside") for path in hub_copy.glob("data/dev*")]
    command = ["eval", "--system", "frequent", "--split", "valid", "--json"]
    before = cli(*command).json[0]["run"]
    for path in moved:
        shutil.move(path, hub_copy / "data")
    kept, (record,) = cli(*command), Workspace().splits.iterdir()
    assert kept.json[0]["run"] == before and f"delete {record}" in kept.err
    assert cli("eval", "--system", "frequent", "--json").json[0]["images"] == 12
    record.unlink()
    assert cli(*command).json[0]["run"] != before and not record.exists()


def test_a_dataset_saved_to_disk_equals_its_shards(hub_copy, cli):
    import datasets

    splits = {
        name: datasets.Dataset(pyarrow.concat_tables(map(parquet.read_table, sorted(hub_copy.glob(f"data/{name}*")))))
        for name in ("train", "validation", "dev")
    }
    saved = datasets.DatasetDict(splits).cast_column("image", datasets.Image())
    saved.save_to_disk("saved", num_shards={"train": 3, "validation": 1, "dev": 1})
    Path("saved/train/cache-0123.arrow").write_bytes(b"the library's")
    ours, theirs = (open_dataset(path, Workspace()) for path in ("saved", hub_copy))
    for name in ("train", "valid", "dev"):
        for field in ("images", "captions", "concepts"):
            assert field_digest(ours.split(name), field) == field_digest(theirs.split(name), field)
    assert open_dataset("saved/validation", Workspace()).split("valid").captions == theirs.split("valid").captions
    (shard,) = Path("saved/dev").glob("*.arrow")
    shard.write_bytes(shard.read_bytes()[:-500])
    assert f"{shard.name} cannot be read" in cli("data", "info", "--data", "saved", status=2).err
