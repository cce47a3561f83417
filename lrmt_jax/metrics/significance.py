"""Whether systems differ by more than chance: paired bootstrap resampling (Koehn, 2004)."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sacrebleu.significance import PairedTest

from lrmt_jax.metrics.scores import check_aligned, prepared_metrics, signatures


def compare(systems: Mapping[str, Sequence[str]], references: Sequence[str], language: str) -> list[dict[str, Any]]:
    """One row a system: its `name`, what `score` gives, and two more keys for each metric.

    `bleu_ci` and `chrf_ci` are half the width of the 95% interval, as in "30.1 ± 1.2". `bleu_p` and `chrf_p` are
    p-values against the first system, and None for that one. sacrebleu draws 1,000 resamples with a fixed seed.
    """
    if not systems:
        return []
    for name, hypotheses in systems.items():
        check_aligned(name, hypotheses, references)
    metrics = prepared_metrics(tuple(references), language)
    with _quiet():
        _, columns = PairedTest(list(systems.items()), metrics, references=None, test_type="bs", n_jobs=1)()
    rows: list[dict[str, Any]] = [{"name": name, **signatures(metrics)} for name in columns.pop("System")]
    for key, results in zip(metrics, columns.values(), strict=True):
        for row, result in zip(rows, results, strict=True):
            row |= _cells(key, result, results[0], len(references))
    return rows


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
