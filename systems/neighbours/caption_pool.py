"""The training captions that neighbour systems choose from."""

import json
from typing import Literal

import harness

from .image_index import POOLS, names_in_pool


class CaptionPool(harness.Part):
    """The captions of the images in an index."""

    name = "caption_pool"
    version = "1"

    class Options(harness.Options):
        pool: Literal["train", "all"] = "train"

    def learns_from(self) -> list[str]:
        return [f"{split}.captions" for split in POOLS[self.options.pool]]

    def fit(self, data: harness.Training) -> list[str]:
        splits = [getattr(data, name) for name in POOLS[self.options.pool]]
        (self.folder / "ids.json").write_text(json.dumps(names_in_pool(*splits)), "utf-8")
        return [caption for split in splits for caption in split.captions]

    def load(self) -> None:
        # Without the file, the pool is of a dataset in which every image has a caption.
        path = self.folder / "ids.json"
        self.ids: list[str] | None = json.loads(path.read_bytes()) if path.exists() else None
