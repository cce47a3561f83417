import dataclasses

import ctranslate2
import numpy as np
import pytest
from toys import NETWORKS, toy

from lrmt_jax import Translator, UserError
from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import load_vocabulary
from lrmt_jax.storage.saved_model import load_model


@pytest.mark.parametrize(
    ("name", "changes"), [("transformer", {"languages": 2}), ("marian", {"tie": "none"}), ("xlm", {})]
)
def test_ctranslate2_gives_our_scores_and_greedy_output(trained, corpus, tmp_path, name, changes):
    real = load_model(trained)
    vocabulary, sizes = (
        real.target_vocabulary,
        dict.fromkeys(["source_size", "target_size"], len(real.target_vocabulary)),
    )
    params = toy(name, **changes, **sizes)[1]
    params["output/bias"][:260] -= 9  # Like a trained model, it must not favour bytes or special ids.
    description = dataclasses.replace(real.description, network=NETWORKS[name] | changes | sizes)
    model = dataclasses.replace(real, description=description, source_vocabulary=vocabulary, params=params)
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
