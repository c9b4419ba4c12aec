"""`harness view`: a local, read-only site over the workspace. Each page is a function of its address."""
