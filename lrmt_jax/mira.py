"""Batch k-best MIRA (Cherry and Foster, 2012): weights under which the best of each n-best list scores a high BLEU.

pool = Pool(references)
pool.add(lists)  # for each sentence, its (tokens, feature values)
weights = optimise(pool, weights, seed=1)
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from lrmt_jax.machine import njit

ORDER = 4
# A row of statistics: matches of each order, n-grams of each order, and the reference's length.
LENGTH, REFERENCE = ORDER, 2 * ORDER
_kernel = njit()

Candidate = tuple[Sequence[str], np.ndarray]


class Pool:
    """The candidates seen so far for each sentence, as feature values and BLEU statistics."""

    def __init__(self, references: Iterable[Sequence[str]]) -> None:
        self.references = list(references)
        self._rows: list[dict[bytes, None]] = [{} for _ in self.references]
        self._width = REFERENCE + 1

    def add(self, lists: Iterable[Sequence[Candidate]]) -> np.ndarray:
        """Returns the summed statistics of each list's first candidate. No list may be empty."""
        first = np.zeros(REFERENCE + 1)
        for seen, reference, candidates in zip(self._rows, self.references, lists, strict=True):
            tokens, features = zip(*candidates, strict=True)
            rows = np.hstack([statistics(tokens, reference), features])
            seen.update(dict.fromkeys(map(bytes, rows)))
            first += rows[0, : REFERENCE + 1]
            self._width = rows.shape[1]
        return first

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Features, statistics, and where each sentence's rows start."""
        rows = np.frombuffer(b"".join(itertools.chain.from_iterable(self._rows))).reshape(-1, self._width)
        offsets = np.cumsum([0, *map(len, self._rows)])
        return rows[:, REFERENCE + 1 :].copy(), rows[:, : REFERENCE + 1].copy(), offsets


def statistics(hypotheses: Sequence[Sequence[str]], reference: Sequence[str]) -> np.ndarray:
    ids = defaultdict(int, {token: i for i, token in enumerate(reference, 1)})
    tokens = np.fromiter(map(ids.__getitem__, itertools.chain(reference, *hypotheses)), np.int64)
    rows = np.zeros((len(hypotheses), REFERENCE + 1))
    _count(tokens, np.cumsum([len(reference), *map(len, hypotheses)]), np.empty(len(reference), np.int64), rows)
    return rows


def bleu(totals: np.ndarray) -> float:
    """From 0 to 1, of summed statistics."""
    return _bleu(totals, np.zeros_like(totals))


def optimise(
    pool: Pool, weights: np.ndarray, *, seed: int, epochs: int = 60, step: float = 0.01, decay: float = 0.999
) -> np.ndarray:
    """The average of the weights so far, after the epoch at which it scored best. `step` is the paper's C."""
    features, counts, offsets = pool.arrays()
    rng, current, total = np.random.default_rng(seed), np.array(weights, float), np.zeros(len(weights))
    background, best, best_score = np.ones(REFERENCE + 1), current.copy(), -1.0
    for epoch in range(1, epochs + 1):
        _epoch(features, counts, offsets, rng.permutation(len(offsets) - 1), current, total, background, step, decay)
        average, chosen = total / (epoch * (len(offsets) - 1)), np.empty(len(offsets) - 1, np.int64)
        _choose(features, offsets, average, chosen)
        if (score := bleu(counts[chosen].sum(axis=0))) > best_score:
            best, best_score = average, score
    return best


@_kernel
def _count(tokens: np.ndarray, offsets: np.ndarray, used: np.ndarray, rows: np.ndarray) -> None:
    """`tokens` starts with the reference. Bit n of `used` marks its n-grams that are matched, which clips counts."""
    for row in range(len(rows)):
        start, end = offsets[row], offsets[row + 1]
        for j in range(len(used)):
            used[j] = 0
        for i in range(start, end):
            matched = 0
            for j in range(len(used)):
                n = 0
                while n < ORDER and i + n < end and j + n < len(used) and tokens[i + n] == tokens[j + n]:
                    if not (matched | used[j]) >> n & 1:
                        matched |= 1 << n
                        used[j] |= 1 << n
                        rows[row, n] += 1
                    n += 1
        for n in range(ORDER):
            rows[row, LENGTH + n] = max(end - start - n, 0)
        rows[row, REFERENCE] = len(used)


@_kernel
def _bleu(one: np.ndarray, other: np.ndarray) -> float:
    """Of the sum of two rows."""
    matches = total = 1.0
    for n in range(ORDER):
        matches *= one[n] + other[n]
        total *= one[LENGTH + n] + other[LENGTH + n]
    if not matches:
        return 0.0
    ratio = (one[REFERENCE] + other[REFERENCE]) / (one[LENGTH] + other[LENGTH])
    return np.sqrt(np.sqrt(matches / total)) * (np.exp(1 - ratio) if ratio > 1 else 1.0)


@_kernel
def _dot(features: np.ndarray, row: int, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += features[row, i] * weights[i]
    return total


@_kernel
def _choose(features: np.ndarray, offsets: np.ndarray, weights: np.ndarray, chosen: np.ndarray) -> None:
    for sentence in range(len(chosen)):
        best = -np.inf
        for row in range(offsets[sentence], offsets[sentence + 1]):
            score = _dot(features, row, weights)
            if score > best:
                best, chosen[sentence] = score, row


@_kernel
def _epoch(
    features: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    background: np.ndarray,
    step: float,
    decay: float,
) -> None:
    for sentence in order:
        hope = fear = offsets[sentence]
        hope_score = fear_score = -np.inf
        hope_gain = fear_gain = 0.0
        for row in range(offsets[sentence], offsets[sentence + 1]):
            score = _dot(features, row, weights)
            gain = _bleu(background, counts[row]) * (background[REFERENCE] + counts[row, REFERENCE])
            if score + gain > hope_score:
                hope, hope_score, hope_gain = row, score + gain, gain
            if score - gain > fear_score:
                fear, fear_score, fear_gain = row, score - gain, gain
        if hope_gain > fear_gain:
            loss, norm = hope_gain - fear_gain - _dot(features, hope, weights) + _dot(features, fear, weights), 0.0
            for i in range(len(weights)):
                norm += (features[hope, i] - features[fear, i]) ** 2
            if loss > 0 and norm > 0:
                for i in range(len(weights)):
                    weights[i] += min(step, loss / norm) * (features[hope, i] - features[fear, i])
            for i in range(len(background)):
                background[i] = decay * background[i] + counts[hope, i]
        for i in range(len(weights)):
            total[i] += weights[i]
