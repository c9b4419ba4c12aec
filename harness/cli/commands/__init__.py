"""Each module here has a `commands` Typer app. Keep their top-level imports light: `--help` loads them all."""
