"""Two synthetic runs with known clinical errors."""

from pathlib import Path

from stored_runs import write_dataset, write_rows

ORGANS = ["kidney", "lung", "ovary", "breast", "femur", "orbit"]
GOLD = [f"CT showing a {size} cm mass in the left {organ}." for size in (2, 3, 4, 5) for organ in ORGANS]
CAREFUL = [f"Computed tomography: left {organ} mass." for _ in range(4) for organ in ORGANS]
SCRIPT = "</p><script>alert(1)</script> [bold]x[/bold] \x1b[2J"
CARELESS = [text.replace("left", "right") + SCRIPT for text in GOLD[:12]] + ["MRI shows a hematoma."] * 12


def score_both(cli, names=("careful", "careless")):
    data = write_dataset(Path("data"), GOLD, [["C0040405"]] * len(GOLD))
    files = [write_rows(Path(f"{at}.csv"), "Caption", each) for at, each in enumerate([CAREFUL, CARELESS])]
    named = [word for name in names for word in ("--name", name)]
    return cli("score", *files, *named, "--data", data, "--split", "test", "--metrics", "rouge1", "--json").json
