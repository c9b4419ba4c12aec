"""Predicting and scoring on several GPUs or machines."""
