"""HTML: the parts that `harness view` and the pages to share have in common, and those pages."""
