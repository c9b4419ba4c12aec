"""Checking an installation: what can run here, and whether it gives the reference's numbers."""
