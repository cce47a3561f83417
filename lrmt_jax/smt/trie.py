"""A set of word sequences as two sorted arrays. It holds both n-grams and source phrases."""

from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.arrays import Ragged, offsets_of
from lrmt_jax.smt.compiled import kernel, wide

ROOT, ABSENT = 0, -1


class Trie(NamedTuple):
    """Nodes are numbered by depth, then by parent, then by word."""

    words: np.ndarray  # each node's last word
    children: np.ndarray  # each node's first child, and then the number of nodes

    def parents(self) -> np.ndarray:
        """The root is its own."""
        counts = np.diff(self.children)
        counts[ROOT] += 1
        return np.repeat(np.arange(len(self.words), dtype=np.int32), counts)

    def levels(self) -> list[slice]:
        """The nodes of depth 1, of depth 2, and so on."""
        levels, start = [], 1
        while start < len(self.words):
            levels.append(slice(start, int(self.children[start])))
            start = levels[-1].stop
        return levels

    def sequences(self, nodes: np.ndarray) -> Ragged:
        parents, columns = self.parents(), []
        for _ in self.levels():
            columns.append(self.words[nodes])
            nodes = parents[nodes]
        padded = np.array(columns[::-1], np.int32).reshape(len(columns), len(nodes)).T
        return Ragged(padded[padded != ABSENT], offsets_of((padded != ABSENT).sum(axis=1)))


def build_trie(tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> tuple[Trie, np.ndarray]:
    """The trie of some spans of `tokens`, and each span's node."""
    nodes, size = np.zeros(len(starts), np.int32), 1
    words, parents = [np.array([ABSENT], np.int32)], [np.zeros(0, np.int32)]
    for depth in range(lengths.max(initial=0)):
        longer = lengths > depth
        keys, places = np.unique(
            nodes[longer].astype(np.int64) << 32 | tokens[starts[longer] + depth], return_inverse=True
        )
        nodes[longer] = size + places
        words.append((keys & 0xFFFFFFFF).astype(np.int32))
        parents.append((keys >> 32).astype(np.int32))
        size += len(keys)
    children = 1 + offsets_of(np.bincount(np.concatenate(parents), minlength=size))
    return Trie(np.concatenate(words), children.astype(np.int32)), nodes


@kernel
def child(trie: Trie, node: int, word: int) -> int:
    low = wide(trie.children[node])
    size = trie.children[node + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (trie.words[low + half] <= word)
        size -= half
    return low if size and trie.words[low] == word else ABSENT


@kernel
def find_spans(trie: Trie, sentences: Ragged, nodes: np.ndarray) -> None:
    """Sets `nodes[position, length - 1]` for every span that is in the trie."""
    for sentence in range(len(sentences.offsets) - 1):
        end = sentences.offsets[sentence + 1]
        for start in range(sentences.offsets[sentence], end):
            node = wide(ROOT)
            for depth in range(min(nodes.shape[1], end - start)):
                node = child(trie, node, wide(sentences.values[start + depth]))
                if node == ABSENT:
                    break
                nodes[start, depth] = node
