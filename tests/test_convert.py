import dataclasses
import json

import ctranslate2
import numpy as np
import pytest
import yaml
from foreign import joint_pieces
from sentencepiece import SentencePieceProcessor
from test_cli import lrmt  # noqa: F401
from test_runs import SAVED
from toys import NETWORKS, toy

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.convert.huggingface import from_huggingface, to_huggingface
from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
from lrmt_jax.data.codes import Codes
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import SPECIALS, UNK, learn_vocabulary, load_vocabulary
from lrmt_jax.storage.saved_model import load_model


def toy_model(trained, name, **changes):
    real = load_model(trained)
    sizes = dict.fromkeys(["source_size", "target_size"], len(real.target_vocabulary))
    params = toy(name, **changes, **sizes)[1]
    params["output/bias"][:260] -= 9  # Like a trained model, it must not favour bytes or special ids.
    description = dataclasses.replace(real.description, network=NETWORKS[name] | changes | sizes)
    return dataclasses.replace(real, description=description, source_vocabulary=real.target_vocabulary, params=params)


@pytest.mark.parametrize(
    ("name", "changes"), [("transformer", {"languages": 2}), ("marian", {"tie": "none"}), ("xlm", {})]
)
def test_ctranslate2_gives_our_scores_and_greedy_output(trained, corpus, tmp_path, name, changes):
    model = toy_model(trained, name, **changes)
    vocabulary = model.target_vocabulary
    to_ctranslate2(model, tmp_path)
    assert load_vocabulary(tmp_path / "source") == vocabulary

    ours, theirs = Translator([model], "float32"), ctranslate2.Translator(str(tmp_path))
    lines = list(read_lines(corpus / "test.en"))[:4]
    pieces = [[vocabulary.pieces[i] for i in ids] for ids in vocabulary.encode(lines)]
    np.testing.assert_allclose(
        [sum(result.log_probs) for result in theirs.score_batch(pieces, pieces[::-1])],
        [score.log_probability for score in ours.score(zip(lines, lines[::-1], strict=True))],
        rtol=1e-5,
    )
    for line, result in zip(
        ours.translate(lines, 1), theirs.translate_batch(pieces, beam_size=1, max_decoding_length=9), strict=True
    ):
        assert line.startswith(vocabulary.decode([[vocabulary.pieces.index(p) for p in result.hypotheses[0]]])[0])


def test_an_lstm_is_refused(trained, tmp_path):
    with pytest.raises(UserError, match="no LSTM"):
        to_ctranslate2(load_model(trained), tmp_path)


def assert_same(model, other):
    assert (model.source_vocabulary, model.target_vocabulary) == (other.source_vocabulary, other.target_vocabulary)
    assert model.description == other.description and model.params.keys() == other.params.keys()
    for path, x in model.params.items():
        np.testing.assert_array_equal(x, other.params[path], strict=True)


@pytest.mark.parametrize("name", ["format-1", "format-1-two-way"])
def test_safetensors_give_back_the_model(lrmt, tmp_path, name):  # noqa: F811
    assert lrmt("convert", SAVED / name, "--to", "safetensors", "--output", "plain")[0] == 0
    assert lrmt("convert", "plain", "--from", "safetensors", "--output", "run")[0] == 0
    assert_same(load_model(tmp_path / "run"), load_model(SAVED / name))
    assert "with --config.init_from" in lrmt("train", "--config", "sd:tiny", "--workdir", "run")[2]
    assert "is not empty" in lrmt("convert", "plain", "--from", "safetensors", "--output", "run")[2]


def test_huggingface_gives_back_the_scores(trained, corpus, tmp_path):
    model = toy_model(trained, "marian", positions="sinusoidal", languages=2)
    to_huggingface(model, tmp_path)
    pairs = [(line, line) for line in read_lines(corpus / "test.en")]
    ours, theirs = (list(Translator([own], "float32").score(pairs)) for own in (model, from_huggingface(tmp_path)))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    with pytest.raises(UserError, match=r"model\.pre_norm=False"):
        to_huggingface(toy_model(trained, "transformer"), tmp_path / "other")


