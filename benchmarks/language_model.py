"""Time and peak memory of a 4-gram model of text that is drawn at random from a corpus folder's words.

Each word follows the one before as it does in the corpus, or, one time in four, is any word of a Zipf vocabulary of
500,000. That gives more distinct n-grams than real text of the same length has.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lrmt_jax.data.text import read_lines
from lrmt_jax.smt.arrays import number, offsets_of
from lrmt_jax.smt.kneser_ney import estimate_language_model

LENGTH, LINES, RARE_WORDS = 20, 50_000, 500_000


def draw_text(corpus: Path, language: str, tokens: int) -> Iterator[list[str]]:
    words, text = number(line.split() for path in corpus.glob(f"*.{language}*") for line in read_lines(path))
    rng, counts = np.random.default_rng(1), np.bincount(text.values)
    followers, starts = np.roll(text.values, -1)[np.argsort(text.values)], offsets_of(counts)
    names = np.array(words + [f"rare{i}" for i in range(RARE_WORDS)], object)
    for done in range(0, tokens // LENGTH, LINES):
        lines = min(LINES, tokens // LENGTH - done)
        columns, word = [], rng.choice(text.values, lines)
        for _ in range(LENGTH):
            word = followers[starts[word] + rng.integers(counts[word])]
            rare = len(words) - 1 + (RARE_WORDS ** rng.random(lines)).astype(int)
            columns.append(np.where(rng.random(lines) < 0.25, rare, word))
        yield from names[np.stack(columns, axis=1)].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("language")
    parser.add_argument("--tokens", type=int, default=20_000_000)
    flags, start = parser.parse_args(), time.perf_counter()
    model = estimate_language_model(draw_text(flags.corpus, flags.language, flags.tokens))
    print(f"{len(model.ngrams.suffixes):,} n-grams in {time.perf_counter() - start:.0f} s, drawing the text included")
    print(
        f"{time.process_time():.0f} s of CPU, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB"
    )


if __name__ == "__main__":
    main()
