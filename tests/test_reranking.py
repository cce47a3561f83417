import math
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrmt_jax.data.sample.corpus import parts
from lrmt_jax.pipelines import chain, synthesis
from lrmt_jax.reranking.blending import agreement, splices
from lrmt_jax.reranking.features import FLOOR, NAMES, lexical_scores
from lrmt_jax.reranking.reranker import Candidates, tune


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=5), min_size=1, max_size=3), st.integers(0, 99))
def test_lexical_scores_equal_their_definition(translations, seed):
    forward, backward = np.random.default_rng(seed).random((2, 3, 4)).round(1)
    found = lexical_scores(forward, backward, np.array([np.bincount(words, minlength=4) for words in translations]))
    for words, row in zip(translations, found, strict=True):
        sides = [[forward[f, e] for f in range(3)] for e in words], [[backward[f, e] for e in words] for f in range(3)]
        expected = [np.mean([math.log(max(pool(p), FLOOR)) for p in side]) for side in sides for pool in (np.mean, max)]
        assert row == pytest.approx(expected)


def test_a_splice_takes_one_difference():
    found = splices("A dog sees the cat, 5 times.", "The dog sees a big cat, 6 times.")
    assert list(found) == ["The dog sees the cat, 5 times.", "A dog sees a big cat, 5 times."]
    assert list(splices("打开文件", "关闭文档")) == ["关闭文件", "打开文档"]
    assert list(splices("Open %s now", "Now open %s")) == ["Now open %s now", "Open %s"]
    assert list(splices("%s is open", "It is open %s")) == []


LINES = st.lists(st.text("abc", max_size=6).map(" ".join), min_size=1, max_size=3)


@given(LINES, LINES)
def test_agreement_equals_its_definition(texts, voters):
    def grams(line):
        words = line.split()
        return Counter(tuple(words[i : i + n]) for n in range(1, 5) for i in range(len(words) - n + 1))

    for text, (found,) in zip(texts, agreement(texts, [voters]), strict=True):
        words = sum(len(f"{text} {voter}".split()) for voter in voters)
        assert found == pytest.approx(sum((grams(text) & grams(voter)).total() for voter in voters) / max(1, words))


def lists(planted):
    """The first candidate has lost 2 words, and the others from 0 to 5. Only a planted feature tells how many."""
    random, references = np.random.default_rng(0), [row["en"] + " It is so, they say." for row in parts()["dev"][:60]]
    found = []
    for line in references:
        lost, features = np.array([1, *random.permutation(6)]), random.normal(size=(7, 1 + len(NAMES)))
        features[:, 3] = 1000 * (features[:, 3] / 10 - planted * lost)
        found.append(Candidates([" ".join(["x"] * n + line.split()[n:]) for n in lost], features))
    return found, references


def test_tuning_finds_a_planted_feature_whatever_its_scale():
    weights, report = tune(*lists(True), "en", 1, 1)
    assert report["kept"] and report["cross_validated"] > 99 > report["start"] and weights[3] > 0


def test_a_reranker_that_loses_is_not_kept():
    report = tune(*lists(False), "en", 1, 1)[1]
    assert not report["kept"] and report["cross_validated"] < report["start"]


def test_the_held_out_part_of_a_dev_set():
    assert [chain.held_out(3000, pairs) for pairs in (16_573, 1014, 14, 0)] == [3000, 338, 14, 0]


@given(st.integers(1, 40), st.integers(0, 50), st.floats(0, 0.99))
def test_lines_are_spread_evenly(total, count, shift):
    chosen = list(synthesis.spread(range(total), total, count, shift))
    assert len(chosen) == min(total, count) and np.diff([-1, *chosen]).max(initial=0) <= -(-total // max(count, 1))


def test_a_second_pass_translates_no_shard(tmp_path, monkeypatch):
    lines, seen = [f"line {i}" for i in range(7)], []
    teacher = SimpleNamespace(translate=lambda block, _: seen.append(block) or map(str.upper, block))
    monkeypatch.setattr(synthesis, "SHARD", 4)
    monkeypatch.setattr(synthesis, "translating", lambda *_, **__: nullcontext(teacher))
    for _ in range(2):
        assert list(synthesis.synthesise(tmp_path, lines, None, "", 1, None)) == [(x.upper(), x) for x in lines]
    assert seen == [lines[:4], lines[4:]]
