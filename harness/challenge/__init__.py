"""Hosting a contest in a folder, or on Codabench."""
