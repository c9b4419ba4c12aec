"""A vector for each word of the training captions and the concept names."""

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import harness
from harness import toolkit

if TYPE_CHECKING:
    import numpy as np

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


class Words(TypedDict):
    """The known words, with a vector each."""

    words: list[str]
    vectors: "np.ndarray"


class WordVectors(harness.Part):
    """The word vectors of guided decoding."""

    name = "word_vectors"
    version = "1"

    class Options(harness.Options):
        vectors: harness.Checkpoint = "sentence-transformers/all-MiniLM-L6-v2"

    def check(self) -> None:
        if Path(self.options.vectors).expanduser().is_file():
            harness.require("gensim")

    def learns_from(self) -> tuple[str, ...]:
        return ("train.captions", "names")

    def fit(self, data: harness.Training) -> Words:
        words = sorted(
            {word for text in [*data.train.captions, *data.names.values()] for word in toolkit.words_of(text)}
        )
        path = harness.locate(self.options.vectors)
        words, vectors = _look_up(path, words) if path.is_file() else (words, _embed(path, words, self.device))
        return {"words": words, "vectors": vectors}


def _embed(folder: Path, words: list[str], device: str) -> "np.ndarray":
    """Each word alone, mean-pooled and normalised as sentence-transformers does."""
    import numpy as np
    import torch
    from transformers import AutoModel, AutoTokenizer

    with toolkit.without_remote_code(folder):
        model = AutoModel.from_pretrained(folder, dtype=torch.float32).to(device).eval()
        encoded = AutoTokenizer.from_pretrained(folder)(words, truncation=True, max_length=64).input_ids
    vectors, lengths = np.zeros((len(words), model.config.hidden_size), np.float32), np.array(list(map(len, encoded)))
    with torch.no_grad(), harness.progress("Embedding words", len(words)) as advance:
        for length in np.unique(lengths):
            equal = np.flatnonzero(lengths == length)
            for rows in np.array_split(equal, -(-len(equal) // 256)):
                states = model(torch.tensor([encoded[row] for row in rows], device=device)).last_hidden_state
                vectors[rows] = torch.nn.functional.normalize(states.mean(1), dim=1).cpu().numpy()
                advance(len(rows))
    return vectors


def _look_up(path: Path, words: list[str]) -> tuple[list[str], "np.ndarray"]:
    import numpy as np
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    try:
        with path.open("rb") as file:
            is_fasttext = file.read(4) == _FASTTEXT_MAGIC
        if is_fasttext:
            table = load_facebook_vectors(str(path))
        else:
            table = KeyedVectors.load_word2vec_format(path, binary=".bin" in path.suffixes, unicode_errors="replace")
    except (ValueError, EOFError, NotImplementedError) as error:
        raise harness.InputError(
            f"{path} cannot be read ({error}). Give a fastText .bin, a word2vec .bin, or a text file of vectors "
            "whose first line is the number of words and their dimension."
        ) from None
    known = [word for word in words if word in table and table[word].any()]
    if not known:
        raise harness.InputError(f"{path} has none of the captions' words. Give vectors of lower-case English words.")
    return known, np.stack([table[word] for word in known]).astype(np.float32)
