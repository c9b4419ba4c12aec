"""A checkpoint is data: the Python files that may come with it are never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ...errors import Unavailable


@contextmanager
def without_remote_code(checkpoint: object) -> Iterator[None]:
    """Inside it, transformers neither runs a checkpoint's own code nor asks whether to. It raises `Unavailable`.

    Unlike `trust_remote_code=False`, it also holds where another library, such as open_clip, calls transformers.
    """
    from transformers import dynamic_module_utils as loader

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise ValueError("custom code")

    before = loader.TIME_OUT_REMOTE_CODE, loader.get_cached_module_file
    loader.TIME_OUT_REMOTE_CODE, loader.get_cached_module_file = 0, refuse
    try:
        yield
    except ValueError as error:
        if "custom code" not in str(error):
            raise
        raise Unavailable(
            f"{checkpoint} needs a model's own Python code, which is never run. Choose a checkpoint of an architecture "
            "that transformers has, or load this one in a plug-in of your own."
        ) from None
    finally:
        loader.TIME_OUT_REMOTE_CODE, loader.get_cached_module_file = before
