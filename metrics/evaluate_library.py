"""Any text metric of Hugging Face's `evaluate` library."""

import hashlib
import inspect
import json
import math
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

from pydantic import model_validator

import harness
from harness import toolkit

from .references import References
from .text import TextOptions


class Evaluate(harness.Metric):
    """Any metric of the evaluate library, written hf:NAME or hf:PATH."""

    name = "hf"
    version = "1"

    class Options(TextOptions):
        source: str
        """What follows `hf:`: a path, NAME or NAME@REVISION. The script is run: give only one that you trust."""
        key: str | None = None
        """Which of its results is the score, where it has several."""
        config: str | None = None
        """Its configuration's name."""
        arguments: dict[str, Any] = {}
        """Further arguments of its compute method, as a JSON object."""
        raw: bool = False
        """Skip the organizers' preprocessing."""
        script: harness.Checkpoint | None = None
        """Filled in from a local source, so that an edit to the script starts a new board."""
        script_digest: Annotated[str | None, harness.Added(None)] = None
        """Filled in likewise for a script from the hub, and for a local one that imports files beside it."""

        @model_validator(mode="before")
        @classmethod
        def _complete(cls, given: dict[str, Any]) -> dict[str, Any]:
            source = os.path.expanduser(str(given.get("source", "")))
            given = given | {"script": source if os.path.exists(source) else None}
            if isinstance(given.get("arguments"), str):
                try:
                    given["arguments"] = json.loads(given["arguments"])
                except ValueError:
                    raise ValueError('write its arguments as a JSON object, such as {"lang": "en"}') from None
            return given

    @property
    def several_references(self) -> bool:  # type: ignore[override]
        return not all(map(_takes_one, _listed(self._module.features)))

    def check(self) -> None:
        harness.require("evaluate")
        if not self.options.source:
            raise harness.InputError("hf: names no metric. Write it as hf:sacrebleu or hf:path/to/script.py.")
        self.options = self.options.model_copy(update={"script_digest": self._script_digest()})
        # A trial finds a wrong key or a missing argument now, and not after hours of predicting.
        try:
            self._values(["a synthetic chest image"] * 2, [["a synthetic image of the chest"]] * 2)
        except (TypeError, ValueError) as error:
            raise harness.Unavailable(
                f"It failed on two sample captions ({' '.join(str(error).split())}). If it takes arguments, give "
                f"them as JSON with --set hf:{self.options.source}.arguments=..."
            ) from error

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        gold = References.of(references.references)
        ours, texts = (
            list(side) if self.options.raw else toolkit.preprocess(side, self.options.numbers)
            for side in (candidates, gold.texts)
        )
        theirs = gold.by_image(texts)
        try:
            whole = self._values(ours, theirs)
        except ValueError as error:
            if len(set(gold.counts)) == 1:
                raise
            raise harness.InputError(
                f"{self.options.source} failed ({' '.join(str(error).split())}). The images have from "
                f"{min(gold.counts)} to {max(gold.counts)} references, and it may need the same number for each."
            ) from error
        if isinstance(whole, list):
            return harness.Scores(whole)
        values, notes = [], []
        with harness.progress(f"hf:{self.options.source}", len(ours)) as advance:
            for candidate, reference in zip(ours, theirs, strict=True):
                try:
                    values.append(self._values([candidate], [reference]))
                except ZeroDivisionError:
                    values.append(math.nan)
                advance(1)
        if undefined := sum(map(math.isnan, values)):
            notes.append(f"It is undefined for {undefined} of the images alone. The total covers them all.")
        is_mean = math.isclose(math.fsum(values) / len(values), whole, rel_tol=1e-9, abs_tol=1e-12)
        return harness.Scores(values, None if is_mean else whole, notes)

    def _script_digest(self) -> str | None:
        """evaluate runs a copy of the script, in a folder with the files that it imports."""
        folder = Path(inspect.getfile(type(self._module))).parent
        files = sorted(file for file in folder.rglob("*.py") if file != folder / "__init__.py")
        if self.options.script and len(files) == 1:
            return None
        return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]

    def _path_or_name(self) -> str:
        if self.options.script:
            return os.path.abspath(self.options.script)
        name, _, revision = self.options.source.partition("@")
        if not revision:
            return name
        from huggingface_hub import snapshot_download

        # Not evaluate's own `revision`, which falls back on whichever script it has cached.
        space = name if "/" in name else f"evaluate-metric/{name}"
        folder = snapshot_download(space, repo_type="space", revision=revision, allow_patterns="*.py")
        return os.path.join(folder, f"{space.partition('/')[2]}.py")

    @cached_property
    def _module(self) -> Any:
        import evaluate

        try:
            with redirect_stdout(sys.stderr), toolkit.without_remote_code(f"hf:{self.options.source}"):
                module = evaluate.load(self._path_or_name(), self.options.config, keep_in_memory=True, seed=0)
        except Exception as error:  # anything that the script, the hub or its HTTP library raises
            raise harness.Unavailable(
                f"evaluate could not load {self.options.source} ({' '.join(str(error).split())}). Check the name. "
                "On an offline node, give the script's path: hf:path/to/script.py"
            ) from error
        if not all({"predictions", "references"} <= set(features) for features in _listed(module.features)):
            raise harness.Unavailable(f"{self.options.source} does not compare predictions with references.")
        return module

    def _values(self, candidates: list[str], references: list[list[str]]) -> Any:
        """The chosen result: a number, or a list with one an image."""
        as_strings = max(map(len, references)) == 1 and any(map(_takes_one, _listed(self._module.features)))
        with redirect_stdout(sys.stderr), toolkit.without_remote_code(f"hf:{self.options.source}"):
            results = self._module.compute(
                predictions=candidates,
                references=[first for first, *_ in references] if as_strings else references,
                **self.options.arguments,
            )
        results = results if isinstance(results, dict) else {"score": results}
        value = results[self._key(results)]
        if isinstance(value, Real):
            return float(value)
        if hasattr(value, "__len__") and len(value) == len(candidates) and all(isinstance(v, Real) for v in value):
            return [float(each) for each in value]
        raise harness.InputError(
            f"The result {self._key(results)} of {self.options.source} is neither a number nor one number an image. "
            f"Choose another with --set hf:{self.options.source}.key=NAME."
        )

    def _key(self, results: dict[str, Any]) -> str:
        usual = [*results] if len(results) == 1 else ["score", self._module.name]
        for key in [self.options.key] if self.options.key else usual:
            if key in results:
                return key
        raise harness.InputError(
            f"The metric gives {', '.join(results)}. Choose one with --set hf:{self.options.source}.key=NAME."
        )


def _takes_one(features: Any) -> bool:
    return getattr(features["references"], "dtype", "") == "string"


def _listed(features: Any) -> list[Any]:
    return features if isinstance(features, list) else [features]
