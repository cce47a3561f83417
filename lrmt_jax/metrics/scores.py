"""Corpus BLEU and chrF++, as sacrebleu computes them."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from lrmt_jax.data.orthography import writing_system
from lrmt_jax.data.words import split_words
from lrmt_jax.errors import UserError

_CHINESE_LABELS = {"zh", "zho", "chi", "cmn", "yue", "wuu", "lzh", "chinese"}
_TOKENIZERS = {"chinese": "zh", "unspaced": "char", "spaced": "13a"}


def score(hypotheses: Sequence[str], references: Sequence[str], language: str) -> dict[str, Any]:
    """`bleu`, `chrf`, `bleu_signature` and `chrf_signature`. `language` is the references' label, and may be empty."""
    check_aligned("The translation", hypotheses, references)
    metrics = prepared_metrics(tuple(references), language)
    scores = {name: float(metric.corpus_score(list(hypotheses), None).score) for name, metric in metrics.items()}
    return scores | signatures(metrics)


@functools.lru_cache(maxsize=2)
def prepared_metrics(references: tuple[str, ...], language: str) -> dict[str, Metric]:
    """Metrics that hold the references' n-grams. Kept, because every validation scores against the same lines."""
    return {
        # `force` only stops a warning about hypotheses that look tokenised.
        "bleu": BLEU(tokenize=_tokenizer(references, language), force=True, references=[references]),
        "chrf": CHRF(word_order=2, references=[references]),
    }


def bleu_tokenizer(references: Sequence[str], language: str) -> Callable[[str], list[str]]:
    """Splits a line as `score` does."""
    tokenizer = BLEU(tokenize=_tokenizer(references, language)).tokenizer
    return lambda line: tokenizer(line).split()


def tokenized_bleu(references: Sequence[str], language: str) -> tuple[Metric, Callable[[str], str]]:
    """BLEU as older papers give it, and how to split its hypotheses: by Moses's rules, or into Chinese words."""
    from sacremoses import MosesTokenizer

    kind, moses = _tokenizer(references, language), MosesTokenizer(_base(language) or "en")

    def split(line: str) -> str:
        return " ".join(split_words(line, chinese=True) if kind == "zh" else moses.tokenize(line, escape=False))

    metric = BLEU(tokenize="char" if kind == "char" else "none", force=True, references=[list(map(split, references))])
    return metric, split


def signatures(metrics: dict[str, Metric]) -> dict[str, str]:
    return {f"{name}_signature": str(metric.get_signature()) for name, metric in metrics.items()}


def check_aligned(name: str, hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if len(hypotheses) != len(references):
        raise UserError(f"{name} has {len(hypotheses)} lines and the reference has {len(references)}: they must match.")
    if not references:
        raise UserError("There is nothing to score: the reference has no lines.")


def _base(language: str) -> str:
    return re.split("[-_]", language.lower())[0]


def _tokenizer(references: Sequence[str], language: str) -> str:
    # Other scripts are not told by label: "my" or "lo" may be anyone's name for anything.
    if _base(language) in _CHINESE_LABELS:
        return "zh"
    return _TOKENIZERS[writing_system(references)]
