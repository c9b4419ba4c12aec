"""The nearest training images."""

import json
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

import harness
from harness import toolkit

if TYPE_CHECKING:
    import numpy as np

    from ..encoders.encoder import FrozenEncoder

POOLS = {"train": ("train",), "final": ("train", "valid"), "all": ("train", "valid", "dev")}


class Embedded(TypedDict):
    """What an index stores: a unit vector for each image of the pool."""

    vectors: "np.ndarray"
    ids: list[str]


def names_in_pool(*splits: harness.Split | harness.Images) -> list[str]:
    """Ids with their split, since two splits may use the same."""
    return [f"{each.name if isinstance(each, harness.Split) else each.split}/{i}" for each in splits for i in each.ids]


def _contents(images: harness.Images) -> list[str]:
    return [" ".join(digests) for digests in images.view_digests]


class NeighbourOptions(harness.Options):
    """The option of a captioner that looks at similar training images."""

    tagger: harness.TaggerRef = "cnn_ffnn"
    """Whose embeddings find the neighbours."""


class SourceOptions(harness.Options):
    """Embeddings from a tagger, or straight from an encoder."""

    tagger: harness.TaggerRef | None = "cnn_ffnn"
    """Whose embeddings find the neighbours."""
    encoder: Annotated[harness.Checkpoint | None, harness.Added(None)] = None
    """A frozen timm, transformers or open_clip model that takes the tagger's place. Nothing is trained."""
    image_size: Annotated[int, harness.Added(224)] = Field(224, ge=32, le=2048)
    """For the encoder."""
    pooling: Annotated[Literal["native", "mean"], harness.Added("native")] = "native"
    """The encoder's own image embedding, or the mean of its last layer."""
    encoder_precision: Annotated[Literal["fp32", "bf16"], harness.Added("fp32")] = "fp32"
    """Of a frozen encoder. bf16 is faster on a GPU or a CPU that has it, and changes the features slightly."""

    @model_validator(mode="before")
    @classmethod
    def _encoder_replaces_the_default_tagger(cls, given: object) -> object:
        return {"tagger": None} | given if isinstance(given, dict) and given.get("encoder") else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.tagger is None) == (self.encoder is None):
            raise ValueError("the neighbours are found by a tagger or by an encoder. Give one of the two")
        if self.tagger and (self.image_size, self.pooling, self.encoder_precision) != (224, "native", "fp32"):
            raise ValueError(
                "image_size and pooling belong to encoder, as does encoder_precision. "
                "Give one, or set them on the tagger"
            )
        return self

    def index(self, pool: str = "train") -> str:
        return harness.spec(ImageIndex.name, **self.model_dump(include=set(SourceOptions.model_fields)), pool=pool)


class ImageIndex(harness.Part):
    """A tagger's or an encoder's embeddings of the training images, searched by cosine."""

    name = "image_index"
    version = "1"

    class Options(SourceOptions):
        pool: Literal["train", "final", "all"] = "train"
        """final adds valid, and all adds valid and dev."""

    def check(self) -> None:
        if self.options.tagger and not hasattr(self.parts["tagger"].plugin, "embed"):
            raise harness.InputError(
                f"{self.options.tagger} gives no embeddings. "
                "Use cnn_ffnn, knn(encoder=…), or a tagger with an embed(images) method."
            )

    def learns_from(self) -> list[str]:
        return [f"{split}.images" for split in POOLS[self.options.pool]]

    def fit(self, data: harness.Training) -> Embedded:
        import numpy as np

        splits = [getattr(data, name) for name in POOLS[self.options.pool]]
        vectors = np.concatenate([self.embed(split.images) for split in splits], dtype=np.float32)
        index = toolkit.NeighbourIndex(vectors, names_in_pool(*splits))
        digests = [digest for split in splits for digest in _contents(split.images)]
        (self.folder / "digests.json").write_text(json.dumps(dict(zip(index.ids, digests, strict=True))), "utf-8")
        return {"vectors": index.vectors, "ids": index.ids}

    def load(self) -> None:
        self._whole = self._latest = toolkit.NeighbourIndex(**self.state, device=self.device)
        path = self.folder / "digests.json"
        self._digests: dict[str, str] = json.loads(path.read_bytes()) if path.exists() else {}

    def embed(self, images: harness.Images) -> "np.ndarray":
        if self.options.tagger:
            return self.parts["tagger"].model.embed(images)
        return self._encoder.embeddings(images).numpy()

    @cached_property
    def _encoder(self) -> "FrozenEncoder":
        from ..encoders.encoder import FrozenEncoder

        options = self.options
        return FrozenEncoder(self, str(options.encoder), options.image_size, options.pooling, options.encoder_precision)

    def neighbours(
        self, images: harness.Images, k: int, among: list[str] | None = None
    ) -> tuple["np.ndarray", "np.ndarray"]:
        """Positions in the pool, and cosines. An image is never its own neighbour.

        Where the two tasks have ids of their own, only some of the pool has a system's labels. `among` names those
        by `names_in_pool`, and the positions are then in that list.
        """
        whole, names = self._whole, names_in_pool(images)
        if (among := among or whole.ids) != self._latest.ids:
            self._latest = toolkit.NeighbourIndex(whole.vectors[whole.rows_of(among)], among, self.device)
        own = whole.rows_of(names)
        queries = whole.vectors[own] if min(own) >= 0 else self.embed(images)
        return self._latest.search(queries, k, names)

    def neighbours_without_copies(
        self, images: harness.Images, k: int, among: list[str] | None = None
    ) -> tuple["np.ndarray", "np.ndarray"]:
        """As `neighbours`, but a training image is not given its byte-identical copies either."""
        import numpy as np

        if images.split != "train":
            return self.neighbours(images, k, among)
        # A stored index may have no digests.json.
        self._digests = self._digests or dict(zip(names_in_pool(images.whole), _contents(images.whole), strict=True))
        digests = [self._digests.get(name, name) for name in among or self._whole.ids]
        largest = max(Counter(digests).values())
        if largest == 1 and {*names_in_pool(images)} <= {*(among or self._whole.ids)}:
            return self.neighbours(images, k, among)
        rows, cosines = self.neighbours(images, k + largest, among)
        is_copy = np.array(
            [[digests[row] == own for row in near] for own, near in zip(_contents(images), rows, strict=True)]
        )
        kept = np.argsort(is_copy, axis=1, kind="stable")[:, : min(k, len(digests) - largest)]
        return np.take_along_axis(rows, kept, 1), np.take_along_axis(cosines, kept, 1)


def index_of(tagger: str, pool: str = "train") -> str:
    """The expression of the index over this tagger's embeddings."""
    return harness.spec(ImageIndex.name, tagger=tagger, pool=pool)
