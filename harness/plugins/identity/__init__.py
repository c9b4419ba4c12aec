"""What makes a key: versions, source and tools."""
