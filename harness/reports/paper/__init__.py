"""Figures and a paragraph of methods for a paper, from the records of a board."""
