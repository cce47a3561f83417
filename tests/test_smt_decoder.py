import itertools
from dataclasses import replace

import numpy as np
import pytest

from lrmt_jax.smt import decoder
from lrmt_jax.smt.decoder import Search, decode
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.smt.moses import read_table
from lrmt_jax.smt.options import DEFAULT_WEIGHTS, DISTORTION, LM, PHRASES, REORDERING, UNKNOWN, WORDS, Lookup

UNPRUNED = Search(stack=3000, pops=20000, options=100)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Random phrase pairs as a dictionary, and the same with a language model as a `Lookup`."""
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("toy")
    pairs = {
        (source, "".join(rng.choice(list("vwxyz"), rng.integers(1, 3)))): rng.uniform(0.05, 1, 10)
        for source in ["a", "b", "c", "ab", "ca", "bb", "abc", "qa"] * 2
    }
    for name, part in ("table", slice(4)), ("reordering", slice(4, 10)):
        lines = (" ||| ".join(map(" ".join, (f, e, map(str, row[part])))) for (f, e), row in pairs.items())
        (folder / name).write_text("\n".join(lines))
    model = estimate_language_model([rng.choice(list("wxyz"), 6).tolist() for _ in range(30)], 3)
    return pairs, Lookup(read_table(folder / "table", folder / "reordering"), model)


def derivations(source, pairs, limit, covered=frozenset(), last=0):
    gap = min(set(range(len(source) + 1)) - covered)
    if gap == len(source):
        yield []
    for start, end in itertools.combinations(range(len(source) + 1), 2):
        span = set(range(start, end))
        if span & covered or abs(start - last) > limit or (start != gap and end - gap > limit):
            continue
        options = [(e, np.log(row)) for (f, e), row in pairs.items() if f == source[start:end]]
        for target, row in options or [(source[start], None)] * (end == start + 1):
            for rest in derivations(source, pairs, limit, covered | span, end):
                yield [(start, end, target, row), *rest]


def describe(derivation, words, model, lexicalised):
    features, text = np.zeros(len(DEFAULT_WEIGHTS)), "".join(target for _, _, target, _ in derivation)
    features[[LM, WORDS, PHRASES]] = model.score([text])[0], -len(text), len(derivation)
    path = [(-1, 0, "", None), *derivation, (words, None, "", None)]
    for (before, last, _, previous), (start, end, target, row) in itertools.pairwise(path):
        turn = 0 if start == last else 1 if end == before else 2
        if previous is not None:
            features[REORDERING + 3 + turn] += lexicalised * previous[7 + turn]
        if row is not None:
            features[:LM] += row[:4]
            features[REORDERING + turn] += lexicalised * row[4 + turn]
        if target:
            features[DISTORTION] -= abs(start - last)
            features[UNKNOWN] -= 100 * (row is None)
    return text, features


@pytest.mark.parametrize(("limit", "lexicalised"), [(0, True), (2, True), (3, False), (6, True)])
@pytest.mark.parametrize("source", ["a", "abca", "bbqa", "cqabc"])
def test_unpruned_search_equals_brute_force(toy, source, limit, lexicalised):
    pairs, lookup = toy
    if not lexicalised:
        lookup = Lookup(replace(lookup.table, reordering=lookup.table.reordering[:, :0]), lookup.language_model)
    weights = np.array(DEFAULT_WEIGHTS) * np.random.default_rng(limit).uniform(0.1, 1, len(DEFAULT_WEIGHTS))
    described = [
        describe(d, len(source), lookup.language_model, lexicalised) for d in derivations(source, pairs, limit)
    ]
    best = {}
    for text, features in sorted(described, key=lambda item: -item[1] @ weights):
        best.setdefault(text, features)
    (found,) = decode([source], lookup, weights, replace(UNPRUNED, distortion=limit), 20)
    assert [h.features @ weights for h in found] == pytest.approx([f @ weights for f in best.values()][:20], abs=1e-4)
    for tokens, features in found:
        assert features @ weights == pytest.approx(best["".join(tokens)] @ weights, abs=1e-4)
        assert any(text == "".join(tokens) and np.allclose(features, row, atol=1e-4) for text, row in described)


def test_best_depends_on_neither_batch_nor_list_size(toy, monkeypatch):
    rng, weights = np.random.default_rng(1), np.array(DEFAULT_WEIGHTS)
    sentences = [rng.choice(list("abcqr"), size).tolist() for size in range(0, 70, 3)]
    together = decode(sentences, toy[1], weights, Search(3, 8), 5)
    monkeypatch.setattr(decoder, "BATCH", 1)
    alone = decode(sentences, toy[1], weights, Search(3, 8))
    assert [row[0].tokens for row in together] == [row[0].tokens for row in alone]


def test_the_narrowest_search_covers_every_word_once(toy):
    words = [f"w{i}" for i in range(200)]
    weights = np.array(DEFAULT_WEIGHTS)
    weights[DISTORTION] = -1
    ((best,),) = decode([words], toy[1], weights, Search(1, 1, 1))
    assert best.tokens != words and sorted(best.tokens) == sorted(words)
