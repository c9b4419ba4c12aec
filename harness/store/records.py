"""What run.json and scores.json hold. docs/run-format.md describes the files."""

from typing import Any

from pydantic import BaseModel

from ..disk.formats import FORMAT
from .variety import Variety

SAMPLE_SEED = "sample_seed"
"""The option that seeds sampling, and the correction of a repeat that has its own."""
OWN_PENALTY = "own_penalty"
"""The correction of a repeat that is guided by its own tags, although it shares its captioner."""
SEED_STEP = 1000
"""What each repeat adds to every seed. Wide, so that the repeats of an ensemble of seeds 1, 2 and 3 share no member."""
SEEDS = 2**32
FEW_CHANGED = 0.25
"""Where a smaller share of the captions changed, a comparison can show little."""


class StoredFile(BaseModel):
    """A file in a run's folder, with its digest."""

    file: str
    sha256: str


class SubmissionForm(BaseModel):
    """submission.json: what `submit` needs from the dataset, kept with an imported run."""

    ids: list[str]
    title: str
    protocol: str | None
    """The dataset's edition, if it states one."""


class Ancestor(BaseModel):
    """One part of the system that made a run."""

    system: str
    label: str
    key: str
    options: dict[str, Any]
    model: str | None = None
    """Its folder under models/, if it was fitted."""
    revisions: dict[str, str] = {}
    """The commit of each checkpoint that came from the hub."""
    seeded: bool = False
    """Whether its `seed` changes its results."""
    corrections: list[str] = []
    """The mended faults that it is free of, of those that its options would have met."""
    threads: int | None = None
    """How many threads it was trained with."""

    @property
    def is_trained(self) -> bool:
        """Whether it was fitted by chance, so that another seed would give another model."""
        return self.model is not None and self.seeded

    def requested_options(self, repeat: int) -> dict[str, Any]:
        """Its options with the seeds of repeat 0."""
        is_moved = {"seed": self.seeded, SAMPLE_SEED: SAMPLE_SEED in self.corrections}
        moved = [name for name in is_moved if is_moved[name]]
        return self.options | {name: (self.options[name] - SEED_STEP * repeat) % SEEDS for name in moved}


class Choice(BaseModel):
    """How a run's settings were picked from those of a sweep."""

    count: int
    """How many settings of the method were compared."""
    split: str
    metric: str


class RunRecord(BaseModel):
    """run.json: what ran."""

    format: int = FORMAT
    run: str
    key: str
    system: str
    label: str
    """The system's expression with the options that differ from the defaults, or a scored file's name."""
    name: str | None = None
    """What the user calls it. It is no part of any key."""
    repeat: int = 0
    """Which of the repeats of `--seeds` it is. A plain run is repeat 0, and all repeats have its label."""
    repeat_of: str | None = None
    """In a later repeat, the id of repeat 0."""
    step: int | None = None
    """The training step of the user's model, where its checkpoints are scored as a curve."""
    options: dict[str, Any]
    identity: str
    """Equal for runs of one name and options. The latest of those supersedes the others."""
    task: str
    split: str
    images: int
    ids: str
    """The digest of the ordered ids."""
    limit: int | None = None
    models: str | None = None
    lineage: list[Ancestor] = []
    oracle: bool = False
    missing: int = 0
    """Images with no prediction, scored as empty. Any makes the run partial."""
    overlap: int = 0
    """How many of the images have their patient or their picture in the data that it learned from."""
    may_have_learned_split: bool = False
    """Whether it was trained elsewhere, and the split is a `dev` that was drawn from the training data."""
    learned_from: dict[str, str] = {}
    """The digest of each "split.field" that the system or its parts were fitted on."""
    pictures: str | None = None
    """The digest of the predicted images' content."""
    sources: dict[str, str] = {}
    """The SHA-256 of each source or run file behind the predictions, by path."""
    versions: dict[str, str] = {}
    """The declared versions behind the predictions: of built-ins, of tools, and of the user's classes."""
    unkeyed: list[str] = []
    """The options that were added later, and have the value that gives the earlier behaviour."""
    stats: dict[str, float] = {}
    created: str
    seconds: dict[str, float] = {}
    """Time to "fit" (the whole lineage) and to "predict" (its share, where a search was shared)."""
    environment: dict[str, Any] = {}
    command: list[str] = []
    """The arguments that reproduce the predictions."""
    batches: str | None = None
    """The folder under cache/predictions that the predictions were gathered from."""
    predictions: str = ""
    """The SHA-256 of predictions.jsonl."""
    tags: StoredFile | None = None
    """The tags that guided or prompted each caption: a JSON list a line, in the order of the predictions."""
    chosen: Choice | None = None
    """How its settings were picked, under `--choose-on`."""
    imported: bool = False
    """Whether it came from an archive, so that its command is someone else's and is never run unasked."""
    stale: list[str] = []
    """The mended faults that spoiled its predictions."""
    stale_when_exported: str | None = None
    """Why it was stale where it came from. The files that showed it are not here."""

    @property
    def seed_group(self) -> str:
        """Equal for the repeats of one system, made from the same code and data."""
        return self.repeat_of or self.run

    @property
    def trained_parts(self) -> list[Ancestor]:
        """The parts that another seed would fit otherwise."""
        return [part for part in self.lineage if part.is_trained]


