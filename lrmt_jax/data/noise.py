"""Makes the inputs of denoising and of the masked language model from clean rows (Lample and Conneau, 2019)."""

import dataclasses

import numpy as np

from lrmt_jax.data.vocabulary import EOS, PAD, SPECIALS, UNK

MASK = UNK  # Subwords never need it, and search never writes it.
MASKED = 0.15


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise:
    """Shuffles, drops and blanks the tokens of each sentence of a row. Its EOS stays last."""

    shuffle: float = 3.0  # each token's position is raised by up to this, before they are sorted
    drop: float = 0.1
    blank: float = 0.1

    def __call__(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The noisy rows, and the clean ones."""
        length, ends = rows.shape[1], rows == EOS
        words = (rows != PAD) & ~ends
        sentences = np.arange(len(rows))[:, None] * (length + 1) + ends.cumsum(axis=1) - ends
        places = np.where(words, np.arange(length) + self.shuffle * random.random(rows.shape), np.inf)
        noisy = np.take_along_axis(rows, np.lexsort((places, sentences)), axis=1)
        draws, highest = random.random(rows.shape), np.zeros(rows.size + len(rows))
        np.maximum.at(highest, sentences[words], draws[words])
        dropped = words & (draws < np.minimum(self.drop, highest[sentences]))  # One token always remains.
        noisy[words & (random.random(rows.shape) < self.blank)] = MASK
        noisy[dropped] = PAD
        return np.take_along_axis(noisy, np.argsort(dropped, axis=1, kind="stable"), axis=1), rows


@dataclasses.dataclass(frozen=True)
class Masking:
    """Picks tokens to predict. Of those, 80% become the mask, 10% another token, and 10% stay."""

    vocabulary_size: int

    def __call__(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The input, and the picked tokens with padding between them. A row has at least one."""
        draws = np.where((rows != PAD) & (np.arange(rows.shape[1]) > 0), random.random(rows.shape), 1)
        picked = (draws < MASKED) | (draws == draws.min(axis=1, keepdims=True))
        fates, others = random.random(rows.shape), random.integers(len(SPECIALS), self.vocabulary_size, rows.shape)
        replaced = np.select([fates < 0.8, fates < 0.9], [MASK, others], rows).astype(rows.dtype)
        return np.where(picked, replaced, rows), np.where(picked, rows, PAD)
