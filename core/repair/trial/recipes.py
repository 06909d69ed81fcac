"""What is done to the training rows in an arm, and all that decides a model."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import Role
from despur.core.display import listed, unbound
from despur.core.errors import InputError
from despur.core.models.families import family_of
from despur.core.models.model import Model
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData, WordVectors
from despur.core.models.vector_store import key_of
from despur.core.progress import Progress
from despur.core.repair.remedies.registry import REMEDIES
from despur.core.repair.remedies.repair import RemedyInput, Repair, remedy_named

BASELINE = "baseline"
# Manifests have these keys, and the id of every stored model is a hash of them, whatever its remedy.
_ALWAYS_WRITTEN = ("rate", "keep")


@dataclass(frozen=True)
class Treatment:
    """What is done to the training rows in one arm."""

    remedy: str | None = None
    terms: tuple[str, ...] = ()
    options: tuple[tuple[str, float], ...] = ()
    """Those of the remedy's own that were given, by name."""
    control: str | None = None
    """For a control: whether it copies the remedy's change in label `balance`, or only in `size`."""
    plan: tuple[tuple[str, str], ...] = ()
    """Each term with its own remedy."""
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each term that is spurious only for some labels, with those."""
    added: str | None = None
    """The name under which the workspace keeps the user's own rows."""
    new_rows: tuple[tuple[str, ...], ...] = field(default=(), compare=False, repr=False)
    """Those rows, once they are loaded."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        options = {
            name: value
            for name, value in stored.items()
            if name not in ("remedy", "terms", "control", "plan", "labels", "added")
        }
        given = tuple(sorted((name, float(value)) for name, value in options.items() if value is not None))
        return cls(
            stored["remedy"],
            tuple(stored["terms"]),
            given,
            stored["control"],
            tuple(map(tuple, stored.get("plan", ()))),
            tuple((term, tuple(own)) for term, own in stored.get("labels", ())),
            stored.get("added"),
        )

    def to_json(self) -> dict[str, Any]:
        further = {
            name: own
            for name, own in (
                ("plan", list(map(list, self.plan))),
                ("labels", list(map(list, self.labels))),
                ("added", self.added),
            )
            if own
        }
        options = dict.fromkeys(_ALWAYS_WRITTEN) | dict(self.options)
        return {"remedy": self.remedy, "terms": list(self.terms), **options, "control": self.control, **further}

    @property
    def name(self) -> str:
        return BASELINE if self.remedy is None else self.remedy + "-control" * bool(self.control)

    @property
    def role(self) -> str:
        return BASELINE if self.remedy is None else "control" if self.control else "remedy"

    @property
    def treats_model(self) -> bool:
        return self.remedy is not None and REMEDIES[self.remedy].treats_model

    def remedy_of(self, term: str) -> str | None:
        return dict(self.plan).get(term, self.remedy)

    def overreach(self) -> dict[str, str]:
        """By term, how it would act on a label that the term was not marked spurious for."""
        remedies = {term: (self.remedy_of(term), labels) for term, labels in self.labels}
        return {
            term: f"{remedy} takes {unbound(term)} from every label, and it is spurious only for {listed(labels)}"
            for term, (remedy, labels) in remedies.items()
            if remedy and not REMEDIES[remedy].heeds_labels and not self.control
        }

    def input_of(self, data: TrainingData) -> RemedyInput:
        return RemedyInput(
            data.rows,
            data.task,
            self.terms,
            data.seed,
            dict(self.options),
            self.new_rows,
            dict(self.plan),
            dict(self.labels),
        )

    def repair(self, given: RemedyInput) -> Repair:
        if self.treats_model:
            return Repair(given.ones())
        if self.remedy and REMEDIES[self.remedy].needs_spans and (whole := given.features.without_spans):
            raise InputError(f"It edits text, and {listed(own.spelling for own in whole)} is no part of the text.")
        found = Repair(given.ones()) if self.remedy is None else remedy_named(self.remedy).repair(given)
        found = found.of_whole_records(given.task)
        return found.at_random(given, self.control != "size") if self.control else found


@dataclass(frozen=True)
class Patch:
    """What was taught to another model."""

    of: str
    """That model's id."""
    complaints: str
    production: str
    """The names under which the workspace keeps those rows."""
    positive: int
    terms: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    further: str | None = None
    """The name of the rows that only taught. Patches of format 3, which were tuned in another way, have none."""


