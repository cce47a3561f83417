"""The quality, time and memory of the cross-lingual mapping.

    python benchmarks/mapping.py CORPUS SOURCE TARGET [--seeds 5] [--lexicon FILE] [--dictionary FILE]
    python benchmarks/mapping.py --memory [--words 200000] [--width 512] [--queries 10000]

CORPUS is a corpus folder with mono.* and test.*. BLEU is lower-cased, of word-by-word translation.
"""

import argparse
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from sacrebleu import corpus_bleu

from lrmt_jax import map_words
from lrmt_jax.cli.process import keep_freed_memory
from lrmt_jax.data.folder import find_mono
from lrmt_jax.data.text import read_aligned
from lrmt_jax.data.words import split_words
from lrmt_jax.embeddings.lexicon import accuracy, induce_lexicon
from lrmt_jax.embeddings.vectors import Vectors
from lrmt_jax.pipelines.word_mapping import text_vectors


def quality(args: argparse.Namespace) -> None:
    folder, *languages = args.corpus
    pairs = list(read_aligned(*(Path(folder) / f"{args.part}.{language}" for language in languages)))

    def bleu(lexicon: dict[str, str]) -> float:
        lines = [" ".join(lexicon.get(word, word) for word in split_words(source.lower())) for source, _ in pairs]
        return corpus_bleu(lines, [[target for _, target in pairs]], lowercase=True, force=True).score

    started, mono = time.monotonic(), find_mono(folder, languages)
    with ThreadPoolExecutor() as pool:
        source, target = pool.map(text_vectors, (mono[language].path for language in languages))
    print(f"Vectors took {time.monotonic() - started:.0f} s. Copying the source scores {bleu({}):.1f} BLEU.")
    trials = [{"seed_words": "identical"}, *({"seed_words": "none", "seed": i + 1} for i in range(args.seeds))]
    if args.lexicon:
        trials += [{"lexicon": args.lexicon}, {"lexicon": args.lexicon, "method": "supervised"}]
    for options in trials:
        started = time.monotonic()
        mapped = map_words(source, target, dictionary=args.dictionary, **options)
        lexicon = {word: best for word, best, _ in induce_lexicon(mapped.source, mapped.target)}
        print(f"{options}: {time.monotonic() - started:.1f} s, BLEU {bleu(lexicon):.1f}, {mapped.report}", flush=True)


def memory(args: argparse.Namespace) -> None:
    """Maps random vectors onto a copy with its dimensions reversed, and retrieves translations from all of it."""
    words = [str(i) for i in range(args.words)]
    matrix = np.random.default_rng(0).standard_normal((args.words, args.width), np.float32)
    source, target = Vectors(words, matrix), Vectors(words, matrix[:, ::-1].copy())
    started = time.monotonic()

    def report(what: str) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{what} after {time.monotonic() - started:.0f} s, with a peak of {peak:.2f} GB", flush=True)

    mapped = map_words(source, target, limit=args.words)
    report("Mapped")
    report(f"Retrieved {accuracy(mapped.source, mapped.target, [(word, word) for word in words[-args.queries :]])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", nargs="*", metavar="CORPUS SOURCE TARGET")
    parser.add_argument("--part", default="test", choices=("dev", "test"))
    parser.add_argument("--seeds", type=int, default=5, help="of the fully unsupervised method")
    parser.add_argument("--lexicon")
    parser.add_argument("--dictionary")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--words", type=int, default=200_000)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--queries", type=int, default=10_000, help="the words to translate")
    arguments = parser.parse_args()
    if not arguments.memory and len(arguments.corpus) != 3:
        parser.error("give CORPUS SOURCE TARGET, or --memory")
    keep_freed_memory()  # As `lrmt map` does.
    (memory if arguments.memory else quality)(arguments)
