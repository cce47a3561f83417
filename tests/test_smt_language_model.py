import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from lrmt_jax.errors import UserError
from lrmt_jax.smt.arpa import read_arpa, write_arpa
from lrmt_jax.smt.kneser_ney import discounts, estimate_language_model
from lrmt_jax.smt.language_model import BOS, START, LanguageModel, advance

PRUNED = """\\data\\
ngram 1=4
ngram 2=1
ngram 3=1

\\1-grams:
-99 <s> -0.5
-1 </s>
-2 a -0.25
-3 b -0.125

\\2-grams:
-0.75 <s> a

\\3-grams:
-0.0625 a b a
\\end\\
"""


def text(lines, seed, words=40):
    rng = random.Random(seed)
    weights = [1 / (rank + 1) for rank in range(words)]
    return [[f"w{i}" for i in rng.choices(range(words), weights, k=rng.randrange(9))] for _ in range(lines)]


def by_the_book(sentences, order):
    """p(word | history), straight from the definition."""
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    raw = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    before = Counter(gram[1:] for gram in raw)
    counts = {gram: n if len(gram) == order or gram[0] == "<s>" else before[gram] for gram, n in raw.items()}
    del counts[("<s>",)]
    taken = {n: discounts(np.array([c for gram, c in counts.items() if len(gram) == n])) for n in range(1, order + 1)}

    def probability(history, word):
        shorter = probability(history[1:], word) if history else 1 / (1 + sum(len(gram) == 1 for gram in counts))
        seen = {gram[-1]: n for gram, n in counts.items() if gram[:-1] == history}
        cut = {w: taken[len(history) + 1][min(n, 3)] for w, n in seen.items()}
        if not seen:
            return shorter
        return (seen.get(word, 0) - cut.get(word, 0) + sum(cut.values()) * shorter) / sum(seen.values())

    return probability


@pytest.mark.parametrize("order", [1, 2, 4])
def test_scores_follow_the_definition(order):
    sentences = text(300, 1)
    model, probability = estimate_language_model(sentences, order), by_the_book(sentences, order)
    for sentence in sentences[:5] + text(10, 2, words=50):
        s = ("<s>", *sentence, "</s>")
        expected = sum(math.log(probability(s[max(i - order + 1, 0) : i], s[i])) for i in range(1, len(s)))
        assert model.score([sentence])[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("lines", [2, 300])
def test_probabilities_sum_to_one(lines):
    model, state = estimate_language_model(text(lines, 1)), START
    for word in model.ids(list(itertools.chain(*text(2, 1), *text(4, 3, words=60)))).tolist():
        total = sum(math.exp(advance(model.ngrams, state, w)[1]) for w in range(len(model.words)) if w != BOS)
        assert total == pytest.approx(1, abs=1e-5)
        state = advance(model.ngrams, state, word)[0]


def test_discounts():
    assert discounts(np.repeat([1, 2, 3, 4], [10, 5, 3, 2])) == pytest.approx([0, 0.5, 1.1, 5 / 3])
    assert discounts(np.array([1, 1, 7])) == pytest.approx([0, 0.5, 1, 1.5])


def test_kenlm_gives_our_scores(tmp_path):
    kenlm = pytest.importorskip("kenlm")
    model, sentences = estimate_language_model(text(300, 1)), text(20, 1) + text(100, 2, words=50)
    write_arpa(tmp_path / "lm.arpa", model)
    theirs = kenlm.Model(str(tmp_path / "lm.arpa"))
    assert model.score(sentences) == pytest.approx([theirs.score(" ".join(s)) * math.log(10) for s in sentences], 1e-5)


def test_arpa_and_folder_keep_the_scores(tmp_path):
    model, sentences = estimate_language_model(text(300, 1)), text(100, 2, words=50)
    write_arpa(tmp_path / "lm.arpa", model)
    model.save(tmp_path / "lm")
    for copy in read_arpa(tmp_path / "lm.arpa"), LanguageModel.load(tmp_path / "lm"):
        assert copy.score(sentences) == pytest.approx(model.score(sentences), 1e-5)


def test_arpa_without_a_context_or_an_unknown_word(tmp_path):
    (tmp_path / "lm").write_text(PRUNED)
    scores = read_arpa(tmp_path / "lm").score([["a", "b", "a"], ["c"]]) / math.log(10)
    assert scores == pytest.approx([-0.75 - 3.25 - 0.0625 - 1.25, -100.5 - 1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("-2 a", "-2,5 a", "line 9"), ("a b a", "a b", "line 16"), ("-1 </s>\n", "", "announces 4"), ("\\", "", "not an")],
)
def test_bad_arpa(tmp_path, old, new, message):
    (tmp_path / "lm").write_text(PRUNED.replace(old, new))
    with pytest.raises(UserError, match=message):
        read_arpa(tmp_path / "lm")


def test_no_text():
    with pytest.raises(UserError, match="no text"):
        estimate_language_model([[], []])
