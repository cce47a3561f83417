import os

# Compiling is most of what the tests do, and their arrays are tiny. Set here, before JAX starts.
os.environ["JAX_PLATFORMS"] = os.environ.get("JAX_PLATFORMS", "cpu")
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"

import jax
import pytest
from hypothesis import settings

import lrmt_jax
from lrmt_jax.data.sample import write_sample
from lrmt_jax.pipelines.settings import override

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Shared with the commands that tests start, and kept out of the user's own cache."""
    folder = str(tmp_path_factory.mktemp("cache"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The head of each file of the vi-en sample, with fr as its helper."""
    folder = tmp_path_factory.mktemp("corpus")
    write_sample(folder, "vi", "en", ["fr"])
    for path in folder.rglob("*.*"):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: 600 if path.stem == "train" else 16]))
    return folder


@pytest.fixture(scope="session")
def tiny(corpus):
    """Makes a config for that corpus. Double underscores in a keyword stand for dots."""

    def make(name="sd:tiny", **settings):
        config = lrmt_jax.load_config(name)
        config.data.update(dir=str(corpus), source="vi", target="en", helper="fr")
        for key, value in settings.items():
            override(config, key.replace("__", "."), str(value))
        return config

    return make


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    """A finished run that has learned the sample fairly well. Tests must not change it."""
    run = tmp_path_factory.mktemp("trained")
    lrmt_jax.run(tiny(train__steps=800, model__dropout=0.05, train__validate_every=400), run)
    return run
