import itertools

import numpy as np
import pytest

from lrmt_jax.errors import UserError
from lrmt_jax.smt.alignment import Aligner, align
from lrmt_jax.smt.arrays import number
from lrmt_jax.smt.extraction import extract, join_links
from lrmt_jax.smt.lexicon import extract_lexicon
from lrmt_jax.smt.moses import read_nbest, read_table, write_table
from lrmt_jax.smt.phrase_scoring import Extraction, learn_table, score_phrases
from lrmt_jax.smt.phrase_table import DISCONTINUOUS, MONOTONE, SWAP


def aligned(sources, targets, links):
    (source_words, source), (target_words, target) = number(sources), number(targets)
    return source_words, target_words, join_links(source, target, [np.array(rows) for rows in links])


def entries(table):
    nodes = np.repeat(np.arange(len(table.sources.words)), np.diff(table.rows))
    sources = table.sources.sequences(nodes).spell(table.source_words)
    targets = table.phrases.take(table.targets).spell(table.target_words)
    values = np.exp(np.hstack([table.scores, table.reordering]))
    return {("".join(f), "".join(e)): row for f, e, row in zip(sources, targets, values, strict=True)}


def random_corpus(seed):
    rng = np.random.default_rng(seed)
    sources, targets = ([rng.choice(list(side), rng.integers(1, 8)) for _ in range(60)] for side in ("abc", "xyz"))
    return (
        sources,
        targets,
        [np.argwhere(rng.random((len(f), len(e))) < 0.2) for f, e in zip(sources, targets, strict=True)],
    )


def enumerate_boxes(n, m, links, longest):
    points = {*map(tuple, links.tolist()), (-1, -1), (n, m)}

    def turn(near, far, row):
        seen = (near, row) in points, (far, row) in points
        return {(True, False): MONOTONE, (False, True): SWAP}.get(seen, DISCONTINUOUS)

    for (a, b), (c, d) in itertools.product(*(itertools.combinations(range(size + 1), 2) for size in (n, m))):
        inside = [(a <= i < b, c <= j < d) for i, j in links]
        if max(b - a, d - c) <= longest and (True, True) in inside and all(f == e for f, e in inside):
            yield a, b - a, c, d - c, turn(a - 1, b, c - 1), turn(b, a - 1, d)


@pytest.mark.parametrize("longest", [1, 3, 7])
def test_extraction_equals_enumeration(longest):
    sources, targets, links = random_corpus(longest)
    corpus = aligned(sources, targets, links)[2]
    expected = [
        (a + corpus.source.starts[i], n, c + corpus.target.starts[i], *rest)
        for i in range(len(links))
        for a, n, c, *rest in enumerate_boxes(len(sources[i]), len(targets[i]), links[i], longest)
    ]
    assert sorted(zip(*extract(corpus, longest), strict=True)) == sorted(expected)


def test_scores_by_hand():
    corpus = aligned(["ab", "a", "a"], ["yx", "x", "zy"], [[(0, 1), (1, 0)], [(0, 0)], [(0, 0)]])
    table = entries(score_phrases(*corpus, Extraction(smooth=False)))
    assert set(table) == {("a", "x"), ("b", "y"), ("ab", "yx"), ("a", "z"), ("a", "zy")}
    assert table["a", "x"] == pytest.approx([1, 1, 1 / 2, 2 / 3, *np.array([3, 3, 1, 3, 1, 3]) / 7])
    assert table["ab", "yx"][:4] == pytest.approx([1, 1 / 2, 1, 2 / 3])
    assert table["a", "zy"][:4] == pytest.approx([1, 1, 1 / 4, 1 / 3])


def test_smoothing_only_takes_away_and_pruning_keeps_single_words():
    corpus = aligned(*random_corpus(1))
    full, pruned = (entries(score_phrases(*corpus, Extraction(min_count=n))) for n in (1, 1000))
    assert all(sum(row[2] for (f, _), row in full.items() if f == word) < 1 for word in "abc")
    assert set(pruned) == {pair for pair in full if len(pair[0]) == 1}
    assert len(score_phrases(*corpus, Extraction(min_count=1000, targets=2))) == 6


@pytest.mark.parametrize("method", ["eflomal", "ibm4"])
def test_alignment_and_lexicon_find_a_cipher(method):
    rng, aligner = np.random.default_rng(1), Aligner(method)
    pairs = [
        ([f"f{i}" for i in row], [f"e{i}" for i in row[[0, 2, 1, 3]]])
        for row in (rng.permutation(12)[:4] for _ in range(150))
    ]
    links = align(pairs, aligner, 1)
    assert np.mean([rows.tolist() == [[0, 0], [1, 2], [2, 1], [3, 3]] for rows in links]) > 0.9
    assert all(map(np.array_equal, links, align(pairs, aligner, 1)))
    assert sorted(extract_lexicon(pairs, aligner, 1)) == sorted((f"f{i}", f"e{i}") for i in range(12))


def test_nothing_to_align():
    with pytest.raises(UserError, match="No sentence pair"):
        learn_table([([], []), (["a"], []), (["a"] * 101, ["b"] * 101)], Extraction(), 1)


def test_moses_table_round_trip(tmp_path):
    table = score_phrases(*aligned(*random_corpus(1)), Extraction())
    write_table(tmp_path / "table", table, tmp_path / "reordering")
    copy = entries(read_table(tmp_path / "table", tmp_path / "reordering"))
    assert set(copy) == set(entries(table))
    assert all(copy[pair] == pytest.approx(row, 1e-4) for pair, row in entries(table).items())


def test_old_formats(tmp_path):
    (tmp_path / "table").write_text("a b ||| x ||| 0.5 1 1e-3 0 2.718 ||| 0-0 ||| 2 2\n\n")
    assert entries(read_table(tmp_path / "table"))["ab", "x"] == pytest.approx([0.5, 1, 1e-3, 0])
    (tmp_path / "nbest").write_text("3||| a b  ||| d: 0 -1 lm: -2 ||| -4\n")
    assert list(read_nbest(tmp_path / "nbest")) == [(3, ["a", "b"], {"d": [0, -1], "lm": [-2]}, -4)]


@pytest.mark.parametrize(
    "line",
    ["a ||| x", "a ||| x ||| 1 1 1", "a ||| x ||| 1 1 1 0,5", "a [X] ||| x [X] ||| 1 1 1 1", "a ||| x ||| 1 1 1 -1"],
)
def test_bad_table(tmp_path, line):
    (tmp_path / "table").write_text(f"a ||| x ||| 1 1 1 1\n{line}\n")
    with pytest.raises(UserError, match="table, line 2"):
        read_table(tmp_path / "table")
