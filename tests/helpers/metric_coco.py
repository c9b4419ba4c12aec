"""pycocoevalcap, called as its own evaluation script calls it."""

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer


def tokenized(by_image):
    return PTBTokenizer().tokenize({key: [{"caption": text} for text in texts] for key, texts in enumerate(by_image)})


def toolkit_scores(candidates, references, tokenizer=True):
    """Each metric's total and its scores by image. `references` holds a list an image."""
    sides = references, [[text] for text in candidates]
    sides = [tokenized(side) if tokenizer else dict(enumerate(side)) for side in sides]
    bleus = zip(*Bleu(4).compute_score(*sides, verbose=0), strict=True)
    scorers = {"rouge_l": Rouge, "cider": Cider, "meteor": Meteor}
    scores = {f"bleu{order}": each for order, each in enumerate(bleus, 1)}
    return scores | {name: scorer().compute_score(*sides) for name, scorer in scorers.items()}
