import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import LANGUAGES, NETWORKS, toy

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import BOS, EOS, PAD, UNK
from lrmt_jax.decoding.batching import pad, plan
from lrmt_jax.decoding.candidates import top_k
from lrmt_jax.decoding.scoring import token_log_probabilities
from lrmt_jax.decoding.search import Rules, beam_search, for_search

SOURCES = [[4, 5, 6], [7], [8, 9, 10, 4, 4]]


def search(members, sources, limits, *, beam, length=8, blank=(), penalty=1.0):
    models, weights = tuple(model for model, _ in members), [for_search(*member) for member in members]
    ids = np.arange(models[0].config.target_size)
    rules = Rules(np.isin(ids, [PAD, UNK, BOS]), np.isin(ids, [BOS, *blank]), penalty)
    source = pad(sources, len(sources), max(map(len, sources)) + 1)
    found = beam_search(
        models, weights, [LANGUAGES] * len(models), source, np.array(limits), rules, beam=beam, length=length
    )
    return jax.device_get(found)


def forced(member, sources, targets):
    batch = Batch(pad(sources, len(sources), 8), pad(targets, len(targets), 8), LANGUAGES)
    return np.array(token_log_probabilities(*member, batch))


def words(tokens):
    return tokens.tolist()[: tokens.tolist().index(EOS)]


@pytest.mark.parametrize("name", NETWORKS)
def test_forced_scoring_reproduces_each_beam_score(name):
    member = toy(name)
    found = search([member], SOURCES, [8, 5, 7], beam=3)
    targets = [words(tokens) for row in found.tokens for tokens in row]
    scores = forced(member, [s for s in SOURCES for _ in range(3)], targets).sum(axis=1)
    np.testing.assert_allclose(found.log_probabilities.ravel(), scores, atol=1e-4)
    np.testing.assert_allclose(found.scores.ravel(), scores / [len(t) + 1 for t in targets], atol=1e-4)
    assert all(len({tuple(t) for t in row}) == 3 for row in found.tokens)


@pytest.mark.parametrize("name", ["lstm", "transformer"])
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_brute_force(name, penalty):
    member = toy(name, target_size=7)
    everything = [list(t) for n in (1, 2, 3) for t in itertools.product([4, 5, 6], repeat=n)]
    scores = forced(member, SOURCES[:1] * 39, everything).sum(axis=1) / [(len(t) + 1) ** penalty for t in everything]
    found = search([member], SOURCES[:1], [4], beam=42, length=4, penalty=penalty)
    assert [words(tokens) for tokens in found.tokens[0, :39]] == [everything[i] for i in np.argsort(-scores)]
    assert (found.scores[0, 39:] == -np.inf).all()


def test_a_beam_of_one_is_greedy():
    member, best = toy("transformer"), []
    while len(best) < 7:
        options = [*range(4, 11), EOS] if best else [*range(4, 11), 4]
        targets = [best if token == EOS else [*best, token] for token in options]
        token = options[forced(member, SOURCES[:1] * 8, targets)[:, len(best)].argmax()]
        if token == EOS:
            break
        best.append(token)
    assert words(search([member], SOURCES[:1], [8], beam=1).tokens[0, 0]) == best


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_batched_equals_single(name):
    member = toy(name)
    together, alone = search([member], SOURCES, [8, 5, 7], beam=3), search([member], SOURCES[1:2], [5], beam=3)
    np.testing.assert_array_equal(together.tokens[1], alone.tokens[0])
    np.testing.assert_allclose(together.scores[1], alone.scores[0], atol=1e-5)


@pytest.mark.parametrize("names", [["lstm"], ["gated"], ["xlm", "paper_lstm"]])
def test_the_cpu_kernels_find_what_float32_does(names):
    fast, plain = (
        search([toy(name, precision=p) for name in names], SOURCES, [8, 2, 7], beam=9) for p in ("int16", "float32")
    )
    found = plain.scores > -np.inf
    assert not found.all()
    np.testing.assert_array_equal(fast.tokens[found], plain.tokens[found])
    np.testing.assert_allclose(fast.scores, plain.scores, atol=1e-3)


def test_an_ensemble_averages_its_members():
    members = [toy("lstm"), toy("transformer")]
    found = search(members, SOURCES, [8, 5, 7], beam=3)
    targets = [words(row[0]) for row in found.tokens]
    mean = np.mean([forced(member, SOURCES, targets).sum(axis=1) for member in members], axis=0)
    np.testing.assert_allclose(found.log_probabilities[:, 0], mean, atol=1e-4)


def test_a_model_that_favours_silence_still_says_something():
    model, params = toy("transformer")
    params["output/bias"][[EOS, UNK, 4]] += [50, 60, 40]
    found = search([(model, params)], SOURCES, [8, 5, 7], beam=3, blank=[4])
    for tokens in found.tokens.reshape(-1, 8):
        assert set(words(tokens)) - {4} and UNK not in tokens


@pytest.mark.parametrize(("size", "k"), [(100, 3), (1000, 1), (1001, 5)])
def test_top_k_in_two_stages(size, k):
    x = np.random.default_rng(0).normal(size=(20, size)).astype(np.float32)
    x[0, -k:] = 10 + np.arange(k)  # all in one block
    np.testing.assert_array_equal(jax.jit(top_k, static_argnums=1)(x, k)[1], np.argsort(-x)[:, :k])


@given(st.lists(st.integers(1, 300), max_size=200), st.sampled_from([16, 512]))
def test_every_sentence_gets_one_place_that_fits(lengths, tokens):
    batches = plan(lengths, tokens)
    assert sorted(i for numbers, _, _ in batches for i in numbers) == list(range(len(lengths)))
    for numbers, rows, length in batches:
        assert len(numbers) <= rows and max(lengths[i] for i in numbers) <= length
        assert rows == 1 or rows * length <= tokens
