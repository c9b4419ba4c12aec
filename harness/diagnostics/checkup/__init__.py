"""`harness doctor --check`: training, decoding and scoring on random weights, beside their plain float32 forms."""
