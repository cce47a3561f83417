"""Machine translation with little or no parallel text."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lrmt_jax.pipelines.runner import run
    from lrmt_jax.pipelines.settings import load_config
    from lrmt_jax.pipelines.word_mapping import map_words
    from lrmt_jax.translator import Translator

from lrmt_jax.errors import UserError

__all__ = ["Translator", "UserError", "load_config", "map_words", "run"]

# Imported on first use, so that `lrmt --help` doesn't wait for JAX.
_HOMES = {
    "run": "pipelines.runner",
    "load_config": "pipelines.settings",
    "map_words": "pipelines.word_mapping",
    "Translator": "translator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lrmt_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lrmt_jax.{_HOMES[name]}"), name)
