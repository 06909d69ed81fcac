"""Candidates of like meaning and label, proposed as one set. A language model wrote the names and their examples."""

import re
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, argsort_descending

from .belief import Suggestion

_MIN_MEMBERS = 3
# Two clusters are merged while the mean cosine between their terms is at least this.
_MIN_COSINE = 0.25
# A cluster takes the name of a known concept if their centres have this cosine.
_NAMING_COSINE = 0.5
# Any other cluster is kept only if the mean of its unit vectors is this long, as it is for very close terms.
_TIGHT_NORM = 0.85

# The known concepts by name. Each must have the same number of example words.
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
EXAMPLES = [word for examples in CONCEPTS.values() for word in examples.split()]


@dataclass(frozen=True)
class Concept:
    """Terms of like meaning that lean to one label, with a name for their set."""

    name: str
    label: str
    terms: list[str]


def concepts_among(
    suspects: Sequence[Suggestion], vectors: Array, examples: Array, taken: Iterable[str]
) -> list[Concept]:
    """Cluster each label's suspects by average linkage, and name the clusters with names that are not `taken`.

    `vectors` are the embeddings of the suspects and `examples` those of EXAMPLES, both centred alike.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    concepts = []
    used_names = set(taken)
    for label in dict.fromkeys(suspect.label for suspect in suspects):
        of_label = np.array([index for index, suspect in enumerate(suspects) if suspect.label == label])
        if len(of_label) < _MIN_MEMBERS:
            continue
        clusters = fcluster(linkage(vectors[of_label], "average", "cosine"), 1 - _MIN_COSINE, "distance")
        for cluster in np.flatnonzero(np.bincount(clusters) >= _MIN_MEMBERS):
            members = of_label[clusters == cluster]
            terms = [suspects[index].term for index in members.tolist()]
            base_name = _cluster_name(terms, vectors[members].mean(axis=0), examples)
            if base_name:
                name = _unused_name(base_name, used_names)
                used_names.add(name)
                concepts.append(Concept(name, label, terms))
    return concepts


def most_alike(words: Sequence[str], vectors: Array, members: Collection[str], most: int) -> list[str]:
    """Return the other words that are nearest to the centre of those members that are among the words."""
    is_member = np.array([word in members for word in words])
    if not is_member.any():
        return []
    similarities = np.where(is_member, -1, vectors @ vectors[is_member].sum(axis=0))
    nearest = argsort_descending(similarities)[: min(most, (~is_member).sum())]
    return [words[index] for index in nearest.tolist()]


def _cluster_name(terms: Sequence[str], centre: Array, examples: Array) -> str | None:
    """Return a name for some terms, or None if they are neither of a known concept nor very close to one another."""
    known_centres = examples.reshape(len(CONCEPTS), -1, examples.shape[1]).mean(axis=1)
    cosines = known_centres @ centre / np.linalg.norm(known_centres, axis=1) / np.linalg.norm(centre)
    if cosines.max() < _NAMING_COSINE and np.linalg.norm(centre) < _TIGHT_NORM:
        return None
    if cosines.max() >= _NAMING_COSINE:
        name = list(CONCEPTS)[cosines.argmax()]
    else:
        _, _, without_field = terms[0].rpartition(":")
        name = "like-" + ("-".join(re.findall(r"\w+", without_field)) or "symbols")
    hashtags = sum("#" in term for term in terms)
    return f"{name}-hashtags" if 2 * hashtags > len(terms) else name


def _unused_name(base_name: str, used_names: Container[str]) -> str:
    """Return the name, or else the first of name-2, name-3 and so on that is free."""
    name = base_name
    number = 1
    while name in used_names:
        number += 1
        name = f"{base_name}-{number}"
    return name
