"""Any number of distinct short rows, with a vocabulary that grows as real ones do. Needs only NumPy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from despur.core.arrays import Array, offsets_of

# A word that only rows of the second label have.
MARKER = "zorp"
# Rows are made so many at a time, to bound the memory.
_BLOCK = 100_000
_SYLLABLES = [first + second for first in "bcdfghklmnprstvw" for second in "aeio"]


def generated_rows(count: int, seed: int = 0) -> Iterator[tuple[str, int]]:
    """Yield texts of 8 to 18 words, each with its label.

    The words follow Zipf's law with no end to its tail. Some lean to a label, and a marker settles it.
    """
    rng = np.random.default_rng(seed)
    for start in range(0, count, _BLOCK):
        labels = rng.integers(2, size=min(_BLOCK, count - start))
        lengths = rng.integers(8, 19, len(labels))
        ranks = _ranks(rng, int(lengths.sum()))
        # A word leans to a label by the parity of its rank.
        leaning = (ranks > 50) & (rng.random(len(ranks)) < 0.3)
        ranks[leaning] = ranks[leaning] // 2 * 2 + np.repeat(labels, lengths)[leaning]
        distinct, numbers = np.unique(ranks, return_inverse=True)
        words = np.array([_spelling(rank) for rank in distinct.tolist()], object)[numbers]
        offsets = offsets_of(lengths)
        marked = np.flatnonzero(labels & (rng.random(len(labels)) < 0.02))
        words[offsets[marked] + rng.integers(8, size=len(marked))] = MARKER
        for row, label in enumerate(labels.tolist()):
            yield " ".join(words[offsets[row] : offsets[row + 1]]), label


def write_generated(path: Path, count: int) -> Path:
    """Write so many generated rows as a CSV file, and return its path."""
    with path.open("w") as file:
        file.write("text,label\n")
        file.writelines(f"{text},{label}\n" for text, label in generated_rows(count))
    return path


def _ranks(rng: np.random.Generator, count: int) -> Array:
    """Draw the frequency ranks of so many tokens.

    Their density falls as 1/rank up to some thousands and then as 1/rank², so that the vocabulary grows as the root of
    the tokens.
    """
    common = np.exp(rng.random(count) * np.log(8_000))
    return np.where(rng.random(count) < 0.9, common, 8_000 / (1 - rng.random(count))).astype(np.int64)


def _spelling(rank: int) -> str:
    """Return the word of a rank: its digits in base 64, each as a syllable."""
    return _SYLLABLES[rank % 64] + (_spelling(rank // 64) if rank >= 64 else "")
