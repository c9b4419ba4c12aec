"""Dividing a split's images into subgroups, for `leaderboard --by` and `compare --by`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...console import activity
from ...data.split import has
from ...errors import InputError, suggest
from ...execution.scoring.scorer import built_in_metrics
from ...execution.settings import load_settings
from ...store.workspace import Workspace
from ..model import Board, Note, Row, Subgroup
from ..statistics.within import rank_within
from ..uncertainty import Uncertainty, patient_ids
from .breakdowns import MODALITIES
from .context import Context

MOST_SUBGROUPS = 50
UNKNOWN = "unknown"


class NoSuchColumn(InputError):
    """The data of one board cannot be divided as asked."""


def with_subgroups(boards: list[Board], by: str, workspace: Workspace) -> list[Board]:
    """The boards, also ranked within each subgroup. One that cannot be divided says why, unless none can be."""
    divided, refusals, uncertainty = [], [], Uncertainty(workspace)
    for board in boards:
        try:
            subgroups = subgroups_of(Context(workspace, board.rows[0].run, board.rows[0].evaluation), by, workspace)
            divided.append(_ranked_within(board, by, subgroups, uncertainty))
        except NoSuchColumn as error:
            refusals.append(error)
            divided.append(replace(board, notes=[*board.notes, Note("", str(error))]))
    if refusals and len(refusals) == len(boards):
        raise refusals[0]
    return divided


def _ranked_within(board: Board, by: str, subgroups: dict[str, list[int]], uncertainty: Uncertainty) -> Board:
    rows, metric = board.rows, board.metric or ""
    places = rank_within(
        subgroups,
        [uncertainty.entry(row, metric) for row in rows],
        higher_is_better=not board.lower_is_better(metric),
        patients=patient_ids(rows),
        unranked={index for index, row in enumerate(rows) if row.apart},
    )

    def scores(row: Row, images: list[int]) -> dict[str, float]:
        values = {name: uncertainty.entry(row, name).on(images).value for name in board.measured}
        return {name: value for name, value in values.items() if value is not None}

    def coverage(row: Row, images: list[int]) -> float:
        return uncertainty.entry(row, metric).on(images).coverage if row.scored(metric) else 0

    found = [
        Subgroup(
            name,
            len(images),
            dict(zip(rows, places[name], strict=True)),
            {row: scores(row, images) for row in rows},
            {row: coverage(row, images) for row in rows},
        )
        for name, images in subgroups.items()
    ]
    return replace(board, by=by, subgroups=found)


def subgroups_of(context: Context, by: str, workspace: Workspace) -> dict[str, list[int]]:
    """The positions of each subgroup's images, by its name.

    `by` is a column of the data, or else "modality" or "normal", which are read from the gold labels.
    """
    if not context.gold:
        raise NoSuchColumn(f"--by {by} needs the gold labels, and the run came without them.")
    columns = context.other_columns
    if column := next((name for name in columns if name.casefold() == by.casefold()), None):
        texts = (" ".join(columns[column].get(image_id, "").split()) for image_id in context.gold)
        names = [[text] if text else [] for text in texts]
    elif by == "modality":
        names = _modalities(context, workspace)
    elif by in ("normal", "abnormal"):
        names = _normal_or_not(context, workspace)
    elif context.dataset is None:
        raise NoSuchColumn(f"--by {by}: the data has moved, so its columns cannot be read. Score the runs there again.")
    else:
        raise NoSuchColumn(f"--by {by}: the data has no such column. {suggest(by, [*columns, 'modality', 'normal'])}")
    return _positions(names, by)


def _positions(names: Sequence[Sequence[str]], by: str) -> dict[str, list[int]]:
    """`names` has each image's subgroups. An image in none is unknown."""
    found = defaultdict(list)
    for position, own in enumerate(names):
        for name in own or [UNKNOWN]:
            found[name].append(position)
    if found.keys() == {UNKNOWN}:
        raise NoSuchColumn(f"--by {by}: it is not known for any image of the split.")
    if len(found) > MOST_SUBGROUPS:
        raise InputError(
            f"--by {by} gives {len(found):,} subgroups, and the limit is {MOST_SUBGROUPS}. "
            "Add a column that joins its values into a few bands, and give that."
        )
    return {name: found[name] for name in sorted(found, key=lambda name: (name == UNKNOWN, name.casefold(), name))}


def _modalities(context: Context, workspace: Workspace) -> list[list[str]]:
    """By the gold concepts, or where those name none, by the gold captions."""
    by_concepts = [[MODALITIES[cui] for cui in each if cui in MODALITIES] for each in context.concepts or []]
    if any(by_concepts):
        return by_concepts
    reader, captions = _reader(workspace), _captions(context, "modality")
    with activity("Reading the references"):
        named = [reader.read(caption)["modality"] for caption in captions]
    spelled = {name.casefold(): name for name in MODALITIES.values()}
    # A hybrid, such as pet/ct, counts in both, as it does by its concepts.
    return [[spelled.get(part, part) for part in each.split("/")] if each else [] for each in named]


def _normal_or_not(context: Context, workspace: Workspace) -> list[list[str]]:
    reader, captions = _reader(workspace), _captions(context, "normal")
    with activity("Reading the references"):
        verdicts = [reader.is_normal(caption) for caption in captions]
    return [{True: ["normal"], False: ["abnormal"], None: []}[verdict] for verdict in verdicts]


def _reader(workspace: Workspace) -> Any:
    """The metric `facts`, which is a plug-in, and so is reached through the registry."""
    return built_in_metrics(workspace, ["facts"], load_settings().set)[0].metric


def _captions(context: Context, by: str) -> list[str]:
    """The gold captions, which a board of concepts takes from the dataset."""
    if all(isinstance(label, str) for label in context.gold.values()):
        return list(map(str, context.gold.values()))
    if context.split is None or not has(context.split, "captions"):
        raise NoSuchColumn(f"--by {by} is read from the gold captions, and the data has none. Give a column instead.")
    return context.split.captions
