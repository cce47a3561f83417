"""Scores of translations against untouched references."""

from lrmt_jax.metrics.scores import score
from lrmt_jax.metrics.significance import compare

__all__ = ["compare", "score"]
