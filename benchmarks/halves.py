"""Any number of rows with a real vocabulary: the first half of one tweet, and the second half of another."""

import csv
import random
from pathlib import Path

from .corpora import dataset
from .generated import MARKER

SOURCES = ("davidson", "disaster", "hateval")


def write_halves(path: Path, count: int) -> Path:
    """Write so many rows as a CSV file, and return its path.

    Both halves have the row's label. A marker is in one row in fifty of the second label.
    """
    halves = _halves_by_label()
    rng = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for _row in range(count):
            label = rng.getrandbits(1)
            joint = f" {MARKER} " if label and rng.random() < 0.02 else " "
            first_half, _ = rng.choice(halves[label])
            _, second_half = rng.choice(halves[label])
            writer.writerow([first_half + joint + second_half, label])
    return path


def _halves_by_label() -> dict[int, list[tuple[str, str]]]:
    """Return the two halves of every tweet, under its label."""
    halves: dict[int, list[tuple[str, str]]] = {0: [], 1: []}
    for source in map(dataset, SOURCES):
        for text, label in zip(source.texts.cells(), source.labels.codes.tolist(), strict=True):
            words = text.split()
            middle = len(words) // 2
            halves[label].append((" ".join(words[:middle]), " ".join(words[middle:])))
    return halves
