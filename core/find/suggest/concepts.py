"""Candidates of like meaning and label, proposed as one set. A language model wrote the names and their examples."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from despur.core.arrays import Array, best_first

from .belief import Suggestion

_LEAST_MEMBERS, _LEAST_COSINE, _NAMED_FROM, _TIGHT = 3, 0.25, 0.5, 0.85
CONCEPTS = {
    "actors": "actor actress hanks streep deniro",
    "animals": "dog cat bird horse fish",
    "body": "hand head eyes hair mouth",
    "brands": "google apple amazon nike toyota",
    "clothes": "shirt dress shoes hat jacket",
    "colours": "red yellow green blue brown",
    "computing": "software computer email website internet",
    "countries": "japan mexico germany india canada",
    "dates": "monday january yesterday week year",
    "family": "mother father son wife children",
    "film-making": "director script scene camera plot",
    "first-names": "john mary david sarah charlie",
    "food": "pizza cookies soup cheese coffee",
    "genders": "woman man girl boy female",
    "genres": "horror comedy romance thriller drama",
    "health": "doctor hospital disease medicine cancer",
    "jobs": "teacher nurse lawyer engineer worker",
    "law": "police court crime prison judge",
    "migration": "immigrant refugee migrant border asylum",
    "money": "money price tax bank dollars",
    "music": "song album band guitar singer",
    "numbers": "two three ten million first",
    "peoples": "black white asian african latino",
    "places": "california london chicago tokyo city",
    "politics": "trump election democrats congress #maga",
    "religions": "muslim christian jewish church islam",
    "school": "school student university class exam",
    "sexuality": "gay lesbian transgender homosexual lgbt",
    "social-media": "twitter facebook video post follow",
    "sport": "football baseball team game player",
    "transport": "car train bus plane road",
    "war": "army bomb war soldier weapon",
    "weather": "rain storm wind snow hail",
}
EXAMPLES = [word for concept in CONCEPTS.values() for word in concept.split()]


@dataclass(frozen=True)
class Concept:
    name: str
    label: str
    terms: list[str]


def concepts_among(
    suspects: Sequence[Suggestion], vectors: Array, examples: Array, taken: Iterable[str]
) -> list[Concept]:
    """By average linkage. `vectors` is of the suspects and `examples` of EXAMPLES, both centred alike."""
    from scipy.cluster.hierarchy import fcluster, linkage

    found, names = list[Concept](), set(taken)
    for label in dict.fromkeys(suspect.label for suspect in suspects):
        own = np.array([at for at, one in enumerate(suspects) if one.label == label])
        if len(own) < _LEAST_MEMBERS:
            continue
        clusters = fcluster(linkage(vectors[own], "average", "cosine"), 1 - _LEAST_COSINE, "distance")
        for members in (own[clusters == one] for one in np.flatnonzero(np.bincount(clusters) >= _LEAST_MEMBERS)):
            terms = [suspects[at].term for at in members.tolist()]
            if not (base := _name(terms, vectors[members].mean(axis=0), examples)):
                continue
            names.add(name := next(one for at in count(1) if (one := base + f"-{at}" * (at > 1)) not in names))
            found.append(Concept(name, label, terms))
    return found


def _name(terms: Sequence[str], centre: Array, examples: Array) -> str | None:
    """None for terms that are neither of a known kind nor very close to one another."""
    known = examples.reshape(len(CONCEPTS), -1, examples.shape[1]).mean(axis=1)
    cosines = known @ centre / np.linalg.norm(known, axis=1) / np.linalg.norm(centre)
    first = "-".join(re.findall(r"\w+", terms[0].rpartition(":")[2])) or "symbols"
    if cosines.max() < _NAMED_FROM and np.linalg.norm(centre) < _TIGHT:
        return None
    name = list(CONCEPTS)[cosines.argmax()] if cosines.max() >= _NAMED_FROM else f"like-{first}"
    return name + "-hashtags" * (2 * sum("#" in term for term in terms) > len(terms))


def most_alike(words: Sequence[str], vectors: Array, members: Collection[str], most: int) -> list[str]:
    """The other words that are nearest to the centre of those members that are among the words."""
    is_member = np.array([word in members for word in words])
    nearest = best_first(np.where(is_member, -1, vectors @ vectors[is_member].sum(axis=0)))
    return [words[at] for at in nearest[: min(most, (~is_member).sum())].tolist()] if is_member.any() else []
