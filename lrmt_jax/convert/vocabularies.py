"""Another toolkit's vocabulary in our order of ids, and the rows of its tables to match."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from lrmt_jax.data.codes import JOINER, Codes
from lrmt_jax.data.orthography import writing_system
from lrmt_jax.data.pieces import BOS, EOS, PAD, SPECIALS, UNK, Vocabulary
from lrmt_jax.data.subwords import BOUNDARY, Subwords
from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError

NEVER = 30.0  # lowers the logit of a piece that the model didn't have, so that no probability changes
_Piece = ModelProto.SentencePiece
_LANGUAGE_TAG = re.compile(r">>\w+<<")  # with which OPUS-MT's multilingual models are told their target
_CONTROL = re.compile(r"<s>|<special\d+>")


class Adapted(NamedTuple):
    vocabulary: Vocabulary
    rows: np.ndarray  # for each of our ids, the other toolkit's, or -1
    size: int  # of its tables

    def table(self, theirs: np.ndarray, start: int | None = None) -> np.ndarray:
        """A new piece reads as unknown. `start` is their id of the decoder's first input."""
        if len(theirs) != self.size:
            raise ValueError(f"a vocabulary of {self.size} pieces doesn't fit a table of {len(theirs)}")
        rows = np.where(self.rows < 0, self.rows[UNK], self.rows)
        rows[BOS] = rows[BOS] if start is None else start
        return np.asarray(theirs, np.float32)[rows]

    def bias(self, theirs: np.ndarray, start: int | None = None) -> np.ndarray:
        return self.table(np.ravel(theirs), start) - NEVER * (self.rows < 0)


def _adapted(vocabulary: Vocabulary, names: Sequence[str], theirs: Sequence[str], start: int | None) -> Adapted:
    """`names` are what they call each of our pieces. BOS keeps their "<s>" only if that starts their sentences."""
    ids = {piece: i for i, piece in enumerate(theirs)}
    if not {SPECIALS[UNK], SPECIALS[EOS]} <= ids.keys():
        raise ValueError("its vocabulary needs the pieces <unk> and </s>")
    rows = np.array([ids.get(name, -1) for name in names])
    rows[BOS] = rows[BOS] if start == rows[BOS] else -1
    return Adapted(vocabulary, rows, len(theirs))


def _alias(piece: str) -> str:
    """For a piece that only holds a place in the softmax. With its space, no text is ever split into it."""
    return f"{piece} "


def untagged(piece: str) -> str:
    """The other toolkit's name for a piece, which differs for a language's tag."""
    return piece[1:] if piece.startswith(BOUNDARY) and _LANGUAGE_TAG.fullmatch(piece[1:]) else piece


def pieces_of(model: Path) -> list[str]:
    return [piece.piece for piece in ModelProto.FromString(model.read_bytes()).pieces]


def from_sentencepiece(model: Path, theirs: Sequence[str], written: bool, start: int | None = None) -> Adapted:
    """It splits text as `model` does. One that is `written` also has every other piece of `theirs`."""
    proto = ModelProto.FromString(model.read_bytes())
    spec = proto.trainer_spec
    if spec.model_type not in (spec.UNIGRAM, spec.BPE) or spec.treat_whitespace_as_suffix:
        raise ValueError(f"{model.name} is neither a plain unigram model nor a BPE one")
    kinds = {PAD: _Piece.CONTROL, UNK: _Piece.UNKNOWN, BOS: _Piece.CONTROL, EOS: _Piece.CONTROL}
    pieces = [_Piece(piece=name, type=kinds[i]) for i, name in enumerate(SPECIALS)]
    pieces += [_Piece(piece=f"<0x{byte:02X}>", type=_Piece.BYTE) for byte in range(256)]
    pieces += [p for p in proto.pieces if p.type in (_Piece.NORMAL, _Piece.USER_DEFINED, _Piece.UNUSED)]
    names, lowest = [p.piece for p in pieces], min(p.score for p in proto.pieces)
    tags = {name for name in names if untagged(name) != name}  # in a model that we have exported
    known = set(names) - {SPECIALS[BOS]} if start is None or theirs[start] != SPECIALS[BOS] else set(names)
    names = list(map(untagged, names))
    for name in (name for name in theirs if name not in known and BOUNDARY + name not in tags):
        if _LANGUAGE_TAG.fullmatch(name) and not written:
            pieces.append(_Piece(piece=BOUNDARY + name, type=_Piece.USER_DEFINED))
        elif written:
            pieces.append(_Piece(piece=_alias(name) if name in SPECIALS else name, score=lowest, type=_Piece.UNUSED))
        names += [name] * (len(pieces) - len(names))
    ours = ModelProto(pieces=pieces, trainer_spec=spec, normalizer_spec=proto.normalizer_spec)
    ids = {f"{name}_id": i for name, i in {"pad": PAD, "unk": UNK, "bos": BOS, "eos": EOS}.items()}
    texts = {key.replace("_id", "_piece"): SPECIALS[i] for key, i in ids.items()}
    ours.trainer_spec.MergeFrom(type(spec)(byte_fallback=True, vocab_size=len(pieces), **ids, **texts))
    kind = "bpe" if spec.model_type == spec.BPE else "unigram"
    return _adapted(Subwords(ours.SerializeToString(), kind=kind, decomposed=False), names, theirs, start)


def from_tokens(theirs: Sequence[str], codes: Path | None, language: str) -> Adapted:
    """For a model of Moses's tokens. Whether those were lower-cased, for one, shows in the pieces."""
    from lrmt_jax.data.tokeniser import Tokeniser
    from lrmt_jax.data.truecased import Truecased

    if not codes and any(piece.endswith(JOINER) for piece in theirs):
        raise UserError("this model's pieces are from BPE: give the file of its merges in --codes")
    if any(piece.startswith(BOUNDARY) for piece in theirs[:100]):
        raise UserError("this model's pieces are from SentencePiece: put source.spm and target.spm beside it")
    merges = [line.split(" ")[:2] for line in (read_lines(codes) if codes else ()) if " " in line]
    merges = [pair for pair in merges if pair[0] != "#version:"]
    names = [*SPECIALS, *(piece for piece in theirs if piece not in SPECIALS or piece == SPECIALS[BOS])]
    pieces = [*SPECIALS, *(_alias(name) if _CONTROL.fullmatch(name) else name for name in names[len(SPECIALS) :])]
    text = "".join(theirs)
    signs = {
        "escapes": "&apos;" not in text and "&quot;" not in text,
        "case": text == text.lower(),
        "accents": not any(unicodedata.category(c) == "Mn" for c in set(unicodedata.normalize("NFD", text))),
    }
    inner = Codes(pieces, merges, [fold for fold, seen in signs.items() if seen])
    tokeniser = Tokeniser(language, writing_system(theirs[:2000]), capitalised=signs["case"])
    return _adapted(Truecased(inner, tokeniser), names, theirs, None)
