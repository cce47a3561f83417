"""Noise, and the objectives that need no parallel text."""

import itertools
from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import LANGUAGES, rows, toy

from lrmt_jax import UserError, load_config
from lrmt_jax.data.batches import Batch, make_streams, mix
from lrmt_jax.data.corpus import Corpus, Side
from lrmt_jax.data.noise import MASK, Masking, Noise
from lrmt_jax.data.rows import windows
from lrmt_jax.data.vocabulary import BOS, EOS, PAD, UNK
from lrmt_jax.metrics.collapse import copy_rate, repeat_rate
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.layers import NO_DROPOUT, bind
from lrmt_jax.models.transformer import from_encoder, is_decoder
from lrmt_jax.pipelines.monolingual import parse_schedule
from lrmt_jax.training.objectives import BackTranslation, MaskedLanguageModel, Translation, longest_generated

LENGTHS = st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=3), min_size=1, max_size=4)


def numbered(lengths):
    ids = itertools.count(10)
    return rows(*([list(itertools.islice(ids, n)) for n in row] for row in lengths), length=32)


def sentences(batch):
    return [part[:-1].tolist() for row in batch for part in np.split(row, np.flatnonzero(row == EOS) + 1)[:-1]]


@given(LENGTHS, st.integers(0, 99))
def test_shuffling_moves_no_token_over_two_places_or_out_of_its_sentence(lengths, seed):
    clean = numbered(lengths)
    noisy, target = Noise(drop=0, blank=0)(clean, np.random.default_rng(seed))
    assert [sorted(words) for words in sentences(noisy)] == sentences(target) == sentences(numbered(lengths))
    assert np.abs(noisy - clean).max() <= 2


@given(LENGTHS, st.integers(0, 99))
def test_dropping_leaves_every_sentence_a_token_and_no_gap(lengths, seed):
    noisy, clean = Noise(shuffle=0, drop=0.95, blank=0)(numbered(lengths), np.random.default_rng(seed))
    for kept, words in zip(sentences(noisy), sentences(clean), strict=True):
        assert kept and kept == [word for word in words if word in kept]


def test_rates_of_noise_and_masking():
    clean, random = numbered([[30]] * 1000), np.random.default_rng(0)
    noisy = np.concatenate(sentences(Noise()(clean, random)[0]))
    assert (len(noisy) / 30_000, np.mean(noisy == MASK)) == pytest.approx((0.9, 0.1), abs=0.01)
    source, labels = Masking(50_000)(clean, random)
    picked = labels != PAD
    assert not picked[:, [0, -1]].any() and (labels == clean)[picked].all() and (source == clean)[~picked].all()
    shares = picked.sum() / 30_000, np.mean(source[picked] == MASK), np.mean((source == clean)[picked])
    assert shares == pytest.approx((0.15, 0.8, 0.1), abs=0.015)


def test_the_papers_iteration_and_its_weights():
    weights = parse_schedule(load_config("unmt:paper").monolingual.lambda_ae)
    text, cut = windows(Side(np.arange(10, 50), np.array([0, 40])), 4)

    def streams(objective, **fields):
        made = (
            make_streams("train", Corpus(text, text), [cut], (i, i), tokens=4, objective=objective, **fields)
            for i in (0, 1)
        )
        return list(itertools.chain(*made))

    assert streams("denoising", weights=weights)[0].weight(50_000) == pytest.approx(0.55)
    both = streams("denoising", weights=parse_schedule("0:1,2:0")) + streams("back_translation")
    turns = [(stream.objective[0], weight) for stream, _, weight in itertools.islice(mix(both, 1), 12)]
    assert turns == [*[("d", 1)] * 2, *[("b", 1)] * 2, *[("d", 0.5)] * 2, *[("b", 1)] * 6]
    assert [weight for *_, weight in itertools.islice(mix(both, 1, 5), 7)] == [weight for _, weight in turns[5:]]


@pytest.mark.parametrize("text", ["one", "0:1,5", "5:1,0:1", "0:-1", "0:nan", "0:1:2"])
def test_a_bad_schedule_is_refused(text):
    with pytest.raises(UserError, match="lambda_ae must be like"):
        parse_schedule(text)


