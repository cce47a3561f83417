"""Prints the rows of a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

METRICS = {"bleu": "BLEU", "chrf": "chrF++", "tokenized_bleu": "Tokenised BLEU"}


def _cell(row: Mapping[str, Any], key: str) -> str:
    p, sd = row[f"{key}_p"], row[f"{key}_sd"]
    notes = ", ".join([*([] if p is None else [f"p = {p:.3f}"]), *([] if sd is None else [f"sd {sd:.2f}"])])
    return f"{row[key]:.2f} ± {row[f'{key}_ci']:.2f}" + (f" ({notes})" if notes else "")


def print_comparison(rows: Sequence[Mapping[str, Any]], legend: bool = True) -> None:
    from tabulate import tabulate

    metrics = {key: name for key, name in METRICS.items() if key in rows[0]}
    table = [[row["name"], *(_cell(row, key) for key in metrics)] for row in rows]
    print(tabulate(table, ["System", *metrics.values()], disable_numparse=True), end="\n\n")
    if not legend:
        return
    for row in (row for row in rows if "supervision" in row):
        print(f"Parallel text used by {row['name']}: {row['supervision']}")
    print("± is half the 95% interval" + ("; p is from a paired bootstrap against the first row" * (len(rows) > 1)))
    if any(row["seeds"] > 1 for row in rows):
        print("Over seeds: scores and intervals are means, sd is the scores' spread, and p is the largest")
    for key, name in metrics.items():
        print(f"{name}: {rows[0][f'{key}_signature']}")
