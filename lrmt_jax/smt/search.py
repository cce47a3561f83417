"""Stack search over one sentence. It leaves a lattice, from which `derivations` reads the translations.

A stack holds hypotheses that cover the same number of source words. To fill one, every way to extend an earlier
hypothesis is ranked by an estimate that ignores the language model's context, and only the best are scored in full.
"""

from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.compiled import kernel, wide
from lrmt_jax.smt.heap import ENTRY, pop, push
from lrmt_jax.smt.language_model import EOS, START, Ngrams, advance, advance_row
from lrmt_jax.smt.options import DISTORTION, LM, REORDERING, Options
from lrmt_jax.smt.phrase_table import DISCONTINUOUS, MONOTONE, NEXT, SWAP

MAX_WORDS = 62  # Coverage is the bits of one integer.
NONE = -1
# Hypotheses that recombine form a list through `worse`, best first, and only its head is extended.
HYPOTHESIS = np.dtype(
    [("score", "f8"), ("future", "f8")]
    + [(name, "i8") for name in ("coverage", "state", "option", "start", "end", "previous", "worse")]
)
# A hypothesis and a span, with the next option to try there. `score` has everything but the option's own part.
EXTENSION = np.dtype(
    [("score", "f8"), ("future", "f8")] + [(name, "i8") for name in ("previous", "start", "end", "option", "stop")]
)


class Limits(NamedTuple):
    stack: int  # hypotheses kept in a stack
    pops: int  # extensions scored in full for a stack
    distortion: int


class Workspace(NamedTuple):
    hypotheses: np.ndarray
    extensions: np.ndarray
    heap: np.ndarray
    slots: np.ndarray  # a hash table of the current stack's heads
    stacks: np.ndarray  # [covered words, rank]: the hypotheses that were kept
    sizes: np.ndarray
    futures: np.ndarray  # [start, end]: the best estimate for the span


def workspace(words: int, longest_phrase: int, limits: Limits) -> Workspace:
    extensions = limits.stack * longest_phrase * (min(limits.distortion, words) + 1)
    return Workspace(
        np.empty(words * limits.pops + 1, HYPOTHESIS),
        np.empty(extensions, EXTENSION),
        np.empty(max(extensions, limits.pops), ENTRY),
        np.empty(2 << limits.pops.bit_length(), np.int32),
        np.empty((words + 1, limits.stack), np.int64),
        np.empty(words + 1, np.int64),
        np.empty((words + 1, words + 1)),
    )


@kernel
def orientation(previous: np.void, start: int, end: int) -> int:
    if start == previous["end"]:
        return MONOTONE
    return SWAP if end == previous["start"] else DISCONTINUOUS


@kernel
def search(
    spans: np.ndarray, options: Options, ngrams: Ngrams, weights: np.ndarray, limits: Limits, work: Workspace
) -> int:
    """Returns the best complete hypothesis. `spans` are the sentence's own rows of `options.spans`."""
    words, hypotheses, heap = len(spans), work.hypotheses, work.heap
    _estimate_spans(spans, options, work.futures)
    first = hypotheses[0]
    first.score, first.coverage, first.state, first.option = 0.0, 0, START, NONE
    first.start, first.end, first.previous, first.worse = NONE, 0, NONE, NONE
    work.stacks[0, 0], work.sizes[0], count = 0, 1, 1
    for covered in range(1, words + 1):
        for slot in range(len(work.slots)):
            work.slots[slot] = NONE
        size = _propose(covered, spans, options, weights, limits, work)
        stop = count + limits.pops
        while size and count < stop:
            item = heap[0].item
            extension, size = work.extensions[item], pop(heap, size)
            _extend(hypotheses[count], hypotheses[extension.previous], extension, words, options, ngrams, weights)
            _recombine(count, options.reordering, covered == words, hypotheses, work.slots)
            count += 1
            extension.option += 1
            if extension.option < extension.stop:
                size = push(heap, size, extension.score + extension.future + options.estimates[extension.option], item)
        size = wide(0)
        for head in work.slots:
            if head != NONE:
                size = push(heap, size, hypotheses[head].score + hypotheses[head].future, wide(head))
        work.sizes[covered] = min(size, limits.stack)
        for rank in range(work.sizes[covered]):
            work.stacks[covered, rank] = heap[0].item
            size = pop(heap, size)
    return work.stacks[words, 0]


