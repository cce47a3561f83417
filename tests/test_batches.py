import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.data.batches import make_streams, mix, shuffled
from lrmt_jax.data.corpus import open_corpus, write_corpus
from lrmt_jax.data.rows import choose_shapes, open_rows, write_rows
from lrmt_jax.data.vocabulary import EOS, PAD

NUMBERS = SimpleNamespace(encode=lambda lines: [[int(word) for word in line.split()] for line in lines])


def numbered(lengths):
    """Every token of a pair is the pair's number."""
    return [tuple(" ".join([str(4 + i)] * n) for n in pair) for i, pair in enumerate(lengths)]


def streams_of(stem, lengths, **settings):
    write_corpus(stem, numbered(lengths), NUMBERS, NUMBERS, 100)
    corpus = open_corpus(stem)
    write_rows(stem, corpus, choose_shapes([corpus]))
    return make_streams(stem.name, corpus, open_rows(stem, choose_shapes([corpus])), (0, 1), **settings)


def sentences(tokens):
    text = " ".join(str(token) for token in tokens.ravel() if token != PAD)
    return [sentence.strip() for sentence in f"{text} ".split(f" {EOS} ")[:-1]]


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.integers(1, 5) | st.integers(1, 100)] * 2), min_size=1, max_size=60))
def test_an_epoch_holds_each_pair_once_and_aligned(tmp_path_factory, lengths):
    seen = []
    for stream in streams_of(tmp_path_factory.mktemp("rows") / "a", lengths, tokens=1):
        for number in range(stream.rows.size):
            batch = stream.batch(number, seed=1)
            seen += zip(sentences(batch.source), sentences(batch.target), strict=True)
    assert sorted(seen) == sorted(numbered(lengths))


def test_long_pairs_are_dropped_whole(tmp_path):
    assert write_corpus(tmp_path / "a", numbered([(1, 4), (3, 3), (4, 1)]), NUMBERS, NUMBERS, 3) == (1, 2)
    assert open_corpus(tmp_path / "a").source.tokens.tolist() == [5, 5, 5, EOS]


def test_rows_leave_little_padding_in_few_shapes(tmp_path):
    random = np.random.default_rng(0)
    lengths = (random.lognormal(2.6, 0.4, (25_000, 1)) + random.integers(0, 4, (25_000, 2))).astype(int).clip(1, 100)
    streams = streams_of(tmp_path / "a", lengths, tokens=1024, accumulate=2)
    targets = [batch.target for _, batch, _ in itertools.islice(mix(streams, 1), 200)]
    assert len({target.shape for target in targets}) <= 2
    assert np.mean([(target != PAD).mean() for target in targets]) > 0.85


@given(st.integers(1, 200), st.integers(0, 10))
def test_every_epoch_is_a_permutation(count, seed):
    for epoch in shuffled(np.arange(3 * count), count, [seed]).reshape(3, count):
        assert sorted(epoch) == list(range(count))


def test_mixing_follows_the_shares_and_restarts_anywhere(tmp_path):
    shares = {"a": 1, "b": 3, "c": 6}
    streams = [
        s for n, share in shares.items() for s in streams_of(tmp_path / n, [(3, 4)] * 50, tokens=32, share=share)
    ]

    def take(seed, start):
        batches = itertools.islice(mix(streams, seed, start), 100 - start)
        return [(stream.task, batch.source.tolist()) for stream, batch, _ in batches]

    assert Counter(task for task, _ in take(1, 0)) == pytest.approx({"a": 10, "b": 30, "c": 60}, abs=1)
    assert take(1, 0)[37:] == take(1, 37) != take(2, 37)
