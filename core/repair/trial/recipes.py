"""A treatment is what is done to the training rows in an arm, and a recipe is all that decides a model."""

from collections.abc import Iterable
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
from despur.core.terms.edits import Edit

# The roles of an arm, as they are stored. The baseline's role is its name too.
BASELINE = "baseline"
REMEDY = "remedy"
CONTROL = "control"

# Manifests have these options, and the id of every stored model is a hash of them, whatever its remedy.
_ALWAYS_WRITTEN = ("rate", "keep")
# Any other key of a stored treatment is an option of its remedy.
_TREATMENT_KEYS = ("remedy", "terms", "control", "plan", "labels", "added")


@dataclass(frozen=True)
class Treatment:
    """What is done to the training rows in one arm. It is a key of dictionaries, so it holds its mappings as pairs."""

    remedy: str | None = None
    """The name of the remedy. The baseline has none."""
    terms: tuple[str, ...] = ()
    options: tuple[tuple[str, float], ...] = ()
    """Each of the remedy's options that was given, with its value."""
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
        """Read what `to_json` wrote."""
        options = [
            (name, float(value)) for name, value in stored.items() if name not in _TREATMENT_KEYS and value is not None
        ]
        return cls(
            remedy=stored["remedy"],
            terms=tuple(stored["terms"]),
            options=tuple(sorted(options)),
            control=stored["control"],
            plan=tuple(tuple(pair) for pair in stored.get("plan", ())),
            labels=tuple((term, tuple(labels)) for term, labels in stored.get("labels", ())),
            added=stored.get("added"),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the treatment as it is stored. It is hashed into ids, so optional fields stand only where set."""
        options = dict.fromkeys(_ALWAYS_WRITTEN) | dict(self.options)
        stored: dict[str, Any] = {"remedy": self.remedy, "terms": list(self.terms), **options, "control": self.control}
        if self.plan:
            stored["plan"] = [list(pair) for pair in self.plan]
        if self.labels:
            stored["labels"] = [list(pair) for pair in self.labels]
        if self.added:
            stored["added"] = self.added
        return stored

    @property
    def name(self) -> str:
        """The name of the arm, such as `baseline`, `drop` or `drop-control`."""
        if self.remedy is None:
            return BASELINE
        return f"{self.remedy}-control" if self.control else self.remedy

    @property
    def role(self) -> str:
        """The role of the arm: BASELINE, REMEDY or CONTROL."""
        if self.remedy is None:
            return BASELINE
        return CONTROL if self.control else REMEDY

    @property
    def treats_model(self) -> bool:
        """Whether the remedy changes a trained model, and leaves the training rows as they are."""
        return self.remedy is not None and REMEDIES[self.remedy].treats_model

    def without_control(self) -> Self:
        """Return the treatment that this one is the control of, or an equal one if this is no control."""
        return replace(self, control=None)

    def control_among(self, treatments: Iterable[Self]) -> Self | None:
        """Return the one of some treatments that is this one's control, if any is."""
        return next((other for other in treatments if other.control and other.without_control() == self), None)

    def remedy_of(self, term: str) -> str | None:
        """Return the name of the remedy that a term gets: its own in the plan, or else the arm's."""
        return dict(self.plan).get(term, self.remedy)

    def overreach(self) -> dict[str, str]:
        """Return, by term, an objection where the remedy acts on labels that the term is not marked spurious for."""
        if self.control:
            return {}
        objections = {}
        for term, labels in self.labels:
            remedy = self.remedy_of(term)
            if remedy and not REMEDIES[remedy].heeds_labels:
                objections[term] = (
                    f"{remedy} takes {unbound(term)} from every label, and it is spurious only for {listed(labels)}"
                )
        return objections

    def input_of(self, data: TrainingData) -> RemedyInput:
        """Return what the remedy works on, for some training data."""
        return RemedyInput(
            rows=data.rows,
            task=data.task,
            terms=self.terms,
            seed=data.seed,
            options=dict(self.options),
            new_rows=self.new_rows,
            plan=dict(self.plan),
            labels=dict(self.labels),
        )

    def repair(self, inputs: RemedyInput) -> Repair:
        """Return what the arm does to the training rows. Raise InputError if its remedy cannot be applied to them."""
        if self.remedy is None or self.treats_model:
            return Repair(inputs.unit_weights())
        if REMEDIES[self.remedy].needs_spans:
            traits = [term.spelling for term in inputs.term_filter.without_spans]
            if traits:
                raise InputError(f"It edits text, and {listed(traits)} is no part of the text.")
        repair = remedy_named(self.remedy).repair(inputs).of_whole_records(inputs.task)
        if self.control:
            return repair.at_random(inputs, keep_balance=self.control != "size")
        return repair


UNTREATED = Treatment()
"""The baseline's treatment, which leaves the training rows as they are."""


@dataclass(frozen=True)
class Patch:
    """The part of a recipe that says which model was patched, and on what."""

    of: str
    """The id of the model that was patched."""
    complaints: str
    """The name under which the workspace keeps the complaints."""
    production: str
    """The name under which it keeps the production rows."""
    positive: int
    """The number of the label that the goal was about."""
    terms: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each term that is spurious only for some labels, with those."""
    further: str | None = None
    """The name of the rows that only taught. Patches of format 3, which were tuned in another way, have none."""
    ranked: str | None = None
    """The name of the rows of an unlabelled log whose order it learned, if it did."""


@dataclass(frozen=True)
class Blend:
    """The part of a recipe that puts a model's weights between those of two others, which are given by their ids."""

    old: str
    new: str
    share: float
    """How far the weights are from the old model's toward the new one's, from 0 to 1."""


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
    """The labels that it has beside the corpus's."""
    fallback_of: str | None = None
    """The id of a model that it only adds those labels to, each with a constant logit."""
    blend: Blend | None = None
    on_every_row: bool = False
    """Whether it is fitted on the corpus's held-out rows too, as the model was that it replaces."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        treatment = Treatment.from_json(stored["treatment"]) if stored["treatment"] else None
        without_treatment = msgspec.convert(stored | {"treatment": None}, cls)
        return replace(without_treatment, treatment=treatment)

    def to_json(self) -> dict[str, Any]:
        """Return the recipe as it is stored. A model's id is a hash of it, so optional fields stand only where set."""
        stored: dict[str, Any] = {
            "spec": self.spec.to_json(),
            "seed": self.seed,
            "treatment": self.treatment.to_json() if self.treatment else None,
        }
        if self.patch:
            stored["patch"] = {name: value for name, value in asdict(self.patch).items() if value is not None}
        if self.shifts:
            stored["shifts"] = list(self.shifts)
        if self.new_labels:
            stored["new_labels"] = list(self.new_labels)
        if self.fallback_of:
            stored["fallback_of"] = self.fallback_of
        if self.blend:
            stored["blend"] = asdict(self.blend)
        if self.on_every_row:
            stored["on_every_row"] = self.on_every_row
        return stored

    @property
    def is_repaired(self) -> bool:
        """Whether the model has a patch, new thresholds or a remedy of its data."""
        has_remedy = self.treatment is not None and self.treatment.remedy
        return bool(self.patch or self.shifts or has_remedy)

    def repaired(self, corpus: Corpus, vectors: WordVectors | None = None) -> tuple[TrainingData, Repair]:
        """Return the corpus's training data after the treatment, and the repair that was made to it."""
        data = TrainingData.of(corpus, self.seed, vectors)
        treatment = self.treatment or UNTREATED
        inputs = treatment.input_of(data)
        repair = treatment.repair(inputs)
        result = repair.result(inputs)
        # A copy stays on its origin's side of the validation split. The user's rows, of origin -1, are not held out.
        held_out = np.append(data.held_out, False)[result.origins]
        must_train = self.treatment is not None
        repaired = TrainingData(
            result.rows, result.task, result.weights, held_out, self.seed, vectors, must_train, result.origins
        )
        return repaired, repair

    def training_input(self, corpus: Corpus, vectors: WordVectors | None) -> tuple[TrainingData, tuple[Edit, ...]]:
        """Return the rows that the model is trained on, and the edits that it must make before each prediction."""
        corpus = corpus.with_labels(self.new_labels)
        if self.on_every_row:
            corpus = replace(corpus, roles=np.full_like(corpus.roles, Role.FIT))
        data, repair = self.repaired(corpus, vectors)
        return data, repair.edits if repair.edits_input else ()

    def train(
        self, corpus: Corpus, vectors: WordVectors | None, resources: ModelResources, progress: Progress
    ) -> Model:
        """Train the model on the treated rows. This applies no patch, blend or threshold."""
        data, edits = self.training_input(corpus, vectors)
        model = family_of(self.spec).train(self.spec, data, resources, progress)
        model.edits = edits
        return model


def weights_id(model_id: str, recipe: Recipe) -> str:
    """Return the id of the same weights without thresholds."""
    return model_id.rpartition("-")[0] if recipe.shifts else model_id


def shifted_id(model_id: str, shifts: tuple[float, ...]) -> str:
    """Return the id of a model under some thresholds: that of its weights, and a short hash of the shifts."""
    if not shifts:
        return model_id
    return f"{model_id}-{key_of(repr(shifts)).hex()[:4]}"
