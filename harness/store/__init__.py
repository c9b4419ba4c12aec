"""The workspace: everything that the harness keeps between commands. docs/run-format.md describes the files.

| to understand | read |
| --- | --- |
| where things lie | workspace.py |
| a run | records.py (its fields), run_folder.py (its files), runs.py (reading and saving), predictions.py, gold.py |
| a fitted model | models.py |
| what runs are called | lookup.py, given_names.py, relabelling.py |
| why a run is out of date | staleness.py |
| why nothing is lost | claims.py (other commands), damage.py, outputs.py (the user's files) |
| export and import | sharing/ |
| older formats | migrate.py, pins.py |
"""
