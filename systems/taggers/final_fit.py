"""A tagger with `final_fit` predicts `valid` as it did before that fit.

Thresholds, ensembles and captioners are tuned on its predictions for `valid`, and would be misled by learned labels.
"""

import harness


def uses_final_fit(final_fit: bool, images: harness.Images) -> bool:
    """Whether these images are predicted by the fit that also learned from `valid`."""
    return final_fit and images.split != "valid"


def held_out_stats(final_fit: bool, images: harness.Images) -> dict[str, float]:
    """Shows beside a run's scores that they are not those of the final fit."""
    return {"without_final_fit": 1} if final_fit and not uses_final_fit(final_fit, images) else {}
