"""The frozen workspaces in tests/workspaces/with-models: a synthetic project, as each release worked on it."""

import json
import zipfile
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "workspaces" / "with-models"
RELEASES = sorted(path.stem.removeprefix("release-") for path in FOLDER.glob("release-*.zip"))


def unpack(release):
    """Into the working folder: the project, `home` and any `export.zip`. Returns what that release reported."""
    for name in ("project.zip", f"release-{release}.zip"):
        with zipfile.ZipFile(FOLDER / name) as archive:
            archive.extractall()
    return json.loads(Path("expected.json").read_text())


def contents(folder):
    """Every stored file by its path in the folder, without what any command may make."""
    files = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
    kept = {name: path for name, path in files.items() if name.parts[0] not in ("cache", "locks")}
    return {name.as_posix(): path.read_bytes() for name, path in kept.items() if not name.name.startswith(".")}
