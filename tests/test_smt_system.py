from dataclasses import replace

import numpy as np
import pytest

from lrmt_jax.data.sample.corpus import parts
from lrmt_jax.data.tokeniser import learn_tokeniser, tokenise_pairs
from lrmt_jax.errors import UserError
from lrmt_jax.metrics import score
from lrmt_jax.smt.alignment import Aligner
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.smt.moses import nbest_lines, read_nbest
from lrmt_jax.smt.phrase_scoring import Extraction, learn_table
from lrmt_jax.smt.system import System
from lrmt_jax.smt.tuning import Tuning, tune, tune_without_pairs

LANGUAGES = ("fr", "en")
BAD = (0.01,) * 4 + (0.5, 0, 1) + (0.01,) * 7 + (1,)
QUICK, BRIEF = Extraction(Aligner(effort=0.1)), Tuning(iterations=2, nbest=20, epochs=5)


def lines(part, language, count=None):
    return [row[language] for row in parts()[part][:count]]


def pairs(part, tokenisers, count):
    return tokenise_pairs(zip(*(lines(part, language, count) for language in LANGUAGES), strict=True), *tokenisers)


def bleu(system):
    return score(system.translate(lines("test", "fr")), lines("test", "en"), "en")["bleu"]


@pytest.fixture(scope="module")
def tokenisers():
    return [learn_tokeniser(lines("train", language, 600), language) for language in LANGUAGES]


@pytest.fixture(scope="module")
def system(tokenisers):
    train = pairs("train", tokenisers, 600)
    return System(*tokenisers, learn_table(train, QUICK, 1), estimate_language_model(target for _, target in train))


def test_tuning_repairs_bad_weights_repeatably(system, tokenisers):
    bad = replace(system, weights=BAD)
    tuned = tune(bad, pairs("dev", tokenisers, 100), BRIEF, 1)
    assert bleu(tuned) > max(bleu(bad) + 10, 60)
    assert tuned.weights == tune(bad, pairs("dev", tokenisers, 100), BRIEF, 1).weights


def test_a_damaged_system_is_named(system, tmp_path):
    system.save(tmp_path)
    (tmp_path / "table" / "scores.npy").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        System.load(tmp_path)


def test_awkward_lines(system, tmp_path):
    sentence = lines("test", "fr")[0]
    awkward = ["", " \u00a0", "\x01", "<s> ||| </s> <unk> &amp; ▁", sentence, " ".join([sentence] * 600)]
    *blank, marks, short, long = system.translate(awkward)
    assert blank == [""] * 3 and sorted(marks.replace(" ", "").lower()) == sorted(awkward[3].replace(" ", ""))
    assert long.count(".") == 600 and short == system.translate([sentence], beam=system.search.stack)[0]
    lists = list(system.nbest(awkward[:5], 5))
    assert len({translation.text for translation in lists[4]}) == 5
    (tmp_path / "nbest").write_text("\n".join(nbest_lines(lists)))
    flat = [(i, translation) for i, row in enumerate(lists) for translation in row]
    for entry, (i, translation) in zip(read_nbest(tmp_path / "nbest"), flat, strict=True):
        assert (entry.sentence, entry.tokens) == (i, translation.tokens)
        assert np.concatenate(list(entry.features.values())) @ system.weights == pytest.approx(entry.score, abs=1e-2)


def test_tuning_without_pairs_repairs_bad_weights(system, tokenisers):
    train = [pair[::-1] for pair in pairs("train", tokenisers, 600)]
    backward = System(*tokenisers[::-1], learn_table(train, QUICK, 1), estimate_language_model(f for _, f in train))
    texts = [
        [tokeniser.tokenise(line) for line in lines(part, tokeniser.language, 100)]
        for tokeniser, part in zip(tokenisers, ("source mono", "target mono"), strict=True)
    ]
    bad = replace(system, weights=BAD)
    assert bleu(tune_without_pairs(bad, backward, *texts, BRIEF, 1)[0]) > bleu(bad) + 10