@dataclass(frozen=True)
class Blend:
    """Weights between those of two models, which are given by their ids."""

    old: str
    new: str
    share: float
    """Of the way from the old to the new."""


@dataclass(frozen=True)
class Recipe:
    """All that decides a model, given its corpus. A model that is lost is made again from this."""

    spec: ModelSpec
    seed: int = 0
    treatment: Treatment | None = None
    """Set in a trial, where even a model that comes trained is trained."""
    patch: Patch | None = None
    shifts: tuple[float, ...] = ()
    """Its head's thresholds. Models that differ only in these share their weights, and the start of their ids."""
    new_labels: tuple[str, ...] = ()
    """Those that it has beside the corpus's."""
    fallback_of: str | None = None
    """The id of a model that it only adds those labels to, each with a constant logit."""
    blend: Blend | None = None
    on_every_row: bool = False
    """Whether it is fitted on the corpus's held-out rows too, as the model was that it replaces."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        treatment = stored["treatment"] and Treatment.from_json(stored["treatment"])
        plain = msgspec.convert(stored | {"treatment": None}, cls)
        return replace(plain, treatment=treatment)

    def to_json(self) -> dict[str, Any]:
        """A model's id is a hash of this, so the newer fields stand in it only where they are set."""
        stored = {
            "spec": self.spec.to_json(),
            "seed": self.seed,
            "treatment": self.treatment and self.treatment.to_json(),
        }
        further = {
            "patch": self.patch and {name: value for name, value in asdict(self.patch).items() if value is not None},
            "shifts": list(self.shifts),
            "new_labels": list(self.new_labels),
            "fallback_of": self.fallback_of,
            "blend": self.blend and asdict(self.blend),
            "on_every_row": self.on_every_row,
        }
        return stored | {name: value for name, value in further.items() if value}

    @property
    def is_repaired(self) -> bool:
        return bool(self.patch or self.shifts or (self.treatment and self.treatment.remedy))

    def repaired(self, corpus: Corpus, vectors: WordVectors | None = None) -> tuple[TrainingData, Repair]:
        data, treatment = TrainingData.of(corpus, self.seed, vectors), self.treatment or Treatment()
        repair = treatment.repair(given := treatment.input_of(data))
        own, retrain = repair.result(given), self.treatment is not None
        # A copy stays on its origin's side of the validation split.
        held_out = np.append(data.held_out, False)[own.origins]
        return TrainingData(own.rows, own.task, own.weights, held_out, self.seed, vectors, retrain, own.origins), repair

    def train(
        self, corpus: Corpus, vectors: WordVectors | None, resources: ModelResources, progress: Progress
    ) -> Model:
        corpus = corpus.with_labels(self.new_labels)
        if self.on_every_row:
            corpus = replace(corpus, roles=np.full_like(corpus.roles, Role.FIT))
        data, repair = self.repaired(corpus, vectors)
        model = family_of(self.spec).train(self.spec, data, resources, progress)
        model.edits = repair.edits if repair.edits_input else ()
        return model


def weights_id(name: str, recipe: Recipe) -> str:
    """Return the id of the same weights without thresholds."""
    return name.rpartition("-")[0] if recipe.shifts else name


def shifted_id(name: str, shifts: tuple[float, ...]) -> str:
    return f"{name}-{key_of(repr(shifts)).hex()[:4]}" if shifts else name
