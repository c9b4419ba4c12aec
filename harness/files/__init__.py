"""Reading label and run files as people have them."""
