import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.data.splitting import among, split

HASHES = np.random.default_rng(0).integers(2**64, size=200_000, dtype=np.uint64)


def held_out(keys):
    return [keys[rows].tolist() for rows in split(keys, np.ones(len(keys), bool), 2)]


def test_among_equals_isin():
    keys = HASHES.reshape(-1, 2)
    for members in (np.sort(HASHES[::999]), HASHES[:0]):
        np.testing.assert_array_equal(among(keys, members), np.isin(keys, members))


def test_a_large_corpus_gives_500_pairs_each_in_any_order():
    keys = HASHES.reshape(-1, 2)
    parts = held_out(keys)
    assert [len(part) for part in parts] == [500, 500]
    assert held_out(keys[::-1]) == parts


def test_a_file_joined_to_itself_can_be_split():
    assert all(held_out(np.tile(HASHES[:200].reshape(-1, 2), (2, 1))))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 300), st.integers(1, 600), st.integers(0, 99))
def test_splits_are_disjoint_and_spare_the_training_text(pairs, sentences, seed):
    keys = np.random.default_rng(seed).choice(HASHES[:sentences], (pairs, 2))
    first, second = held_out(keys)
    used = [sentence for pair in first + second for sentence in pair]
    assert len(used) == len(set(used))
    assert max(len(first), len(second)) <= pairs / 10
    assert np.isin(keys, np.array(used, np.uint64)).any(axis=1).sum() <= len(first + second) + pairs / 10
