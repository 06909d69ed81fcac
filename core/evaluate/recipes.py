"""What is done to the training rows in an arm, and all that decides a model."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from ..corpus.corpus import Corpus
from ..models import family_of
from ..models.model import Model
from ..models.spec import ModelSpec, Resources, TrainingData, WordVectors
from ..progress import Progress
from ..remedy import remedy_named
from ..remedy.repair import Case, Repair

BASELINE = "baseline"


@dataclass(frozen=True)
class Treatment:
    """What is done to the training rows in one arm."""

    remedy: str | None = None
    terms: tuple[str, ...] = ()
    rate: float | None = None
    keep: float | None = None
    control: str | None = None
    """For a control: whether it copies the remedy's change in label `balance`, or only in `size`."""

    @property
    def name(self) -> str:
        return BASELINE if self.remedy is None else self.remedy + "-control" * bool(self.control)

    @property
    def role(self) -> str:
        return BASELINE if self.remedy is None else "control" if self.control else "remedy"

    def case(self, data: TrainingData) -> Case:
        return Case(data.rows, data.labels, data.classes, self.terms, data.seed, self.rate, self.keep)

    def repair(self, case: Case) -> Repair:
        found = Repair(case.ones()) if self.remedy is None else remedy_named(self.remedy).repair(case)
        return found.at_random(case, self.control == "balance") if self.control else found


@dataclass(frozen=True)
class Recipe:
    """All that decides a model, given its corpus. A model that is lost is made again from this."""

    spec: ModelSpec
    seed: int = 0
    treatment: Treatment | None = None
    """Set in a trial, where even a model that comes trained is trained."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        treatment = stored["treatment"] and Treatment(
            **{**stored["treatment"], "terms": tuple(stored["treatment"]["terms"])}
        )
        return cls(ModelSpec(**stored["spec"]), int(stored["seed"]), treatment)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def repaired(self, corpus: Corpus, vectors: WordVectors | None = None) -> tuple[TrainingData, Repair]:
        data, treatment = TrainingData.of(corpus, self.seed, vectors), self.treatment or Treatment()
        repair, retrain = treatment.repair(treatment.case(data)), self.treatment is not None
        return replace(data, rows=repair.apply(data.rows), weights=repair.weights, retrain=retrain), repair

    def train(self, corpus: Corpus, vectors: WordVectors | None, resources: Resources, progress: Progress) -> Model:
        data, repair = self.repaired(corpus, vectors)
        model = family_of(self.spec).train(self.spec, data, resources, progress)
        model.edits = repair.edits if repair.edits_input else ()
        return model
