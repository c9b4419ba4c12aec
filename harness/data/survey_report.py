"""A dataset's survey in the terminal and as plots."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..console import printable
from ..disk.writing import write_output
from ..errors import InputError
from .files.problems import some

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAULTS = {
    "missing_images": "ids without an image",
    "unlabelled_images": "images without labels",
    "missing_captions": "ids without a caption",
    "blank_captions": "ids whose caption is blank",
    "missing_concepts": "ids without a row of concepts",
    "missing_manual_concepts": "ids without a row of manual concepts",
    "several_frames": "DICOM files of which only the middle frame is used",
}
_COLUMNS = ("ids", "images", "captions", "concepts", "manual_concepts")


def print_survey(survey: dict[str, Any]) -> None:
    sections = [_sizes(survey), _faults(survey["splits"]), _duplicates(survey)]
    if survey["concepts"]:
        sections.append(_concepts(survey["concepts"]))
    if survey["captions"]:
        sections.append(_captions(survey["captions"]))
    print(printable("\n\n".join("\n  ".join(lines) for lines in sections)))


def _title(survey: dict[str, Any]) -> str:
    return f"{survey['dataset']} (synthetic)" if survey["synthetic"] else survey["dataset"]


def _sizes(survey: dict[str, Any]) -> list[str]:
    columns = [*_COLUMNS, "patients"] if "patients" in survey["duplicates"] else _COLUMNS
    lines = [_title(survey), "split" + "".join(f"{name.partition('_')[0]:>10}" for name in columns)]
    for name, facts in survey["splits"].items():
        cells = ["-" if facts[column] is None else f"{facts[column]:,}" for column in columns]
        lines.append(f"{name:<5}" + "".join(f"{cell:>10}" for cell in cells))
    for name, facts in survey["splits"].items():
        if facts["images"] and facts["views"] > facts["images"]:
            lines.append(f"The {facts['images']:,} studies of {name} have {facts['views']:,} images.")
    if roles := survey["columns"]:
        lines.append("Columns: " + "; ".join(f"{role}: {some(names, 10)}" for role, names in roles.items() if names))
    if track := survey["other_track"]:
        lines.append(f"The synthetic track is a dataset of its own: --data {track}")
    if survey["dev_is_drawn"]:
        lines.append("There is no dev split, so a tenth of train is withheld as dev.")
    return lines


def _faults(splits: dict[str, dict[str, Any]]) -> list[str]:
    lines = []
    for name, facts in splits.items():
        lines += [
            f"{name}: {what} ({len(ids):,}): {some(ids, 20)}"
            for key, what in _FAULTS.items()
            if (ids := facts.get(key))
        ]
        lines += [f"{name}: {problem}" for problem in facts.get("broken_images", [])]
    return ["Missing or broken", *(lines or ["nothing"])]


def _duplicates(survey: dict[str, Any]) -> list[str]:
    lines = ["In more than one split"]
    for kind, groups in survey["duplicates"].items():
        if any(facts[kind] for facts in survey["splits"].values()):
            lines.append(f"{kind if kind == 'patients' else f'identical {kind}'}: {len(groups):,}")
            lines += ["  " + " = ".join(f"{ids[0]} ({name})" for name, ids in group.items()) for group in groups[:5]]
            if len(groups) > 5:
                lines.append("  … --json lists them all")
    return lines


def _range(spread: dict[str, Any]) -> str:
    (least, at_least), (most, at_most) = spread["histogram"][0], spread["histogram"][-1]
    return f"mean {spread['mean']:.2f}, from {least:,} (in {at_least:,}) to {most:,} (in {at_most:,})"


def _concepts(facts: dict[str, Any]) -> list[str]:
    rare = sum(each["images"] == 1 for each in facts["frequencies"])
    return [
        f"Concepts of {', '.join(facts['splits'])} ({facts['images']:,} images)",
        f"{facts['distinct']:,} distinct, {rare:,} of them on a single image",
        *[f"{facts['unnamed']:,} without a name, which guided decoding cannot use"] * bool(facts["unnamed"]),
        f"per image: {_range(facts['per_image'])}",
        "most frequent:",
        *(f"{each['images']:>8,}  {_with_name(each)}" for each in facts["frequencies"][:10]),
    ]


def _with_name(concept: dict[str, Any]) -> str:
    return concept["cui"] if concept["name"] in (None, concept["cui"]) else f"{concept['cui']}  {concept['name']}"


def _captions(facts: dict[str, Any]) -> list[str]:
    repeated = [f"{count:>8,}  {_one_short_line(text)}" for text, count in facts["common_captions"]]
    means = ", ".join(f"{name} {spread['mean']:.2f}" for name, spread in facts["words_by_split"].items())
    return [
        f"Captions of {', '.join(facts['splits'])} ({facts['images']:,} images)",
        f"{facts['distinct']:,} distinct ({facts['distinct'] / facts['images']:.2%})",
        f"words: {_range(facts['words'])}",
        f"mean by split: {means}",
        *(["most repeated:", *repeated] if repeated else []),
        "most frequent words, without stop words:",
        *(f"{count:>8,}  {word}" for word, count in facts["common_words"]),
    ]


def _one_short_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 66 else line[:65] + "…"


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg") or path.is_dir():
        raise InputError(f"--plot {path}: give a file name that ends in .png, .pdf or .svg.")


def save_plots(survey: dict[str, Any], path: Path) -> None:
    """A row of two plots for concepts, and one for captions."""
    from matplotlib.figure import Figure

    rows = [
        (draw, survey[key]) for key, draw in [("concepts", _draw_concepts), ("captions", _draw_captions)] if survey[key]
    ]
    if not rows:
        raise InputError(f"{survey['dataset']} has no labels to plot. Leave out --plot.")
    figure = Figure(figsize=(10, 3.6 * len(rows)), layout="constrained")
    figure.suptitle(f"{printable(_title(survey))}: {', '.join(rows[0][1]['splits'])}", parse_math=False)
    for (draw, facts), axes in zip(rows, figure.subplots(len(rows), 2, squeeze=False), strict=True):
        draw(facts, *axes)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=150)
    write_output(path, content.getvalue())


def _draw_concepts(facts: dict[str, Any], tail: "Axes", sizes: "Axes") -> None:
    counts = [each["images"] for each in facts["frequencies"]]
    tail.plot(range(1, len(counts) + 1), counts)
    tail.set(
        title="Concept frequency", xlabel="concepts, by rank", ylabel="images", yscale="log" if counts else "linear"
    )
    sizes.bar(*zip(*facts["per_image"]["histogram"], strict=True))
    sizes.set(title="Concepts per image", xlabel="concepts", ylabel="images")
    for axes in (tail, sizes):
        axes.locator_params("x", integer=True)


def _draw_captions(facts: dict[str, Any], lengths: "Axes", boxes: "Axes") -> None:
    words, counts = zip(*facts["words"]["histogram"], strict=True)
    step = max(words) // 60 + 1
    lengths.hist(words, [edge - 0.5 for edge in range(0, max(words) + step + 1, step)], weights=counts, log=True)
    lengths.set(title="Caption length", xlabel="words", ylabel="captions")
    by_split = facts["words_by_split"]
    boxes.boxplot([[size for size, count in each["histogram"] for _ in range(count)] for each in by_split.values()])
    boxes.set_xticks(range(1, len(by_split) + 1), list(by_split))
    boxes.set(title="Caption length by split", ylabel="words", yscale="log" if max(words) else "linear")
