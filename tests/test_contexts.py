import itertools
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lrmt_jax.data.sample.corpus import parts
from lrmt_jax.embeddings import contexts
from lrmt_jax.embeddings.self_learning import NO_PAIRS


def counted(part):
    sentences = [row["en"].lower().rstrip(".").split() for row in parts()[part]]
    words = [word for word, _ in Counter(itertools.chain(*sentences)).most_common()]
    return np.array(words), contexts.count_contexts(sentences, {word: i for i, word in enumerate(words)})


@given(st.lists(st.text("abcx", max_size=9), max_size=4))
def test_counts_equal_brute_force(sentences):
    index, expected = {"a": 0, "b": 1, "c": 2}, np.zeros((3, 3, 3))
    for words in sentences:
        for (i, word), (j, other) in itertools.permutations(enumerate(words), 2):
            if "x" not in word + other and abs(i - j) <= contexts.WINDOW:
                expected[[int(j < i), 2], index[word], index[other]] += 1 / abs(i - j), 1
    np.testing.assert_allclose([kind.toarray() for kind in contexts.count_contexts(sentences, index)], expected, 1e-5)


def test_a_cipher_is_solved_from_other_sentences():
    (words, x), (others, z) = counted("source mono"), counted("target mono")
    plan = contexts.match_contexts([x, z], NO_PAIRS)
    rows, columns = contexts.sure_pairs(plan)[:50].T
    assert np.mean(words[rows] == others[columns]) > 0.8 > 0.5 > np.mean(words[:50] == others[:50])
    source, target = contexts.context_vectors([x, z], plan)
    assert np.mean(others[(source[:50] @ target.T).argmax(axis=1)] == words[:50]) > 0.7
    assert contexts.match_contexts([x, z], np.array([[40, 41], [10**4, 0]]))[40, 41] > plan[40, 41]
