"""Small vocabularies in other toolkits' own forms."""

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from lrmt_jax.data.text import read_lines


def train_pieces(text, path, **options):
    """With SentencePiece's defaults, as OPUS-MT has them. Returns the pieces."""
    with path.open("wb") as file:
        SentencePieceTrainer.Train(
            sentence_iterator=read_lines(text),
            model_writer=file,
            vocab_size=150,
            minloglevel=2,
            character_coverage=1.0,
            **options,
        )
    model = SentencePieceProcessor(str(path))
    return [model.IdToPiece(i) for i in range(len(model))]


def joint_pieces(corpus, folder):
    """Writes source.spm and target.spm. Returns the pieces of both, in Marian's order."""
    pieces = [
        p
        for side, x in (("source", "vi"), ("target", "en"))
        for p in train_pieces(corpus / f"train.{x}", folder / f"{side}.spm")[3:]
    ]
    return list(dict.fromkeys(["</s>", "<unk>", ">>eng<<", *pieces]))
