"""Every job as a Python function. The commands call these, and `harness` gives them their public names."""
