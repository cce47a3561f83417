"""TensorFlow Datasets that match the papers' data, or stand in for it. A variant names one: tfds:ted-vi-en."""

from ml_collections import ConfigDict

from lrmt_jax.configs import best, se
from lrmt_jax.errors import UserError

TED = "tfds:ted_multi_translate"
# The system, and its data.
SETS = {
    "ted-vi-en": (se, {"source": "vi", "target": "en", "train": TED, "helper": "fr"}),
    "ted-vi-en-wmt14": (
        se,
        {"source": "vi", "target": "en", "train": TED, "helper": "fr=tfds:wmt14_translate/fr-en@train[:2000000]"},
    ),
    "ted-mn-zh": (se, {"source": "mn", "target": "zh", "train": TED, "helper": "en", "columns": "mn,zh-cn"}),
    "ted-mn-zh-wmt17": (
        se,
        {
            "source": "mn",
            "target": "zh",
            "train": TED,
            "columns": "mn,zh-cn",
            "helper": "en=tfds:wmt17_translate/zh-en@train[:2000000]",
        },
    ),
    "ted-de-cs": (best, {"source": "de", "target": "cs", "train": TED}),
    "wmt19-gu-en": (best, {"source": "gu", "target": "en", "train": "tfds:wmt19_translate/gu-en"}),
    "wmt19-kk-en": (best, {"source": "kk", "target": "en", "train": "tfds:wmt19_translate/kk-en"}),
}


def get_config(variant: str = "") -> ConfigDict:
    if variant not in SETS:
        raise UserError(f"config tfds needs one of the variants {', '.join(SETS)}, as in tfds:ted-vi-en")
    system, data = SETS[variant]
    config = system.get_config()
    config.data.update(data)
    return config
