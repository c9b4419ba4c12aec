"""What a further call of `harness.evaluate` costs with BERTScore, as in a training loop.

    python benchmarks/warm_scoring.py [--images 200]

It uses roberta-base on the captions of roco-sample's validation split. The system is simulated: each call rewrites a
fifth of its captions. After the first call, no model may be loaded and only those captions may be encoded.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import transformers

import harness
from harness.metrics.semantic.encoder import Encoder

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "roco-sample"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    gold = harness.dataset(arguments.data).valid.captions[: arguments.images]
    captions = [" ".join(caption.split()[:12]) for caption in [*gold[1:], gold[0]]]
    common = {"data": arguments.data, "split": "valid", "limit": len(gold), "protocol": "quick", "device": "cpu"}
    with tempfile.TemporaryDirectory() as home:
        for call, word in enumerate(["", "also", "again", "further"]):
            rewritten = range(call, len(captions), 5) if word else ()
            for index in rewritten:
                captions[index] += f" {word}"
            remaining = iter(captions)

            def predict(images: list, remaining=remaining) -> list[str]:
                return [next(remaining) for _ in images]

            with (
                patch.object(
                    transformers.AutoModel, "from_pretrained", wraps=transformers.AutoModel.from_pretrained
                ) as load,
                patch.object(Encoder, "_encode", autospec=True, side_effect=Encoder._encode) as encode,
            ):
                started = time.process_time()
                harness.evaluate(predict, metrics="bertscore", name="ours", step=call, home=home, **common)
                seconds = time.process_time() - started
            encoded = sum(len(each.args[1]) for each in encode.call_args_list)
            work = f"{load.call_count} models loaded, {encoded} texts encoded, {len(rewritten)} captions rewritten"
            print(f"call {call + 1} on {len(gold)} images: {seconds:.2f} s of processor time, {work}", flush=True)
            if call and (load.call_count or encoded > len(rewritten)):
                raise SystemExit("A further call loaded a model, or encoded a text again.")


if __name__ == "__main__":
    main()
