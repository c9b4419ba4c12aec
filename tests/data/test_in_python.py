"""`harness.dataset`, and predictions that are held in memory."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from miniature import read_table
from test_gold_files import GOLD, IDS, MINE, as_csv, objects

import harness
from harness import InputError
from harness.data.dataset import open_dataset
from harness.data.run_file import Reading, is_held, read_run_file
from harness.store.workspace import Workspace

CONCEPTS = [["C1", "C2"], ["C3"], [], ["C2"]]


@pytest.fixture
def read():
    Path("data").mkdir()
    as_csv({"ID": IDS, "Caption": GOLD}, "data/valid_captions")
    as_csv({"ID": IDS[::-1], "CUIs": ["C1"] * 4}, "data/valid_concepts")
    dataset = open_dataset("data", Workspace())

    def read(held, **flags):
        found = read_run_file(held, dataset, "valid", None, Reading(**flags))
        order = dataset.split("valid", found.task).ids
        found.values = [found.values[order.index(key)] for key in IDS]
        return found

    return read


def hugging_face(values):
    import datasets

    return datasets.Dataset.from_dict({"id": IDS, "prediction": values}).shuffle(seed=0).with_format("numpy")


HELD = {
    "mapping": lambda values: dict(zip(IDS[::-1], values[::-1], strict=True)),
    "mapping of paths": lambda values: {Path("a", f"{key}.png"): each for key, each in zip(IDS, values, strict=True)},
    "predictions": lambda values: dict(zip(IDS, map(harness.Prediction, values), strict=True)),
    "columns": lambda values: {"ID": IDS, "prediction": values},
    "pairs": lambda values: list(zip(IDS, values, strict=True)),
    "rows": lambda values: objects({"image_id": IDS, "pred": values, "seconds": [0.5] * 4}),
    "series": lambda values: pd.Series(values, index=IDS)[::-1],
    "frame": lambda values: pd.DataFrame({"ID": IDS, "mine": values}).sample(frac=1, random_state=0),
    "indexed frame": lambda values: pd.DataFrame({"prediction": values, "reference": GOLD}, index=IDS),
    "datasets": hugging_face,
}


@pytest.mark.parametrize("form", HELD)
def test_predictions_in_memory_equal_those_of_a_file(read, form):
    for task, values in [("captions", MINE), ("concepts", CONCEPTS)]:
        found = read(held := HELD[form](values))
        assert is_held(held) and (found.task, found.values, found.probabilities) == (task, values, None)


@pytest.mark.parametrize("kind", [list, tuple, pd.Series, lambda values: np.array(values, dtype=object)])
@pytest.mark.parametrize("values", [MINE, CONCEPTS])
def test_a_list_follows_the_order_of_the_split_only_when_asked(read, kind, values):
    assert harness.dataset("data").valid.ids == IDS
    assert is_held(kind(values), by_line=True) and read(kind(values), by_line=True).values == values
    with pytest.raises(InputError, match="by_line=True"):
        read(kind(values))
    with pytest.raises(InputError, match="5 predictions for 4 ids"):
        read(kind([*values, values[2][:0]]), by_line=True)


def test_names_of_runs_are_not_predictions(read):
    for given in ("run.csv", Path("run.csv"), ["a.csv", Path("b.csv")], [{"run": "a", "scores": {}}]):
        assert not is_held(given)
    assert not is_held(["data/valid_captions.csv"], by_line=True)


@pytest.mark.parametrize(
    ("held", "message"),
    [
        (dict(zip(IDS[:3], MINE, strict=False)), "missing: img_4"),
        (dict(zip([*IDS, "other"], MINE * 2, strict=False)), "1 unknown id"),
        (pd.Series([*MINE, "again"], index=[*IDS, IDS[0]]), "'img_1' is repeated"),
        (pd.DataFrame({"id": IDS, "first": MINE, "second": GOLD}), "'first', 'second' could be meant"),
        (dict.fromkeys(IDS, ("C1", "Edema", "C2")), "'EDEMA' is not a CUI"),
        (dict.fromkeys(IDS, object()), "neither text nor a list"),
        ({key: {"C1": 2.5} for key in IDS}, "not from 0 to 1"),
        ({}, "no rows"),
        (7, "cannot be a int"),
    ],
)
def test_they_pass_the_checks_of_files(read, held, message):
    with pytest.raises(InputError, match=message):
        read(held)


def test_a_taggers_probabilities_are_kept_and_a_threshold_chooses(read):
    chances = np.array([[0.75, 0.5], [0.25, 0.125], [0.0, 1.0], [0.5, 0.25]], dtype=np.float32)
    mapping = {key: dict(zip(["c1", "C2"], row, strict=True)) for key, row in zip(IDS, chances, strict=True)}
    frame = pd.DataFrame(chances, index=IDS, columns=["c1", "C2"])
    frame.to_csv("chances.csv", index_label="ID")
    for held in (mapping, frame, Path("chances.csv"), pd.Series(mapping)):
        found = read(held)
        assert found.values == [["C1", "C2"], [], ["C2"], ["C1"]]
        assert found.probabilities[-1] == {"C1": 0.75, "C2": 0.5}
        assert read(held, threshold=0.7).values == [["C1"], [], ["C2"], []]
    chosen = read({key: harness.Prediction(["C2"], {"C1": 0.9, "C2": 0.1}) for key in IDS})
    assert (chosen.values[0], chosen.probabilities[0]) == (["C2"], {"C1": 0.9, "C2": 0.1})


def test_a_dataset_gives_its_splits_and_train_leaves_out_dev(squares):
    for path in squares.glob("dev*"):
        path.rename(path.with_name(f"old {path.name}"))
    data, captions = harness.dataset(squares), read_table(squares / "train_captions.csv")
    assert sorted(data.train.ids + data.dev.ids) == sorted(captions) and data.dev.ids
    assert data.train.captions == [captions[key] for key in data.train.ids] and data.train.patients is None
    example = data["valid"][1:][0]
    assert example.keys() == {"id", "image", "caption", "concepts"} and example["image"] == data.valid.images[1]
    frame = data.valid.to_pandas()
    assert (list(frame.index), list(frame["concepts"])) == (data.valid.ids, data.valid.concepts)
    [run] = harness.evaluate("constant", data=data, split="dev")
    assert run["images"] == len(data.dev) and harness.dataset().name == data.name
    with pytest.raises(InputError, match="harness data fetch rocov2"):
        harness.dataset("rocov2")


def test_blank_references_and_further_columns_of_a_table():
    columns = {"id": IDS, "report": ["", GOLD[1], "", GOLD[3]], "split": ["train", "train", "dev", "dev"]}
    data = harness.dataset(as_csv(columns | {"patient": "abcc", "sex": "FMFF"}))
    assert (data.train.ids, data.dev.captions) == (IDS[1:2], [None, GOLD[3]])
    assert data.dev.to_pandas().to_dict("list") == {
        "caption": [None, GOLD[3]],
        "patient": ["c", "c"],
        "sex": ["F", "F"],
    }


def test_a_data_loader_takes_a_split_with_workers(squares):
    import torch

    train = harness.dataset(squares).train
    copy = pickle.loads(pickle.dumps(train[2:5]))
    assert list(copy) == list(train)[2:5]
    batches = list(torch.utils.data.DataLoader(train, batch_size=4, num_workers=2))
    for field, expected in [("id", train.ids), ("concepts", train.concepts), ("image", list(train.images))]:
        assert [each for batch in batches for each in batch[field]] == expected
    tensors = train.with_transform(lambda image: torch.tensor(np.array(image.resize((5, 5)))))
    assert next(iter(torch.utils.data.DataLoader(tensors, batch_size=4)))["image"].shape == (4, 5, 5, 3)
