"""Runs a compiled function over sentences of any lengths, in few shapes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
import numpy as np

from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.machine import CORES
from lrmt_jax.models.precision import INTEGERS

Ids = Sequence[int]
MOST_IN_FLIGHT = 8  # batches, each with its own memory; further cores share their products


def pad(sentences: Sequence[Ids], rows: int, length: int) -> np.ndarray:
    """Closes each sentence with EOS. Spare rows hold empty sentences."""
    tokens = np.full((rows, length), PAD, np.int32)
    tokens[:, 0] = EOS
    for row, ids in zip(tokens, sentences, strict=False):
        row[: len(ids) + 1] = *ids, EOS
    return tokens


def plan(lengths: Sequence[int], tokens: int, growth: int = 4) -> list[tuple[np.ndarray, int, int]]:
    """Batches of about `tokens` slots, as (sentence numbers, rows, length), longest first.

    Rows are powers of `growth`, and lengths of two. A shorter length is used only if enough sentences fit it to
    repay its compilation.
    """
    order, batches, length = np.argsort(lengths, kind="stable")[::-1], [], 0
    fits = np.maximum(16, 2 ** np.ceil(np.log2(lengths)).astype(int))
    while len(order):
        if not length or len(order) * (length - fits[order[0]]) > 16 * tokens:
            length = int(fits[order[0]])
        rows = max(1, min(tokens // length, growth ** int(np.ceil(np.log2(len(lengths)) / np.log2(growth)))))
        batches.append((order[:rows], rows, length))
        order = order[rows:]
    return batches


@contextmanager
def _side_by_side(batches: int, precision: str) -> Iterator[ThreadPoolExecutor]:
    """A step of the search is too small to share well among cores, so each core gets a batch of its own."""
    with ExitStack() as stack:
        count = 2
        if precision in INTEGERS:
            from lrmt_jax.kernels import ffi

            count = max(1, min(batches, CORES, MOST_IN_FLIGHT))
            stack.enter_context(ffi.sharing_cores(count))
        yield stack.enter_context(ThreadPoolExecutor(count))


def in_batches(
    function: Callable[[np.ndarray, int, int], list[Any]],
    lengths: Sequence[int],
    precision: str,
    beam: int = 1,
    growth: int = 4,
) -> list[Any]:
    """Calls `function(sentence numbers, rows, length)`, which gives a result for each, and puts those in order."""
    batches = plan(lengths, (4096 if jax.default_backend() == "cpu" else 32768) // beam, growth)
    results: list[Any] = [None] * len(lengths)
    with _side_by_side(len(batches), precision) as pool:
        for (numbers, _, _), rows in zip(batches, pool.map(lambda batch: function(*batch), batches), strict=True):
            for number, row in zip(numbers.tolist(), rows, strict=True):
                results[number] = row
    return results