def test_averaging(lrmt, tiny, trained, tmp_path):  # noqa: F811
    settings = {"optimizer__average": 0, "optimizer__schedule": "constant", "train__checkpoint_every": 2}
    for steps in (4, 6):
        lrmt_jax.run(tiny(train__steps=steps, train__checkpoints=2, **settings), f"run-{steps}", "train")
    assert "unrelated" not in lrmt("convert", "run-4", "run-6", "--average", "--output", "runs")[2]
    assert lrmt("convert", "run-6", "--average", "--output", "checkpoints")[0] == 0
    first, second, mean = (load_model(tmp_path / name) for name in ("run-4", "run-6", "runs"))
    assert_same(mean, load_model(tmp_path / "checkpoints"))
    for path, x in mean.params.items():
        np.testing.assert_allclose(x, (first.params[path] + second.params[path]) / 2, atol=1e-7)
    assert "train.checkpoints" in lrmt("convert", trained, "--average", "--output", "none")[2]
    assert "differ" in lrmt("convert", trained, SAVED / "format-1-two-way", "--average", "--output", "none")[2]


def test_a_model_that_marian_trained_gives_marians_scores(lrmt, tmp_path):  # noqa: F811
    for folder in (SAVED.parent / "marian").glob("*-norm"):
        assert lrmt("convert", folder, "--from", "marian", "--output", folder.name)[0] == 0
        pairs, scores = zip(*json.loads((folder / "scores.json").read_bytes()), strict=True)
        ours = Translator.load(folder.name, precision="float32").score(pairs)
        np.testing.assert_allclose([score.log_probability for score in ours], scores, atol=1e-4)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.fixture
def opus(corpus, tmp_path):
    """Marian's layers, with a vocabulary in OPUS-MT's form."""
    pieces, origin = joint_pieces(corpus, tmp_path), SAVED.parent / "marian" / "post-norm" / "model.npz"
    (tmp_path / "opus.vocab.yml").write_text(
        yaml.dump({piece: i for i, piece in enumerate(pieces)}) + f"\x7f: {len(pieces)}\nno: {len(pieces) + 1}\n"
    )
    pieces += ["\x7f", "no"]
    weights, random = dict(np.load(origin)), np.random.default_rng(0)
    weights["Wemb"] = random.normal(size=(len(pieces), weights["Wemb"].shape[1]))
    np.savez(tmp_path / "opus.npz", **weights | {"decoder_ff_logit_out_b": np.zeros((1, len(pieces)))})
    return tmp_path


def test_an_imported_model_is_the_parent_of_a_shared_one(lrmt, tiny, corpus, opus):  # noqa: F811
    assert lrmt("convert", opus, "--from", "marian", "--output", "parent")[0] == 0
    parent, line = load_model(opus / "parent"), next(read_lines(corpus / "test.vi"))
    pieces = [parent.source_vocabulary.pieces[i] for i in parent.source_vocabulary.encode([f">>eng<< {line}"])[0]]
    assert pieces == ["▁>>eng<<", *SentencePieceProcessor(str(opus / "source.spm")).EncodeAsPieces(line)]
    config = tiny("sd", init_from="parent", train__steps=2, train__batch_tokens=128)
    assert lrmt_jax.run(config, "child")["test"]
    child = load_model(opus / "child")
    assert child.target_vocabulary.pieces[: len(parent.target_vocabulary)] == parent.target_vocabulary.pieces
    assert len(load_vocabulary(opus / "child/encode/helper-0-source")) > len(parent.source_vocabulary)
    path = "decoder/layer_0/expand/kernel"
    np.testing.assert_allclose(child.params[path], parent.params[path], atol=0.01)


@pytest.mark.parametrize("origin", ["marian", "huggingface", "safetensors", "xlm"])
def test_a_file_of_another_kind_is_refused_and_leaves_nothing(lrmt, tmp_path, origin):  # noqa: F811
    np.savez(tmp_path / "model.npz", payload=np.array([print], object))
    for path in ("model.npz", ".", "missing"):
        status, _, err = lrmt("convert", path, "--from", origin, "--output", "run")
        assert status == 1 and err.count("\n") == 1 and not (tmp_path / "run").exists()


def test_bpe_codes_merge_by_rank_and_can_be_extended():
    merges = [("l", "o"), ("e", "r</w>"), ("lo", "w"), ("lo", "w</w>")]
    codes = Codes([*SPECIALS, "low", "low@@", "er", "w@@", "'"], merges, ["case", "escapes"])
    assert codes.encode(["Low lower wer &apos; x"]) == [[4, 5, 6, 7, 6, 8, UNK]]
    assert codes.decode([[4, 5, 6]]) == ["low lower"]
    child = learn_vocabulary([lambda: ["lox žer"]], kind="bpe", size=100, parent=codes)
    assert child.pieces[: len(codes)] == codes.pieces and child.decode(child.encode(["lox žer"])) == ["lox žer"]
