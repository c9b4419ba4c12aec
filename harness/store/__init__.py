"""The workspace: runs, fitted models and caches."""
