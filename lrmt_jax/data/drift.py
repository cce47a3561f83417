"""Finds where two files fall out of step, from the lengths of their lines, which translations share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

REACH = 20  # lines that one file may be ahead by
BLOCK, WINDOW = 10, 200  # lines that are matched together, and that measure how alike the lengths are
SWITCH = 30.0  # the evidence, in nats, that a change must bring
FEWEST_LINES = 50


class Drift(NamedTuple):
    line: int  # of the source, from 1
    offset: int | None  # from there on, line N goes with the target's N + offset; None: with none nearby


def _standard(lengths: Sequence[int]) -> np.ndarray:
    """A blank line is NaN: it says nothing, since a translation may be yet to come."""
    logs, filled = np.log(np.asarray(lengths, np.float32) + 3), np.asarray(lengths) > 0
    return np.where(filled, (logs - logs[filled].mean()) / max(logs[filled].std(), 1e-6), np.nan)


def _sums(values: np.ndarray, size: int) -> np.ndarray:
    return np.add.reduceat(values, np.arange(0, len(values), size))


def _best_path(evidence: np.ndarray) -> np.ndarray:
    """The state of each block, starting from state 0, by Viterbi's algorithm."""
    totals, origins = np.where(np.arange(evidence.shape[1]), -SWITCH, 0), np.empty(evidence.shape, np.int8)
    states = np.arange(evidence.shape[1])
    for block, row in enumerate(evidence):
        best = totals.argmax()
        origins[block] = np.where(totals >= totals[best] - SWITCH, states, best)
        totals = np.maximum(totals, totals[best] - SWITCH) + row
    path = [int(totals.argmax())]
    for row in origins[:0:-1]:
        path.append(row[path[-1]])
    return np.array(path[::-1])


def find_drift(sources: Sequence[int], targets: Sequence[int]) -> list[Drift]:
    """Each place where the offset changes. Both are the lengths of a file's lines."""
    if min(np.count_nonzero(sources), np.count_nonzero(targets)) < FEWEST_LINES:
        return []
    x, z = _standard(sources), _standard(targets)
    offsets = list(dict.fromkeys([0, *range(-REACH, REACH + 1), len(z) - len(x)]))
    margin = max(map(abs, offsets))
    padded = np.pad(z, (margin, margin + len(x)), constant_values=np.nan)

    def gaps(offset: int, lines: slice = slice(None)) -> np.ndarray:
        return np.abs(x[lines] - padded[margin + offset :][: len(x)][lines])

    # How far apart the lengths of true pairs are, and those of neighbours: a sorted corpus has close ones too.
    # One gap of 1 is added to each window, for those that have hardly any.
    means = np.stack(
        [(1 + _sums(np.nan_to_num(g), WINDOW)) / (1 + _sums(1.0 * (g >= 0), WINDOW)) for g in map(gaps, offsets)]
    )
    near = max(float(np.median(means.min(axis=0))), 0.05)
    far = np.maximum(np.median(means, axis=0), near).repeat(WINDOW)[: len(x)]

    def evidence(offset: int | None, lines: slice = slice(None)) -> np.ndarray:
        """The log-odds that lines are pairs, for gaps with exponential distributions. No one line decides much."""
        if offset is None:
            return np.full(len(x[lines]), -0.1)  # Unrelated lines must be clearly so.
        return np.nan_to_num(np.log(far[lines] / near) - gaps(offset, lines) * (1 / near - 1 / far[lines])).clip(-4)

    states: list[int | None] = [*offsets, None]
    path, found = _best_path(np.stack([_sums(evidence(state), BLOCK) for state in states], axis=1)), []
    for block in np.flatnonzero(np.diff(path, prepend=0)).tolist():
        lines = slice(max(block - 3, 0) * BLOCK, (block + 3) * BLOCK)
        before, after = states[path[block - 1] if block else 0], states[path[block]]
        gains = np.cumsum([0, *(evidence(before, lines) - evidence(after, lines))])
        found.append(Drift(lines.start + int(gains.argmax()) + 1, after))
    return found


def describe(drift: Drift) -> str:
    if drift.offset is None:
        return f"from about line {drift.line:,}, the lines don't look like translations of each other"
    if not drift.offset:
        return f"from about line {drift.line:,}, the two sides are in step again"
    place = f"{abs(drift.offset)} line{'s' * (abs(drift.offset) > 1)} {'later' if drift.offset > 0 else 'earlier'}"
    return f"from about line {drift.line:,}, each source line's translation stands {place}"
