"""A chain's network, trained briefly on its best pairs alone."""

import math
from pathlib import Path

from ml_collections import ConfigDict

from lrmt_jax.pipelines import sizing
from lrmt_jax.pipelines.chain import Chain, version
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.run_folder import stage

SHARE = 0.2  # of the tokens that a network with a budget has trained on, at most
NEVER = 2**31 - 1


def fine_tune(chain: Chain, config: ConfigDict, network: Path, pairs: Path) -> Path:
    settings, parent = chain.run.config.fine_tuning, ConfigDict(read_json(network / "config.json"))
    name, trained = f"{network.name}-fine-tuned", version(network)
    tokens = settings.epochs * Path(f"{pairs}.{config.data.target}").stat().st_size / sizing.BYTES_PER_TOKEN
    if parent.minutes:
        tokens = min(tokens, SHARE * trained[0]["target_tokens"])
    steps = math.ceil(tokens / settings.batch_tokens)
    config.update(init_from=str(network), seed=parent.seed)
    config.data.train, config.model.dropout = str(pairs), parent.model.dropout
    config.vocabulary.min_count = NEVER  # A new merge would have no time to learn its embedding.
    config.train.update(steps=steps, validate_every=-(-steps // 4), batch_tokens=settings.batch_tokens, accumulate=1)
    config.optimizer.update(learning_rate=settings.rate * parent.optimizer.learning_rate)
    config.optimizer.update(schedule="linear", warmup=steps // 10)
    # It starts again when its network has trained on, or if release 0.3 began it with other settings.
    stage(network.parent / "plans" / f"{name}-parent", [trained, SHARE], lambda _: chain.forget(name))
    return chain.launch(name, config)
