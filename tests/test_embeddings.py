"""Vector files, retrieval, mapping and lexicons, against oracles and planted answers."""

import gzip
import json
import pickle
from itertools import islice

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from lrmt_jax import UserError, map_words
from lrmt_jax.cli import main
from lrmt_jax.data.lexicon import LexiconFile
from lrmt_jax.embeddings import retrieval
from lrmt_jax.embeddings.alignment import link_counts, mutual_pairs, through_pivot
from lrmt_jax.embeddings.files import read_vectors, vector_lines
from lrmt_jax.embeddings.mapping import METHODS, map_spaces
from lrmt_jax.embeddings.self_learning import NO_PAIRS, Stage, iterations
from lrmt_jax.embeddings.transforms import multi_step, normalize, procrustes, whitening
from lrmt_jax.embeddings.vectors import Vectors, learn_vectors

WORDS, WIDTH = 400, 24
RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(WORDS, WIDTH)) * np.linspace(0.5, 1.5, WIDTH)).astype(np.float32)
ROTATION = np.linalg.qr(RANDOM.normal(size=(WIDTH, WIDTH)))[0].astype(np.float32)
ORDER = np.argsort(np.arange(WORDS) * np.exp(RANDOM.normal(0, 0.2, WORDS)))  # Translations are about as frequent.
Z = (X @ ROTATION + RANDOM.normal(0, 0.05, X.shape).astype(np.float32))[ORDER]
TRUE = np.stack([np.arange(WORDS), np.argsort(ORDER)], axis=1)
SOURCE, TARGET = Vectors([f"s{i}" for i in range(WORDS)], X), Vectors([f"t{i}" for i in ORDER], Z)


def test_procrustes_recovers_a_rotation_and_whitening_whitens():
    np.testing.assert_allclose(procrustes(X.T @ X @ ROTATION), ROTATION, atol=1e-4)
    a, inverse = whitening(X.T @ X.astype(float))
    for identity in ((X @ a).T @ (X @ a), a @ inverse):
        np.testing.assert_allclose(identity, np.eye(WIDTH), atol=1e-8)


def test_the_multi_step_transform_is_least_squares_at_powers_1_and_0():
    z = Z[TRUE[:, 1]].astype(float)
    (a, a_inverse), (b, b_inverse) = whitening(X.T @ X.astype(float)), whitening(z.T @ z)
    u, _, vt = np.linalg.svd((X @ a).T @ (z @ b))
    left, right = multi_step(X.astype(float), Z.astype(float), TRUE, (1.0, 0.0))
    whitened = left @ np.linalg.inv(u.T @ a_inverse @ u)
    np.testing.assert_allclose(whitened @ vt @ b_inverse, np.linalg.lstsq(X.astype(float), z)[0], atol=1e-6)
    np.testing.assert_allclose(right, vt.T, atol=1e-6)


def test_blockwise_csls_equals_the_dense_formula(monkeypatch):
    monkeypatch.setattr(retrieval, "BLOCK_CELLS", 1)
    monkeypatch.setattr(retrieval, "CHUNK", 290)
    x, z = normalize(X[:301].copy()), normalize(Z[:299].copy())
    cosines = x @ z.T
    csls = cosines - np.sort(cosines)[:, -10:].mean(1)[:, None] / 2 - np.sort(cosines.T)[:, -10:].mean(1) / 2
    scores, best = retrieval.retrieve(x, z, count=3)
    np.testing.assert_array_equal(best, np.argsort(-csls)[:, :3])
    np.testing.assert_allclose(scores, -np.sort(-csls)[:, :3], atol=1e-5)


@pytest.mark.parametrize(
    ("method", "seeds"), [("self_learning", 25), ("supervised", 100), ("orthogonal", 100), ("robust", 0)]
)
def test_each_method_recovers_the_permutation(method, seeds):
    x, z = map_spaces(X, Z, TRUE[:seeds] if seeds else None, METHODS[method])
    np.testing.assert_array_equal((x @ z.T).argmax(axis=1), TRUE[:, 1])


def test_the_objective_of_self_learning_never_falls():
    x, z = normalize(X.copy()), normalize(Z.copy())
    objectives = [o for o, _ in islice(iterations(x, z, TRUE[:3], NO_PAIRS, Stage(csls=False), RANDOM), 15)]
    assert np.diff(objectives).min() > -1e-6 and objectives[-1] > objectives[0]


def test_a_kept_seed_counts_in_every_rotation():
    x, z, wrong = normalize(X.copy()), normalize(Z.copy()), TRUE[:, [0, 0]]
    kept, lost = (next(iterations(x, z, wrong, seed, Stage(), RANDOM))[1] for seed in (TRUE, NO_PAIRS))
    assert np.mean(ORDER[kept[:, 1]] == kept[:, 0]) > 0.95 and np.mean(ORDER[lost[:, 1]] == lost[:, 0]) < 0.5


def test_fewer_pairs_than_dimensions_give_finite_vectors():
    assert all(np.isfinite(side).all() for side in map_spaces(X, Z, TRUE[:3], METHODS["supervised"]))