def test_the_decoder_starts_as_a_copy_of_the_language_model():
    params = toy("xlm", encoder_layers=2, tie="target")[1]
    copied = from_encoder(params)
    kinds = Counter()
    for path, x in copied.items():
        fresh = "/attention/" in path or "source_norm" in path or not is_decoder(path)
        twin = path.replace("decoder", "encoder").replace("target_", "source_")
        np.testing.assert_array_equal(x, params[path if fresh else twin])
        kinds[fresh] += 1
    assert kinds[False] > 30 and not np.shares_memory(
        copied["target_embedding/table"], copied["source_embedding/table"]
    )


def test_the_masked_loss_is_that_of_the_picked_places():
    model, params = toy("xlm")
    source, labels = Masking(11)(np.random.default_rng(0).integers(4, 11, (3, 40)), np.random.default_rng(1))
    encoder = {path: x for path, x in params.items() if not is_decoder(path)}
    loss, sums = jax.jit(MaskedLanguageModel(model))(encoder, Batch(source, labels, LANGUAGES), NO_DROPOUT)
    states = jax.jit(lambda params: bind(model, params).read(source, 0, NO_DROPOUT))(params)
    scores = np.array(jax.nn.log_softmax(states @ params["embedding/table"].T + params["output/bias"]))
    assert sums["tokens"] == np.count_nonzero(labels)
    assert loss == pytest.approx(-np.take_along_axis(scores, labels[..., None], 2)[labels != PAD].sum(), rel=1e-4)


def test_back_translation_is_greedy_in_the_opposite_direction_and_passes_no_gradient():
    model, params = toy("xlm")
    objective, real = BackTranslation(Translation(model), (PAD, UNK, BOS), ()), [[4, 5, 6, 7], [8], [9, 10]]
    batch = Batch(*[rows(*([words] for words in real), [], length=5)] * 2, LANGUAGES)
    generated = np.array(jax.jit(objective.generate)(params, batch, NO_DROPOUT))
    states = jax.jit(lambda params: bind(model, params)(batch.target[:3], generated[:3], LANGUAGES[::-1]))(params)
    scores = np.array(states @ params["embedding/table"].T + params["output/bias"])
    scores[..., [PAD, UNK, BOS]] = scores[:, 0, EOS] = -np.inf
    for words, row, best in zip(real, sentences(generated[:3]), scores.argmax(axis=2), strict=True):
        limit = longest_generated(len(words) + 1)
        assert row == best[: len(row)].tolist() and (best[len(row)] == EOS or len(row) + 1 == limit)

    def gradient(loss, batch):
        return jax.jit(jax.grad(lambda params: loss(params, batch, NO_DROPOUT)[0]))(params)

    online, offline = (
        gradient(objective, jax.device_put(batch)),
        gradient(objective.translation, batch._replace(source=generated)),
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), online, offline)


def test_half_of_the_tokens_follow_the_models_probabilities():
    model, params = toy("xlm")
    objective = BackTranslation(Translation(model), (PAD, UNK, BOS), (), temperature=2.0)
    batch = Batch(*[rows(*[[[4, 5]]] * 4000, length=3)] * 2, LANGUAGES)
    first = jax.jit(objective.generate)(params, batch, Dropout(np.arange(4000, dtype=np.uint32)))[:, 0]
    state = jax.jit(lambda params: bind(model, params)(batch.target[:1], batch.target[:1], LANGUAGES[::-1]))(params)
    expected = jax.nn.softmax((state[0, 0] @ params["embedding/table"].T + params["output/bias"])[4:] / 2)
    mixed = np.pad(expected + (expected == expected.max()), (4, 0)) / 2
    np.testing.assert_allclose(np.bincount(first, minlength=11) / 4000, mixed, atol=0.025)


def test_signs_of_collapse():
    inputs = ["Ein Hund in Berlin.", "Zwei Hunde.", "12, 13.", "Eine Frau."]
    assert copy_rate(inputs, ["A dog in Berlin.", "zwei hunde run", "12, 13.", ""]) == 0.25
    assert repeat_rate([*inputs, inputs[0]], ["A", "B", "A", "C", "A"]) == 0.25
