"""`toolkit.FrozenFeatures` and the files behind it."""

import random
import threading

import numpy as np
import pytest
import torch

import harness
from harness import toolkit
from harness.disk import packs
from harness.execution.job import Job
from harness.execution.settings import load_settings

WIDTH = 25_000


@pytest.fixture
def images(squares):
    with Job(load_settings(split="train")) as job:
        return job.split("captions").images


def rows_for(images, positions):
    return torch.stack([torch.tensor(np.resize(images[at], WIDTH)).float() for at in positions])


@pytest.fixture
def read(images, tmp_path):
    """Reads these positions as a new command would, checks them, and returns those that it had to encode."""

    every = range(len(images))

    def read(positions=every, cap=10**9, key="encoder"):
        encoded = []

        def encode(given, batch):
            encoded.extend(batch)
            return rows_for(given, batch)

        features = toolkit.FrozenFeatures(harness.Cache(tmp_path / "cache", cap), key, images, encode)
        assert torch.equal(features[list(positions)], rows_for(images, positions))
        return encoded

    return read


def files(tmp_path):
    return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_commands_share_features_in_a_few_files(read, images, tmp_path):
    assert read([3, 1, 3]) == [3, 1]
    assert read() == [0, 2, *range(4, len(images))]
    assert read() == [] and len(files(tmp_path)) == 2
    assert read([1], key="another") == [1]


def test_a_running_command_finds_what_another_adds(images, tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "_SECONDS_BETWEEN_LOOKS", 0)
    first, second = (harness.Cache(tmp_path / "cache").table("rows") for _ in range(2))
    for number in range(6):
        writer, reader = (first, second) if number % 2 else (second, first)
        assert reader.get([str(number)]) == {}
        writer.put(str(number), np.arange(number))
        assert reader.get([str(number)])[str(number)].tolist() == list(range(number))


@pytest.mark.parametrize("seed", range(8))
def test_any_damage_costs_only_the_encoding(read, tmp_path, seed):
    read(range(8))
    [path], chance = files(tmp_path), random.Random(seed)
    content = bytearray(path.read_bytes())
    at = chance.randrange(8 * 32 if seed % 2 else len(content) // 2) + (0 if seed % 2 else len(content) // 2)
    content[at] ^= 0xFF
    path.write_bytes(content if seed < 4 else content[:at])
    assert read(range(8)) and not read(range(8))


def test_past_the_cap_it_keeps_what_fits_and_says_so_once(read, images, tmp_path, capfd):
    cap = 25 * 4 * WIDTH
    read(key="an earlier encoder", positions=range(15))
    assert len(read(cap=cap)) == len(images)
    message = " ".join(capfd.readouterr().err.split())
    assert message.count("feature cache is full") == 1 and "set HARNESS_CACHE_GB to 1." in message
    assert sum(path.stat().st_size for path in files(tmp_path)) <= cap
    assert read(cap=cap) == read(cap=cap) == list(range(19, len(images)))
    harness.Cache(tmp_path / "cache").prune(0)
    assert not files(tmp_path)


def test_the_next_images_are_decoded_while_the_encoder_works(images, tmp_path, monkeypatch):
    opened, plain, later = [], harness.Images.__getitem__, threading.Event()

    def watched(self, index):
        opened.append(index)
        if index == 20:
            later.set()
        return plain(self, index)

    def encode(given, batch):
        assert later.wait(30)
        return rows_for(given, batch)

    monkeypatch.setattr(harness.Images, "__getitem__", watched)
    toolkit.FrozenFeatures(harness.Cache(tmp_path / "cache"), "encoder", images, encode).prepare()
    assert sorted(opened) == list(range(len(images)))
