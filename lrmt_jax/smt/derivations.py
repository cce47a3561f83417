"""Reads the best distinct translations, with their feature values, from the lattice that `search` leaves."""

from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.compiled import kernel, wide
from lrmt_jax.smt.heap import ENTRY, pop, push
from lrmt_jax.smt.language_model import EOS, START, Ngrams, advance, advance_row
from lrmt_jax.smt.options import DEFAULT_WEIGHTS, DISTORTION, LM, REORDERING, Options
from lrmt_jax.smt.phrase_table import DISCONTINUOUS, MONOTONE, NEXT
from lrmt_jax.smt.search import NONE, orientation

TRIES, SPARE_TRIES = 20, 500  # derivations examined for each translation asked for, and besides
# The end of a derivation: a hypothesis, and the step that follows it.
STEP = np.dtype([("hypothesis", "i8"), ("following", "i8")])


class Found(NamedTuple):
    features: np.ndarray  # [n, features]
    output: np.ndarray  # all translations, end to end
    offsets: np.ndarray
    hashes: np.ndarray
    steps: np.ndarray
    heap: np.ndarray


def room_for(n: int, words: int, longest_output: int) -> Found:
    steps = 2 * (TRIES * n + SPARE_TRIES) * (words + 1)
    return Found(
        np.empty((n, len(DEFAULT_WEIGHTS))),
        np.empty(n * words * longest_output, np.int32),
        np.zeros(n + 1, np.int64),
        np.empty(n, np.int64),
        np.empty(steps, STEP),
        np.empty(steps, ENTRY),
    )


@kernel
def read_best(best: int, hypotheses: np.ndarray, options: Options, ngrams: Ngrams, found: Found) -> int:
    """Returns how many were found. Each derivation leaves an earlier one at one place, and takes the best way back."""
    steps, heap, n = found.steps, found.heap, len(found.hashes)
    steps[0].hypothesis, steps[0].following = best, NONE
    size, used, count = push(heap, wide(0), hypotheses[best].score, wide(0)), wide(1), wide(0)
    for _ in range(TRIES * n + SPARE_TRIES):
        if not size or count == n:
            break
        total, step = heap[0].priority, heap[0].item
        size = pop(heap, size)
        while True:
            here = hypotheses[steps[step].hypothesis]
            if here.worse != NONE:
                steps[used].hypothesis, steps[used].following = here.worse, steps[step].following
                size = push(heap, size, total - here.score + hypotheses[here.worse].score, used)
                used += 1
            if not here.previous:
                break
            steps[used].hypothesis, steps[used].following = here.previous, step
            step, used = used, used + 1
        if _spell(step, count, hypotheses, options, found):
            _describe(step, hypotheses, steps, options, ngrams, found.features[count])
            count += 1
    return count


@kernel
def _spell(step: int, rank: int, hypotheses: np.ndarray, options: Options, found: Found) -> bool:
    """Writes a derivation's words, and tells whether they are new."""
    end, code = found.offsets[rank], 0
    while step != NONE:
        option = hypotheses[found.steps[step].hypothesis].option
        for i in range(options.output.offsets[option], options.output.offsets[option + 1]):
            found.output[end] = options.output.values[i]
            code = (code ^ code >> 29 ^ found.output[end] + 1) * 0x2545F4914F6CDD1D
            end += 1
        step = found.steps[step].following
    found.offsets[rank + 1], found.hashes[rank] = end, code
    earlier = 0
    while found.hashes[earlier] != code:
        earlier += 1
    return earlier == rank


@kernel
def _describe(
    step: int, hypotheses: np.ndarray, steps: np.ndarray, options: Options, ngrams: Ngrams, features: np.ndarray
) -> None:
    for i in range(len(features)):
        features[i] = 0
    previous, state, words = hypotheses[0], wide(START), 0
    while step != NONE:
        here = hypotheses[steps[step].hypothesis]
        for i in range(len(features)):
            features[i] += options.features[here.option, i]
        state, fluency = advance_row(ngrams, state, options.words, here.option)
        features[LM] += fluency
        features[DISTORTION] -= abs(here.start - previous.end)
        turn = orientation(previous, here.start, here.end)
        features[REORDERING + turn] += options.reordering[here.option, turn]
        if previous.option != NONE:
            features[REORDERING + NEXT + turn] += options.reordering[previous.option, NEXT + turn]
        previous, step, words = here, steps[step].following, max(words, here.end)
    features[LM] += advance(ngrams, state, wide(EOS))[1]
    turn = NEXT + (MONOTONE if previous.end == words else DISCONTINUOUS)
    features[REORDERING + turn] += options.reordering[previous.option, turn]
