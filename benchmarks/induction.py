"""Time and peak memory of phrase-table induction, on a corpus folder's phrases with random vectors."""

import argparse
import resource
import time
from pathlib import Path

import numpy as np

from lrmt_jax.data.text import read_lines
from lrmt_jax.smt.collection import Collection, collect_phrases
from lrmt_jax.smt.induction import Embedded, Induction, embed, induce_table


def side(corpus: Path, language: str, phrases: int, width: int) -> Embedded:
    sentences = (line.split() for path in corpus.glob(f"mono.{language}*") for line in read_lines(path))
    # Any repeated bigram joins, so that a small corpus has phrases enough.
    inventory = collect_phrases(sentences, Collection(phrases, threshold=0, min_count=1))
    vectors = np.random.default_rng(1).standard_normal((len(inventory.words), width), np.float32)
    return embed(inventory, inventory.words, vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("languages", nargs=2)
    parser.add_argument("--phrases", type=int, default=30_000)
    parser.add_argument("--width", type=int, default=512)
    flags = parser.parse_args()
    source, target = (side(flags.corpus, language, flags.phrases, flags.width) for language in flags.languages)
    start, cpu = time.perf_counter(), time.process_time()
    table = induce_table(source, target, Induction())
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(source.phrase_vectors):,} × {len(target.phrase_vectors):,} phrases, {len(table):,} pairs kept")
    print(f"{seconds:.0f} s, {cpu:.0f} s of CPU, peak {peak:.2f} GiB")


if __name__ == "__main__":
    main()
