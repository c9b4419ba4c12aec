"""Moving runs between workspaces."""