def test_alignments_find_a_cipher_directly_and_through_a_pivot():
    random = np.random.default_rng(1)
    keys, sentences = [random.permutation(30) for _ in "ab"], random.integers(30, size=(400, 5))
    halves = zip(keys, np.split(sentences, 2), strict=True)
    first, second = (link_counts(((random.permutation(key[s]), s) for s in half), (30, 30)) for key, half in halves)
    assert mutual_pairs(first).tolist() == sorted([f, e] for e, f in enumerate(keys[0]))
    assert mutual_pairs(through_pivot(first, second)).tolist() == sorted(np.transpose(keys).tolist())


@pytest.mark.parametrize("kind", ["word2vec", "fasttext"])
def test_vectors_are_repeatable_and_in_order_of_frequency(kind):
    text = [["rare", "common", "common"]] * 20 + [["once"]]
    first, again = (learn_vectors(lambda: text, kind=kind, width=8, epochs=2) for _ in range(2))
    assert first.words == ["common", "rare"] and np.array_equal(first.matrix, again.matrix)


@pytest.mark.parametrize(
    "text",
    [
        "2 2\né 1 2\na\u00a0b 3 4\n",
        "e\u0301 1 2\na\u00a0b 3 4",
        "\ufeff3 2\r\né\t1\t2 \r\n\r\na\u00a0b  3.0 4e0 \r\né 5 6\r\n",
    ],
)
def test_text_vectors_in_every_form(tmp_path, text):
    (tmp_path / "a.vec.gz").write_bytes(gzip.compress(text.encode()))
    vectors = read_vectors(tmp_path / "a.vec.gz")
    assert (vectors.words, vectors.matrix.tolist()) == (["é", "a\u00a0b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("row", ["b 1", "b 1 2 3", "b 1 x", "b 1 nan", "b 1 1e99", "b 0,5 1"])
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "a.vec").write_text(f"2 2\na 1 2\n{row}\n")
    with pytest.raises(UserError, match=r"a\.vec, line 3"):
        read_vectors(tmp_path / "a.vec")


def test_binary_files_are_read_and_pickles_are_not(tmp_path):
    model, path = FastText([["ab", "cd", "ab"]] * 9, vector_size=4, bucket=20, workers=1), tmp_path / "a.bin"
    for save in (
        lambda name: save_facebook_model(model, name),
        lambda name: model.wv.save_word2vec_format(name, binary=True),
    ):
        save(str(path))
        np.testing.assert_allclose(read_vectors(path).matrix, model.wv.vectors, atol=1e-6)
        assert read_vectors(path, limit=1).words == ["ab"]
        path.write_bytes(path.read_bytes()[:30])
        with pytest.raises(UserError, match="binary format"):
            read_vectors(path)
    path.write_bytes(pickle.dumps(KeyedVectors(4)))
    with pytest.raises(UserError, match="binary format"):
        read_vectors(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "é one\n\nb  two\n"),
        ("a.tsv", "é\tone\t0.5\nb\ttwo\t-0.1\n"),
        ("a.csv", "en;cs\none;e\u0301\ntwo;b\n"),
    ],
)
def test_lexicons_in_every_form(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert list(LexiconFile(tmp_path / name, "cs", "en")) == [("é", "one"), ("b", "two")]


@pytest.mark.parametrize("text", ["a b\nice cream Eis\n", "a\tb\nc\n", "a\tb\n2\tc\td\n"])
def test_a_bad_entry_is_named(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(UserError, match=r"a\.txt, line 2"):
        list(LexiconFile(tmp_path / "a.txt"))


def test_the_command_writes_a_lexicon_and_scores_only_unseen_words(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, vectors in (("s.vec", SOURCE), ("t.vec", TARGET)):
        (tmp_path / name).write_text("\n".join(vector_lines(vectors)))
    for name, size in (("seed.txt", 50), ("all.txt", WORDS)):
        (tmp_path / name).write_text("".join(f"S{i} t{i}\n" for i in range(size)))
    command = "map s.vec t.vec --output out --method supervised --lexicon seed.txt --dictionary all.txt"
    assert main(command.split()) == 0
    assert json.loads((tmp_path / "out/results.json").read_text())["dictionary"] == {"words": WORDS - 50, "accuracy": 1}
    assert list(LexiconFile(tmp_path / "out/lexicon.tsv")) == [(f"s{i}", f"t{i}") for i in range(WORDS)]
    assert main(command.split()) == 1 and "not empty" in capsys.readouterr().err


def test_unrelated_spaces_are_said_to_have_failed():
    noise = Vectors(TARGET.words, np.random.default_rng(2).normal(size=Z.shape).astype(np.float32))
    assert map_words(SOURCE, noise, method="self_learning").report["failed"]
    assert map_words(Vectors(["a", "b"], X[:2]), Vectors(["a", "b"], Z[:2]), method="orthogonal").report["failed"]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (TARGET, {"method": "supervised"}, "needs seed pairs"),
        (TARGET, {"method": "best"}, "must be one of"),
        (Vectors(TARGET.words, Z[:, :5]), {}, "dimensions"),
        ("missing.txt", {}, "missing.txt"),
    ],
)
def test_mistakes_are_named(target, options, message):
    with pytest.raises(UserError, match=message):
        map_words(SOURCE, target, **options)
