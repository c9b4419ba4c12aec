"""Looking closer at one or two runs: by image, by concept, by subgroup, or against an option."""
