"""Model files, from a folder or the Hugging Face hub."""
