"""Datasets: layouts, splits and images."""
