import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from toys import LANGUAGES, rows, toy

from lrmt_jax import UserError, load_config
from lrmt_jax.data.batches import Batch
from lrmt_jax.models import sharing
from lrmt_jax.training.layout import make_layout
from lrmt_jax.training.objectives import Translation
from lrmt_jax.training.optimizers import OptimizerConfig, orthogonalize
from lrmt_jax.training.step import init_part, train_step

SOURCE = rows([[4, 5], [6]], [[7, 8, 9]], [[10]], [[4], [4]], [[5, 6, 7, 8]], [[9]], length=6)
TARGET = rows([[5], [6, 7]], [[8]], [[9, 10, 4]], [[5], [6]], [[7]], [[8, 8]], length=6)
SGD = OptimizerConfig(name="sgd")


def step(objective, optimizer, params, accumulate=1):
    """The change that one step at rate 1 makes, and the step's sums."""
    batch = Batch(SOURCE.reshape(accumulate, -1, 6), TARGET.reshape(accumulate, -1, 6), LANGUAGES)
    layout = make_layout()
    parts = layout.place(init_part(params, optimizer)), layout.place(init_part({}, optimizer))
    part, _, sums = train_step(objective, optimizer, layout, *parts, layout.place_batch(batch), 1.0, 1, 1)
    return np.concatenate([np.ravel(part.params[path] - x) for path, x in params.items()]), jax.device_get(sums), part


def step_with_dropout(name):
    model, params = toy(name, dropout=0.3, word_dropout=0.1)
    return step(Translation(model, 0.1), SGD, params)[0]


def test_accumulation_equals_one_large_batch():
    model, params = toy("transformer")
    whole, parts = (step(Translation(model), SGD, params, accumulate)[0] for accumulate in (1, 3))
    np.testing.assert_allclose(whole, parts, atol=1e-5)


def test_loss_by_sentence_clipping_and_averaging():
    model, params = toy("transformer")
    by_token, sums, _ = step(Translation(model), SGD, params)
    assert sums["norm"] == pytest.approx(np.linalg.norm(by_token), rel=1e-4)
    optimizer = OptimizerConfig(name="sgd", clip_norm=0.5, average=1e-4)
    clipped, by_sentence, part = step(Translation(model, per_sentence=True), optimizer, params)
    assert by_sentence["norm"] == pytest.approx(sums["norm"] * 20 / 8, rel=1e-4)  # tokens over sentences
    np.testing.assert_allclose(clipped, by_token * 0.5 / sums["norm"], atol=1e-5)
    for path, before in params.items():
        np.testing.assert_allclose(part.average[path], 0.1 * before + 0.9 * part.params[path], atol=1e-6)


def test_frozen_parameters_neither_move_nor_count_in_the_norm():
    model, params = toy("transformer")
    optimizer = OptimizerConfig(name="muon", weight_decay=0.1, average=1e-4, frozen=("source_embedding/*",))
    _, sums, part = step(Translation(model), optimizer, params)
    for tree in (part.params, part.average):
        assert [path for path, x in params.items() if np.array_equal(x, tree[path])] == ["source_embedding/table"]
    assert sums["norm"] < step(Translation(model), SGD, params)[1]["norm"]


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_the_number_of_devices_changes_nothing(name, tmp_path):
    script = (
        "import sys, jax, numpy, test_step; assert jax.device_count() == 4;"
        "numpy.save(sys.argv[1], test_step.step_with_dropout(sys.argv[2]))"
    )
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    command = [sys.executable, "-c", script, tmp_path / "change.npy", name]
    subprocess.run(command, check=True, cwd=Path(__file__).parent, env=environment)
    np.testing.assert_allclose(np.load(tmp_path / "change.npy"), step_with_dropout(name), atol=1e-5)


@pytest.mark.parametrize("shape", [(32, 32), (16, 80)])
def test_orthogonalizing_keeps_directions_and_levels_sizes(shape):
    u, _, v = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    x = (u * np.geomspace(100, 2, len(u)) @ v).astype(np.float32)
    result, tiny, zero = jax.jit(orthogonalize)(np.stack([x, 1e-14 * x, 0 * x]))
    np.testing.assert_allclose(tiny, result, atol=1e-3)
    middle = u.T @ np.array(result) @ v.T
    np.testing.assert_allclose(middle, np.diag(np.diag(middle)), atol=0.01)
    assert 0.6 < np.diag(middle).min() < np.diag(middle).max() < 1.3
    assert not zero.any()


@pytest.mark.parametrize("name", ["lstm", "paper_lstm", "transformer"])
@pytest.mark.parametrize("config", ["baseline", "sd", "sd_attention", "transformer"])
def test_what_each_config_shares(name, config):
    own = {"low": toy(name, 0)[1], "high": toy(name, 1)[1]}
    parts = sharing.split(own, load_config(config).sharing.shared)
    decoder = {path for path in own["low"] if not path.startswith(("source_embedding/", "encoder/"))}
    attention = {path for path in decoder if "attention" in path.split("/")}
    expected = {"baseline": set(), "sd": decoder - attention, "sd_attention": decoder, "transformer": set(own["low"])}
    assert attention and set(parts["shared"]) == expected[config]
    for path, value in sharing.assemble(parts, "high").items():
        assert value is own["low" if path in parts["shared"] else "high"][path]


def test_a_tied_table_is_one_leaf():
    assert [path for path in toy("xlm")[1] if path.endswith("/table")] == ["embedding/table"]


def test_a_pattern_that_matches_nothing_is_an_error():
    with pytest.raises(UserError, match="'decodr/\\*' matches no parameter"):
        sharing.split({"low": toy("lstm")[1]}, ["decodr/*"])
