import numpy as np
import pytest
from sacrebleu.metrics import BLEU

from lrmt_jax import mira


def corrupted(reference, rng):
    kept = [word if rng.random() < 0.8 else "?" for word in reference if rng.random() < 0.9]
    return kept + reference[: rng.integers(3)]


@pytest.fixture
def task():
    rng = np.random.default_rng(1)
    references = [rng.choice(list("abcde"), 12).tolist() for _ in range(40)]
    return references, [[corrupted(reference, rng) for _ in range(10)] for reference in references], rng


def test_bleu_is_sacrebleus(task):
    references, lists, _ = task
    totals = mira.Pool(references).add([(tokens, np.zeros(1)) for tokens in row] for row in lists)
    theirs = BLEU(tokenize="none").corpus_score([" ".join(row[0]) for row in lists], [list(map(" ".join, references))])
    assert totals.tolist() == [*theirs.counts, *theirs.totals, theirs.ref_len]
    assert 100 * mira.bleu(totals) == pytest.approx(theirs.score)
    assert mira.bleu(mira.statistics([[]], ["a"])[0]) == 0


def test_a_planted_feature_wins(task):
    references, lists, rng = task
    pool = mira.Pool(references)
    candidates = [
        [(tokens, np.array([tokens == reference, *rng.normal(size=3)])) for tokens in [*row, reference]]
        for reference, row in zip(references, lists, strict=True)
    ]
    pool.add(candidates)
    sizes = pool.arrays()[2]
    pool.add(candidates)
    assert (pool.arrays()[2] == sizes).all()
    weights = mira.optimise(pool, np.array([0, 0.1, 0.1, 0.1]), seed=1)
    assert [max(row, key=lambda candidate: candidate[1] @ weights)[0] for row in candidates] == references
    assert (weights == mira.optimise(pool, np.array([0, 0.1, 0.1, 0.1]), seed=1)).all()


def test_an_unclipped_update_leaves_no_loss():
    pool, good, bad = mira.Pool([list("abcd")]), np.array([1.0, 2]), np.array([3.0, 1])
    pool.add([[(list("abcd"), good), (list("abxy"), bad)]])
    gains = [5 * mira.bleu(1 + row) for row in pool.arrays()[1]]
    weights = mira.optimise(pool, np.zeros(2), seed=1, epochs=1, step=100)
    assert weights @ (good - bad) == pytest.approx(gains[0] - gains[1])
