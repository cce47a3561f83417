"""Scores of translations against untouched references."""

from lrmt_jax.metrics.scores import score
from lrmt_jax.metrics.significance import compare, over_seeds

__all__ = ["compare", "over_seeds", "score"]
