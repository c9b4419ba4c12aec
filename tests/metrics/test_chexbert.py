"""`chexbert` and `sembscore` on a small random model, against a plain form. tests/diagnostics has f1chexbert itself."""

import re
import shutil

import numpy as np
import pytest
import torch
from chexbert_weights import SENTENCES, reports, save_with_random_heads
from sklearn.metrics import f1_score, precision_score, recall_score
from transformers import BertConfig, BertModel, BertTokenizer

import harness

CANDIDATES = [*reports(1, 20), "", "No  pleural\neffusion.", "Lungs are clear. " * 200]
REFERENCES = [*reports(2, 21), "No pleural effusion.", "Old rib fractures."]
FIVE = [1, 4, 5, 7, 9]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its options, and the plain embeddings and classes of the candidates and the references."""
    folder = tmp_path_factory.mktemp("chexbert")
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted(set(re.findall(r"\w+|\W", SENTENCES.lower())) - {" "}),
    ]
    (folder / "vocab.txt").write_text("\n".join(words))
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 64}
    bert = BertModel(BertConfig(vocab_size=len(words), initializer_range=0.1, **sizes))
    heads = save_with_random_heads(bert, tokenizer, folder / "chexbert.pth")

    @torch.no_grad()
    def read(texts):
        inputs = (tokenizer(text, truncation=True, max_length=512, return_tensors="pt") for text in texts)
        states = torch.cat([bert(**each)[0][:, 0] for each in inputs])
        return states, np.stack([head(states).argmax(dim=1) for head in heads], axis=1)

    options = {"chexbert.model": folder / "chexbert.pth", "chexbert.tokens": folder / "vocab.txt"}
    return options, read(CANDIDATES), read(REFERENCES)


@pytest.mark.parametrize("uncertain", ["present", "absent"])
def test_each_convention_equals_the_plain_form(model, uncertain):
    options, (our_states, our_classes), (their_states, their_classes) = model
    assert set(our_classes.flat) == {0, 1, 2, 3}
    ours, theirs = (np.isin(each, [1, 3] if uncertain == "present" else [1]) for each in (our_classes, their_classes))
    expected = {
        "chexbert": f1_score(theirs, ours, average="micro"),
        "chexbert:macro": f1_score(theirs, ours, average="macro", zero_division=0),
        "chexbert5": f1_score(theirs[:, FIVE], ours[:, FIVE], average="micro"),
        "chexbert5:macro": f1_score(theirs[:, FIVE], ours[:, FIVE], average="macro", zero_division=0),
        "chexbert_precision:example": precision_score(theirs, ours, average="samples", zero_division=0),
        "chexbert_recall": recall_score(theirs, ours, average="micro"),
        "sembscore": torch.cosine_similarity(our_states, their_states).mean().item(),
    }
    options = options | {"chexbert.uncertain": uncertain}
    assert harness.score_texts(CANDIDATES, REFERENCES, list(expected), set=options) == pytest.approx(expected, abs=1e-5)


def test_a_file_that_lacks_a_head_or_holds_code_is_refused(model, tmp_path):
    class Copies:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "copied"))

    stored = torch.load(model[0]["chexbert.model"])
    torch.save(stored | {"epoch": Copies()}, "code.pth")
    del stored["model_state_dict"]["module.linear_heads.13.bias"]
    torch.save(stored, "headless.pth")
    for file, words in (("headless.pth", "linear_heads.13.bias"), ("code.pth", "did not load")):
        with pytest.raises(harness.Unavailable, match=words):
            harness.score_texts(CANDIDATES, REFERENCES, ["chexbert"], set=model[0] | {"chexbert.model": file})
    assert not (tmp_path / "copied").exists()
