import json
from pathlib import Path

import pytest

from lrmt_jax import UserError, load_config
from lrmt_jax.pipelines import phrase_based, sizing
from lrmt_jax.pipelines.resuming import request, resume
from lrmt_jax.pipelines.settings import check, flatten, installed_configs

PAPERS = json.loads(Path(__file__).with_name("papers.json").read_text())


def resolved(name, size):
    config = load_config(name)
    if config.pipeline not in ("supervised", "table"):
        phrase_based.size_to_budget(config)
    if config.pipeline not in ("smt", "usmt"):
        sizing.size_to_budget(config)
        sizing.size_to_corpus(config, size // 10, size, 4 * size, size // 10)
    check(config)
    return config


@pytest.mark.parametrize("name", sorted(set(installed_configs()) - {"base", "best", "tfds"}))
@pytest.mark.parametrize("size", [10**4, 10**9])
def test_paper_configs_are_pinned(name, size):
    assert json.loads(json.dumps(resolved(f"{name}:paper", size).to_dict())) == PAPERS[name]


@pytest.mark.parametrize("name", ["baseline", "transformer"])
def test_sizes_are_complete_and_grow_with_the_corpus(name):
    configs = [flatten(resolved(name, 10**power)) for power in range(1, 11)]
    for key in ("model.width", "vocabulary.target_size", "train.batch_tokens"):
        values = [config[key] for config in configs]
        assert values == sorted(values) and values[0] < values[-1]
    unset = {key for key, value in configs[0].items() if value is None}
    budgets = {"minutes", "train.steps", "pretraining.steps", "warm_up.steps"}
    assert unset == budgets | {
        *("data.limit", "size_limit", "best.back_translated", "best.networks"),
        "monolingual.max_words",
        "monolingual.lambda_ae",
        "smt.lines",
        "tuning.sentences",
    }


def test_a_config_file_may_have_its_own_name_but_no_keys_of_its_own(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("from lrmt_jax.configs import sd\nget_config = lambda: sd.get_config(name='mine')\n")
    config = load_config(str(path))
    assert request(config)["sharing.helper"] == "required"
    with pytest.raises(UserError, match="has no variants"):
        load_config(f"{path}:tiny")
    config.unlock().train.stpes = 5
    with pytest.raises(UserError, match=r"did you mean --config\.train\.steps"):
        check(config)


def test_a_run_keeps_its_saved_settings_when_defaults_change():
    saved = resolved("sd", 10**5).to_dict() | {"seed": 7}
    assert resume(Path("run"), load_config("sd"), {"name": "sd"}, saved).seed == 7


def test_one_kind_of_budget_replaces_the_other():
    config = load_config("sd")
    config.train.steps = 500
    resumed = resume(
        Path("run"), config, {"name": "sd", "minutes": 2.0}, load_config("sd").to_dict() | {"minutes": 2.0}
    )
    assert (resumed.minutes, resumed.train.steps) == (None, 500)
