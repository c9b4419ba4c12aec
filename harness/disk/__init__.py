"""Files that survive a kill or a full disk, their digests, and caches. Nothing here knows what a run is."""
