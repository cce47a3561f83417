"""Learning subwords from text: afresh, or on top of a parent's."""

import io
import logging
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sentencepiece import SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from lrmt_jax.data.merges import frequent_merges
from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.pieces import BOS, EOS, PAD, UNK, Text
from lrmt_jax.data.subwords import BOUNDARY, FIRST_LEARNED, Subwords

logger = logging.getLogger(__name__)

SAMPLE_LINES = 200_000
_LONGEST_LINE = 1000  # Characters. SentencePiece skips lines of more than 4,192 bytes.
_LEFT_TO_BYTES = re.compile("[\x00-\x1f\x7f-\x9f▁▅]")  # Controls, and the two characters that SentencePiece reserves.


@dataclass(frozen=True)
class _Sample:
    lines: Counter[str]  # Each with its weight.
    alphabet: list[str]  # Of the sampled lines, and of the whole first text.
    boost: int  # The weight of one line of the first text.


def learn_subwords(texts: Sequence[Text], *, kind: str, size: int, decomposed: bool) -> Subwords:
    """`size` pieces, unless the text is too short or its alphabet too large for that."""
    sample = _balanced_sample(texts)
    subwords = Subwords(_train(sample, kind, size), kind=kind, decomposed=decomposed)
    if len(subwords) < size:
        logger.info("Too little text for %d subwords: the vocabulary shrinks to %d.", size, len(subwords))
    elif len(subwords) > size:
        message = "%d subwords are too few for 256 bytes and %d characters: the vocabulary grows to %d."
        logger.info(message, size, len(sample.alphabet), len(subwords))
    return subwords


def extend_subwords(
    parent: Subwords, texts: Sequence[Text], *, size: int, min_count: int, decomposed: bool
) -> Subwords:
    """The parent's pieces, then the new characters, then merges that continue from the parent's segmentation.

    Pieces copied from a fresh model would mostly go unused, because the parent's merges come first. So the fresh model
    only says when to stop: once the text is as short as that model would make it.
    """
    sample, kind = _balanced_sample(texts), parent.kind
    words: Counter[str] = Counter()
    for line, weight in sample.lines.items():
        for word in line.split(" "):
            words[word] += weight

    known, lowest = set(parent.pieces), min(parent.scores)
    characters = {character: lowest for character in sample.alphabet if character not in known}
    base = Subwords(_append(parent.model, characters), kind=kind, decomposed=decomposed)
    fresh = Subwords(_train(sample, kind, size), kind=kind, decomposed=decomposed)
    segmented = _segment(base, words)
    excess = _length(segmented) - _length(_segment(fresh, words))
    merges = frequent_merges(segmented, saving=excess, min_count=min_count * sample.boost, limit=size)
    return Subwords(_append(base.model, _merge_scores(base, merges)), kind=kind, decomposed=decomposed)


def _training_lines(text: Text) -> Iterator[str]:
    for raw in text():
        line = _LEFT_TO_BYTES.sub(" ", normalise(raw))
        for start in range(0, len(line), _LONGEST_LINE):
            if part := normalise(line[start : start + _LONGEST_LINE]):
                yield part


def _reservoir(lines: Iterable[str]) -> tuple[list[str], set[str]]:
    """A uniform sample that is the same every time, and the characters of all lines."""
    rng = random.Random(0)
    kept: list[str] = []
    characters: set[str] = set()
    for seen, line in enumerate(lines, 1):
        characters.update(line)
        if seen <= SAMPLE_LINES:
            kept.append(line)
        elif (slot := int(rng.random() * seen)) < SAMPLE_LINES:
            kept[slot] = line
    return kept, characters


def _balanced_sample(texts: Sequence[Text]) -> _Sample:
    """Weights the first text up until it counts as much as the largest."""
    own, alphabet = _reservoir(_training_lines(texts[0]))
    others = [_reservoir(_training_lines(text))[0] for text in texts[1:]]
    lengths = [sum(map(len, lines)) for lines in [own, *others]]
    boost = round(max(lengths) / lengths[0]) if own else 1
    weighted = Counter({line: count * boost for line, count in Counter(own).items()})
    for lines in others:
        weighted.update(lines)
        alphabet.update("".join(lines))
    return _Sample(weighted, sorted(alphabet - {" "} | {BOUNDARY}), boost)


def _train(sample: _Sample, kind: str, size: int) -> bytes:
    size = max(size, FIRST_LEARNED + len(sample.alphabet) * 3 // 2)  # Room for one merge to every two characters.
    lines = sample.lines or {".": 1}  # The trainer refuses to run on nothing.
    output = io.BytesIO()
    SentencePieceTrainer.Train(
        sentence_iterator=(f"{line}\t{weight}" for line, weight in lines.items()),
        input_format="tsv",
        model_writer=output,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        character_coverage=1.0,
        byte_fallback=True,
        pad_id=PAD,
        unk_id=UNK,
        bos_id=BOS,
        eos_id=EOS,
        num_threads=1,  # Unigram scores depend on the order of their sums.
        minloglevel=2,
    )
    return _cover(output.getvalue(), sample.alphabet, size)


def _cover(model: bytes, alphabet: list[str], size: int) -> bytes:
    """Gives the characters that the sample missed a piece each, in place of the last merges if the model is full."""
    proto = ModelProto.FromString(model)
    known, lowest = {piece.piece for piece in proto.pieces}, min(piece.score for piece in proto.pieces)
    missing = {character: lowest for character in alphabet if character not in known}
    merged = [i for i in range(FIRST_LEARNED, len(proto.pieces)) if len(proto.pieces[i].piece) > 1]
    for _ in range(len(proto.pieces) + len(missing) - size):
        del proto.pieces[merged.pop()]
    return _append(proto.SerializeToString(), missing)


def _append(model: bytes, scores: Mapping[str, float]) -> bytes:
    proto = ModelProto.FromString(model)
    for piece, score in scores.items():
        proto.pieces.add(piece=piece, score=score)
    proto.trainer_spec.vocab_size = len(proto.pieces)
    return proto.SerializeToString()


def _segment(subwords: Subwords, words: Counter[str]) -> list[tuple[list[str], int]]:
    rows = subwords.encode(list(words))
    return [([subwords.pieces[i] for i in row], count) for row, count in zip(rows, words.values(), strict=True)]


def _length(segmented: list[tuple[list[str], int]]) -> int:
    return sum(len(pieces) * count for pieces, count in segmented)


def _merge_scores(base: Subwords, merges: list[tuple[str, str]]) -> dict[str, float]:
    """BPE applies the new merges in order after the old ones. Unigram prefers each new piece to its two halves."""
    scores, lowest = dict(zip(base.pieces, base.scores, strict=True)), min(base.scores)
    for rank, (left, right) in enumerate(merges, 1):
        scores.setdefault(left + right, lowest - rank if base.kind == "bpe" else scores[left] + scores[right] + 1)
    return dict(list(scores.items())[len(base) :])
