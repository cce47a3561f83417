"""Whether systems differ by more than chance: paired bootstrap resampling (Koehn, 2004)."""

import contextlib
import logging
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from lrmt_jax.metrics.scores import check_aligned, prepared_metrics, signatures, tokenized_bleu


def compare(
    systems: Mapping[str, Sequence[str]], references: Sequence[str], language: str, tokenized: bool = False
) -> list[dict[str, Any]]:
    """One row a system: its `name`, what `score` gives, and two more keys for each metric.

    `bleu_ci` and `chrf_ci` are half the width of the 95% interval, as in "30.1 ± 1.2". `bleu_p` and `chrf_p` are
    p-values against the first system, and None for that one. sacrebleu draws 1,000 resamples with a fixed seed.
    `tokenized` adds the metric `tokenized_bleu`.
    """
    if not systems:
        return []
    for name, hypotheses in systems.items():
        check_aligned(name, hypotheses, references)
    rows: list[dict[str, Any]] = [{"name": name} for name in systems]
    _test(rows, list(systems.items()), prepared_metrics(tuple(references), language))
    if tokenized:
        metric, split = tokenized_bleu(references, language)
        _test(rows, [(name, list(map(split, lines))) for name, lines in systems.items()], {"tokenized_bleu": metric})
    return rows


def over_seeds(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One row for one system's several runs: the mean scores and intervals, their `_sd`, and the largest p-value."""
    row = dict(rows[0]) | {"seeds": len(rows)}
    for key in (key.removesuffix("_ci") for key in rows[0] if key.endswith("_ci")):
        scores, intervals, ps = ([seed[key + suffix] for seed in rows] for suffix in ("", "_ci", "_p"))
        row |= {key: statistics.fmean(scores), f"{key}_ci": statistics.fmean(intervals)}
        row |= {
            f"{key}_p": None if None in ps else max(ps),
            f"{key}_sd": statistics.stdev(scores) if rows[1:] else None,
        }
    return row


def _test(rows: list[dict[str, Any]], systems: list[tuple[str, Sequence[str]]], metrics: dict[str, Metric]) -> None:
    with _quiet():
        _, columns = PairedTest(systems, metrics, references=None, test_type="bs", n_jobs=1)()
    del columns["System"]
    for key, results in zip(metrics, columns.values(), strict=True):
        for row, result in zip(rows, results, strict=True):
            row |= signatures(metrics) | _cells(key, result, results[0], len(systems[0][1]))


def _cells(key: str, result: Any, baseline: Any, lines: int) -> dict[str, float | None]:
    p = result.p_value
    # sacrebleu counts the resamples that differ strictly more than the real scores do. With identical systems, or a
    # single line, none can, and it reports its smallest p-value where there is no evidence at all.
    if p is not None and (result.score == baseline.score or lines == 1):
        p = 1.0
    return {key: float(result.score), f"{key}_ci": float(result.ci), f"{key}_p": p}


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("sacrebleu")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
