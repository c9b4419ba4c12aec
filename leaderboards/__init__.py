"""Data only: suites and published scores."""
