import numpy as np
import pytest
from scipy.special import softmax

from lrmt_jax.smt.collection import Collection, bigram_scores, collect_phrases
from lrmt_jax.smt.induction import Induction, embed, induce_table


def collected(sentences, **settings):
    words, phrases = collect_phrases(sentences, Collection(**settings))
    return ["".join(phrase) for phrase in phrases.spell(words)]


def test_bigram_score():
    units = np.array([0, 1] * 20 + [2] * 9960)
    assert bigram_scores(units, np.arange(len(units) - 1), 5)[0] == pytest.approx(375)


def test_passes_join_from_the_left_within_a_sentence():
    text = ["abcdefg"] * 20 + ["x", "y"] * 30
    assert collected(text, threshold=1, passes=1) == [*"xyabcdefg", "ab", "cd", "ef"]
    assert set(collected(text, threshold=1)[9:]) == {"ab", "cd", "ef", "abcd", "efg"}
    assert "abcdefg" in collected(text, threshold=1, longest=7)
    assert collected(text, size=2) == ["x", "y"]


def side(letters, rng):
    sentences = ["".join(rng.choice(list(letters + "?"), 5)) for _ in range(40)]
    inventory = collect_phrases(sentences, Collection(threshold=0, min_count=1, longest=3))
    return embed(inventory, letters, rng.normal(size=(len(letters), 4)))


@pytest.mark.parametrize("targets", [3, 1000])
def test_blocks_equal_the_dense_definition(targets):
    rng = np.random.default_rng(1)
    source, target = side("abcde", rng), side("uvwxyz", rng)
    assert "?" not in source.words and source.phrases.lengths.max() == 3
    table = induce_table(source, target, Induction(targets, sharpness=5, block=4))
    phrases = [[row.tolist() for row in np.split(s.phrases.values, s.phrases.offsets[1:-1])] for s in (source, target)]
    sums = [np.array([s.word_vectors[p].sum(0) for p in ps]) for s, ps in zip((source, target), phrases, strict=True)]
    x, z = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True) for matrix in sums)
    backward, forward = (softmax(5 * x @ z.T, axis) for axis in (0, 1))
    f_given_e, e_given_f = (softmax(5 * source.word_vectors @ target.word_vectors.T, axis) for axis in (0, 1))
    nodes = np.flatnonzero(np.diff(table.rows))
    assert len(nodes) == len(x)
    for node, f in zip(nodes, table.sources.sequences(nodes).spell(range(5)), strict=True):
        i, rows = phrases[0].index(f), slice(*table.rows[node : node + 2])
        assert np.exp(table.scores[rows, 2]) == pytest.approx(np.sort(forward[i])[::-1][:targets], 1e-4)
        for j, scores in zip(table.targets[rows], table.scores[rows], strict=True):
            box = np.ix_(f, phrases[1][j])
            expected = backward[i, j], f_given_e[box].mean(1).prod(), forward[i, j], e_given_f[box].mean(0).prod()
            assert np.exp(scores) == pytest.approx(expected, 1e-4)
