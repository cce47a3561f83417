"""Map two languages' word vectors into one space, and write the lexicon that it gives."""

import argparse
from pathlib import Path

from lrmt_jax.cli.streams import add_encoding, write_output
from lrmt_jax.errors import UserError
from lrmt_jax.storage.files import write_json

OPTIONS = ("method", "seed_words", "lexicon", "dictionary", "vectors", "kind", "width", "limit", "encoding", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="raw text, or vectors in a .vec or .bin file")
    add("target", metavar="TARGET", help="the same, in the other language")
    add("--output", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    add("--method", default="robust", help="robust (default), robust:paper, self_learning, supervised or orthogonal")
    add("--lexicon", metavar="FILE", help="word pairs to start from")
    add("--seed-words", help="identical (default without --lexicon), numerals or none")
    add("--dictionary", metavar="FILE", help="word pairs to measure accuracy on")
    add("--vectors", action="store_true", help="both files are vectors, whatever their names")
    add("--kind", default="word2vec", help="of the vectors learned from text: word2vec (default) or fasttext")
    add("--width", type=int, default=100, help="their dimensions (default: 100)")
    add("--limit", type=int, default=200_000, metavar="WORDS", help="the commonest of each language (default: 200000)")
    add("--seed", type=int, default=1)
    add_encoding(parser)


def main(args: argparse.Namespace) -> None:
    if args.output.exists() and any(args.output.iterdir()):
        raise UserError(f"{args.output} is not empty: give a new folder in --output")
    from lrmt_jax.embeddings.files import vector_lines
    from lrmt_jax.embeddings.lexicon import induce_lexicon
    from lrmt_jax.embeddings.quality import FAILED_BELOW
    from lrmt_jax.pipelines.word_mapping import map_words

    mapped = map_words(args.source, args.target, **{key: getattr(args, key) for key in OPTIONS})
    args.output.mkdir(parents=True, exist_ok=True)
    write_output(str(args.output / "source.vec"), vector_lines(mapped.source))
    write_output(str(args.output / "target.vec"), vector_lines(mapped.target))
    entries = induce_lexicon(mapped.source, mapped.target)
    write_output(str(args.output / "lexicon.tsv"), (f"{f}\t{e}\t{score:.4f}" for f, e, score in entries))
    write_json(args.output / "results.json", mapped.report)
    if (tested := mapped.report.get("dictionary")) and tested["words"]:
        print(f"Accuracy: {tested['accuracy']:.1%} of {tested['words']:,} dictionary words")
    elif tested:
        print("Accuracy: no dictionary entry outside the lexicon has vectors for both its words")
    print(f"Agreement: {mapped.report['agreement']:.2f} (a mapping has failed below {FAILED_BELOW})")
    print(f"Wrote {args.output}")
    if mapped.report["failed"]:
        raise UserError("the mapping has failed: give more text, text on the same subjects, or a larger --lexicon")
