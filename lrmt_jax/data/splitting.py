"""Chooses dev and test pairs by their content. Pairs are rows of two sentence hashes: `keys` is [pairs, 2] uint64."""

import numpy as np

MAX_HELD_OUT = 500  # Pairs in each part.
MAX_SHARE = 0.1  # Of the corpus, for each part; and again for the pairs that go because they share a sentence.
_CANDIDATES = 20_000
_BLOCK = 1 << 16


def pair_hashes(keys: np.ndarray) -> np.ndarray:
    """One hash a pair, the same in both directions: a model that saw cs-en has seen en-cs."""
    return keys[:, 0] + keys[:, 1]


def among(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`np.isin` for sorted `members`, without its several copies of `values`."""
    found = np.zeros(values.shape, bool)
    for start in range(0, len(values) if len(members) else 0, _BLOCK):
        block = values[start : start + _BLOCK]
        found[start : start + _BLOCK] = members.take(np.searchsorted(members, block), mode="clip") == block
    return found


def split(keys: np.ndarray, allowed: np.ndarray, parts: int) -> list[list[int]]:
    """The rows of each of `parts` held-out sets, from those `allowed`. No two of them share a sentence."""
    quota = min(MAX_HELD_OUT, int(MAX_SHARE * len(keys)))
    budget = int(MAX_SHARE * len(keys))
    chosen: list[int] = []
    taken: set[int] = set()
    for cost, _, row in sorted(_candidates(keys, allowed)):
        if len(chosen) == parts * quota or cost > budget:
            break
        if taken.isdisjoint(sentences := keys[row].tolist()):
            chosen.append(row)
            taken.update(sentences)
            budget -= cost
    return [rows.tolist() for rows in np.array_split(np.array(chosen, int), parts)]


def _candidates(keys: np.ndarray, allowed: np.ndarray) -> list[tuple[int, int, int]]:
    """(cost, hash, row) of the pairs with the lowest hashes. The cost bounds how many others would leave training."""
    hashes = pair_hashes(keys)
    allowed = allowed & (keys[:, 0] != keys[:, 1])
    # Hashes are uniform, so a threshold picks about the wanted number without a sort.
    threshold = (2**64 - 1) * _CANDIDATES // max(int(allowed.sum()), _CANDIDATES)
    rows = np.flatnonzero(allowed & (hashes <= np.uint64(threshold)))
    _, first, copies = np.unique(hashes[rows], return_index=True, return_counts=True)
    # Where every pair is repeated, the file was joined to itself, and one copy of each may serve.
    rows = rows[first[copies == 1] if (copies == 1).any() else first]
    sentences, counts = np.unique(keys[among(keys, np.unique(keys[rows]))], return_counts=True)
    uses = dict(zip(sentences.tolist(), counts.tolist(), strict=True))
    return [
        (uses[source] + uses[target] - 2, int(hashes[row]), row)
        for row, (source, target) in zip(rows.tolist(), keys[rows].tolist(), strict=True)
    ]
