"""Data sets that are built here. Most of this needs TensorFlow, so only `.ci/full` runs it."""

import subprocess
import sys

import pytest
from test_cli import lrmt  # noqa: F401

import lrmt_jax
from lrmt_jax.configs.tfds import SETS
from lrmt_jax.data.text import read_aligned, read_lines
from lrmt_jax.pipelines.preparation import find_data
from lrmt_jax.pipelines.settings import check

PARTS = {"train": "train", "validation": "dev", "test": "test"}
WITHOUT_TENSORFLOW = """
import sys, lrmt_jax.cli as cli
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
sys.exit(cli.main())
"""


def test_the_missing_extra_is_named(lrmt, monkeypatch):  # noqa: F811
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    status, _, err = lrmt("train", "--config", "tfds:ted-vi-en")
    assert status == 1 and "pip install tensorflow-datasets" in err


@pytest.fixture(scope="module")
def tfds(corpus, tmp_path_factory):
    pytest.importorskip("tensorflow")
    module = pytest.importorskip("tensorflow_datasets")

    class SampleTalks(module.core.GeneratorBasedBuilder):
        """As in ted_multi_translate, a record has only some of the languages."""

        VERSION = module.core.Version("1.0.0")

        def _info(self):
            features = {
                "translations": module.features.TranslationVariableLanguages(),
                "talk_name": module.features.Text(),
            }
            return module.core.DatasetInfo(
                builder=self, features=module.features.FeaturesDict(features), disable_shuffling=True
            )

        def _split_generators(self, _):
            return {split: self._generate_examples(part) for split, part in PARTS.items()}

        def _generate_examples(self, part):
            files = [("vi", corpus / part), *[("fr", corpus / "helper" / part)] * (part == "train")]
            rows = ({x: a, "en": b} for x, stem in files for a, b in read_aligned(f"{stem}.{x}", f"{stem}.en"))
            yield from enumerate({"translations": row, "talk_name": ""} for row in rows)

    class SampleNews(SampleTalks):
        """As WMT's are."""

        def _info(self):
            return module.core.DatasetInfo(builder=self, features=module.features.Translation(["fr", "en"]))

        def _split_generators(self, _):
            pairs = read_aligned(corpus / "helper/train.fr", corpus / "helper/train.en")
            return {"train": enumerate({"fr": a, "en": b} for a, b in pairs)}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module.core.constants, "DATA_DIR", str(tmp_path_factory.mktemp("tfds")))
        patch.setattr(module.core.utils.gcs_utils, "_is_gcs_disabled", True)
        yield module


def test_training_prepares_a_data_set_and_equals_that_from_files(tfds, tiny, corpus, tmp_path):
    config = tiny(data__dir="", data__train="tfds:sample_talks")
    assert lrmt_jax.run(config, tmp_path / "tfds") == lrmt_jax.run(tiny(), tmp_path / "files")
    config.data.update(helper="fr=tfds:sample_news@train[:50]", test="tfds:sample_talks@validation")
    found = find_data(config, "")
    assert len(pairs := list(found.helpers[0])) == 50 and {a for a, _ in pairs} <= set(
        read_lines(corpus / "helper/train.fr")
    )
    assert list(found.test) == list(found.dev)


def test_reading_needs_no_tensorflow_and_mistakes_are_named(tfds, tiny, tmp_path):
    prepared = find_data(tiny(data__dir="", data__train="tfds:sample_talks"), "").train
    folder = tfds.builder("sample_talks").data_dir
    flags = ["--config.data.source=vi", "--config.data.target=en", f"--config.data.train=tfds:{folder}"]
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, "train", "--config=baseline", "--until=text", *flags]
    subprocess.run([*command, "--workdir", tmp_path], check=True)
    assert list(read_lines(tmp_path / "text" / "train.source"))[:5] == [source for source, _ in prepared][:5]
    for changes, message in (
        ({"data__source": "xx"}, "name two of en, fr, vi"),
        ({"data__dev": "tfds:sample_talks@no"}, "Unknown split"),
    ):
        with pytest.raises(lrmt_jax.UserError, match=message):
            lrmt_jax.run(tiny(data__dir="", data__train="tfds:sample_talks", **changes), tmp_path / "other")


def test_the_ready_configs_name_real_data_sets(tfds):
    for variant in SETS:
        check(config := lrmt_jax.load_config(f"tfds:{variant}"))
        for place in (config.data.train, *config.data.helper.split("=")[1:]):
            name, _, pair = place.removeprefix("tfds:").partition("@")[0].partition("/")
            assert pair in ("", *tfds.builder_cls(name).builder_configs)
