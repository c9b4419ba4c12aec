"""Each format that a sheet or a board is written in."""
