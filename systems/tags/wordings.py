"""How the training captions word each tag."""

from collections.abc import Mapping

import harness
from harness import toolkit


class TagWordings(harness.Part):
    """Each tag's name, and the words and phrases by which the training captions say it."""

    name = "tag_wordings"
    version = "1"
    is_cached = True

    def learns_from(self) -> tuple[str, ...]:
        return ("train.captions", "train.concepts", "names")

    def fit(self, data: harness.Training) -> dict[str, list[str]]:
        from .phrase_table import learn_wordings

        return learn_wordings(data.train.captions, data.train.concepts, data.names)

    def wanted(self, weights: Mapping[str, float]) -> list[toolkit.Wanted]:
        """Of these tags, those that have a wording."""
        return [toolkit.Wanted(self.state[tag], weight) for tag, weight in weights.items() if tag in self.state]
