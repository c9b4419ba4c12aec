"""Computing and storing scores."""