@kernel
def _estimate_spans(spans: np.ndarray, options: Options, futures: np.ndarray) -> None:
    for end in range(len(spans) + 1):
        futures[end, end] = 0
        for start in range(end - 1, -1, -1):
            best = -np.inf
            for length in range(1, min(end - start, spans.shape[1]) + 1):
                group = spans[start, length - 1]
                if group >= 0:
                    best = max(best, options.estimates[options.groups[group]] + futures[start + length, end])
            futures[start, end] = best


@kernel
def _future(coverage: int, gap: int, words: int, futures: np.ndarray) -> float:
    """The estimate for all that is uncovered, from `gap` on."""
    total, start, position = 0.0, gap, gap
    while coverage >> position:
        if coverage >> position & 1:
            total += futures[start, position]
            start = position + 1
        position += 1
    return total + futures[start, words]


@kernel
def _propose(
    covered: int, spans: np.ndarray, options: Options, weights: np.ndarray, limits: Limits, work: Workspace
) -> int:
    """Fills the heap with the extensions that lead to a stack, and returns their number."""
    words, size = len(spans), wide(0)
    for length in range(1, min(covered, spans.shape[1]) + 1):
        for rank in range(work.sizes[covered - length]):
            index = work.stacks[covered - length, rank]
            previous, gap = work.hypotheses[index], wide(0)
            while previous.coverage >> gap & 1:
                gap += 1
            # Beyond the first gap, a phrase must end near enough to jump back to it.
            for start in range(gap, min(max(gap, gap + limits.distortion - length), words - length) + 1):
                group, bits, jump = spans[start, length - 1], (1 << length) - 1 << start, abs(start - previous.end)
                if group < 0 or previous.coverage & bits or jump > limits.distortion:
                    continue
                new = work.extensions[size]
                new.previous, new.start, new.end = index, start, start + length
                new.option, new.stop = options.groups[group], options.groups[group + 1]
                new.score = previous.score - weights[DISTORTION] * jump
                if previous.option != NONE:
                    turn = NEXT + orientation(previous, start, new.end)
                    new.score += weights[REORDERING + turn] * options.reordering[previous.option, turn]
                new.future = _future(previous.coverage | bits, gap, words, work.futures)
                size = push(work.heap, size, new.score + new.future + options.estimates[new.option], size)
    return size


@kernel
def _extend(
    new: np.void, previous: np.void, by: np.void, words: int, options: Options, ngrams: Ngrams, weights: np.ndarray
) -> None:
    option, start, end = by["option"], by["start"], by["end"]
    new["option"], new["start"], new["end"], new["previous"] = option, start, end, by["previous"]
    new["coverage"], new["future"] = previous["coverage"] | (1 << end) - (1 << start), by["future"]
    new["state"], fluency = advance_row(ngrams, previous["state"], options.words, option)
    turn = orientation(previous, start, end)
    score = by["score"] + options.scores[option] + weights[REORDERING + turn] * options.reordering[option, turn]
    if new["coverage"] == (1 << words) - 1:
        fluency += advance(ngrams, new["state"], wide(EOS))[1]
        turn = NEXT + (MONOTONE if end == words else DISCONTINUOUS)
        score += weights[REORDERING + turn] * options.reordering[option, turn]
    new["score"] = score + weights[LM] * fluency


@kernel
def _same_future(one: np.void, other: np.void, reordering: np.ndarray) -> bool:
    if one["coverage"] != other["coverage"] or one["state"] != other["state"] or one["end"] != other["end"]:
        return False
    for turn in range(NEXT, NEXT + 3):
        if reordering[one["option"], turn] != reordering[other["option"], turn]:
            return False
    # The start matters only if a phrase can still be swapped to just before it.
    open_one = one["start"] > 0 and not one["coverage"] >> one["start"] - 1 & 1
    open_other = other["start"] > 0 and not other["coverage"] >> other["start"] - 1 & 1
    return one["start"] == other["start"] or not (open_one or open_other)


@kernel
def _recombine(index: int, reordering: np.ndarray, complete: bool, hypotheses: np.ndarray, slots: np.ndarray) -> None:
    new, slot = hypotheses[index], 0
    if not complete:
        slot = ((new.coverage * 1_000_003 + new.state) * 67 + new.end) * 0x2545F4914F6CDD1D >> 36 & len(slots) - 1
        while slots[slot] != NONE and not _same_future(new, hypotheses[slots[slot]], reordering):
            slot = slot + 1 & len(slots) - 1
    better, worse = NONE, wide(slots[slot])
    while worse != NONE and hypotheses[worse].score >= new.score:
        better, worse = worse, hypotheses[worse].worse
    new.worse = worse
    if better == NONE:
        slots[slot] = index
    else:
        hypotheses[better].worse = index
