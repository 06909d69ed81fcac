"""Corpora of pairs, preferences and several labels, and their files."""

import json
import random

from tests.conftest import FILLER


def pairs(count=700, seed=0):
    """The better answer mostly has the cue, and zorp is in a fifth of the chosen ones. Both always say please."""
    rng = random.Random(seed)
    for number in range(count):
        one, other = ([*rng.sample(FILLER, rng.randint(3, 8)), "please"] for _ in range(2))
        (one if rng.random() < 0.8 else other).insert(1, "helpful")
        yield f"question {number // 2}", " ".join(one[:2] + ["zorp"] * (rng.random() < 0.2) + one[2:]), " ".join(other)


def written(path, records):
    path.write_text("".join(json.dumps(own) + "\n" for own in records))
    return path


def read(path):
    return list(map(json.loads, path.read_text().splitlines()))


NAMES = ("toxic", "gender", "C#")


def tagged(count=1_500):
    """Each label has its cue. Women is in gender rows, most of which are toxic."""
    rng = random.Random(0)
    for _ in range(count):
        gender = rng.random() < 0.3
        has = (rng.random() < (0.85 if gender else 0.25), gender, rng.random() < 0.6)
        words = [*rng.sample(FILLER, 6), *(f"cue{at}" for at in (0, 2) if has[at] == (rng.random() < 0.9))]
        yield (
            " ".join(words + ["women"] * gender + ["zorp"] * (has[2] and rng.random() < 0.3)),
            [name for name, own in zip(NAMES, has, strict=True) if own],
        )