class ScoreRecord(BaseModel):
    """One metric's score of a run, and the file that holds each image's."""

    value: float | None
    signature: str
    signature_id: str
    """Equal exactly where two scores may be compared."""
    file: str
    sha256: str
    is_mean: bool = True
    """False for a corpus-level total, which resampling the per-image values would not describe."""
    unconfirmed: bool = False
    notes: list[str] = []
    revisions: dict[str, str] = {}
    pooling: str | None = None
    """The formula in plugins/pooling.py that turns the summed statistics into a corpus-level total."""
    statistics: StoredFile | None = None
    """A JSON list of numbers a line, one line an image."""
    details: StoredFile | None = None
    """A JSON value a line, one line an image, such as a judge's reply."""
    caveat: str = ""
    higher_is_better: bool = True
    imported: bool = False
    """Whether its per-image values were computed elsewhere, and given with `score --scores`."""
    covered: int | None = None
    """How many images count toward the value, if that is known."""
    stale: str | None = None
    """The mended fault that spoiled it."""

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each of its files, by name."""
        return {each.file: each.sha256 for each in (self, self.statistics, self.details) if each}


class Evaluation(BaseModel):
    """One scoring of a run, under one protocol and against one version of the gold labels."""

    dataset: str
    dataset_path: str
    synthetic: bool = False
    protocol: str
    ranking: list[str]
    """The protocol's metrics in order, then any others that were asked for."""
    gold: str
    gold_columns: list[str] | None = None
    """With `--gold`, the columns that it was taken from, if they are known."""
    without_reference: int = 0
    """How many images of the split were left out for having no reference."""
    label_files: dict[str, str] = {}
    """The SHA-256 of each of the dataset's files that the run learned from or was scored against, by path."""
    time: str
    scores: dict[str, ScoreRecord]
    unavailable: dict[str, str] = {}
    """Why each metric of the protocol that is missing could not run."""
    arguments: list[str] = []
    """The scoring arguments that reproduce it."""
    variety: Variety | None = None
    groups: StoredFile | None = None
    """Where images share patients: a number a line, equal for the images of one patient."""
    stale: list[str] = []
    """The mended faults that spoiled all its scores."""

    def agrees_with(self, other: "Evaluation") -> bool:
        """Whether the two may share a board."""
        same_gold = (self.dataset, self.protocol, self.gold) == (other.dataset, other.protocol, other.gold)
        return same_gold and all(
            score.signature_id == other.scores[name].signature_id
            for name, score in self.scores.items()
            if name in other.scores
        )
