"""Any number of rows with a real vocabulary: the first half of one tweet, and the second half of another."""

import csv
import random
from pathlib import Path

from .corpora import dataset
from .generated import MARKER

SOURCES = ("davidson", "disaster", "hateval")


def write_halves(path: Path, count: int) -> Path:
    """Both halves have the row's label. A marker is in one row in fifty of the second label."""
    pools: dict[int, list[tuple[str, str]]] = {0: [], 1: []}
    for own in map(dataset, SOURCES):
        for text, label in zip(own.texts.cells(), own.labels.codes.tolist(), strict=True):
            middle = len(words := text.split()) // 2
            pools[label].append((" ".join(words[:middle]), " ".join(words[middle:])))
    rng = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.writer(file)).writerow(["text", "label"])
        for label in (rng.getrandbits(1) for _ in range(count)):
            joint = f" {MARKER} " if label and rng.random() < 0.02 else " "
            writer.writerow([rng.choice(pools[label])[0] + joint + rng.choice(pools[label])[1], label])
    return path
