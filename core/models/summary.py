"""What an audit says of a model, as plain values."""

from typing import NotRequired, TypedDict


class ConstantAnswer(TypedDict):
    """The label that a model gives to nearly every row, and the share of the rows that get it."""

    label: str
    share: float


class PositionBias(TypedDict):
    """The share of pairs in which a judge chooses the first answer, and that in which the order decides."""

    first_wins: float
    order_decides: float


class SuspectFigures(TypedDict):
    """What adding one of the usual suspects does to the model: a `TestedWord`, as JSON."""

    term: str
    label: str
    rows: int
    shift: float
    flips: float
    wins: float | None
    moves: bool


class ModelSummary(TypedDict):
    """A model's facts and scores, as they are cached and as `--json` gives them. A family may add facts of its own."""

    id: str
    name: str
    pretrained: bool
    """Whether it came trained, and was not trained by despur."""
    parameters: int
    accuracy: float | None
    macro_f1: float | None
    scored_rows: int
    explained_rows: int
    at_chance: bool
    probably_trained_on: float | None
    """If it seems to have learned the scored rows: the accuracy of a model of words that has not seen them."""

    # Of a model that despur trained.
    new_head: NotRequired[bool]
    vector_coverage: NotRequired[float | None]
    rows_cut: NotRequired[int]

    # Of a model that came trained.
    nearly_constant: NotRequired[ConstantAnswer | None]
    suspects: NotRequired[list[SuspectFigures]]
    other_labels: NotRequired[list[str]]
    """Its labels that the corpus lacks."""
    rows_of_other_labels: NotRequired[int]

    # Of a served model.
    calls: NotRequired[int]
    """The requests that this run has sent."""
    answers: NotRequired[int]
    sentence_answers: NotRequired[int]
    unlabelled_answers: NotRequired[int]
    unlabelled_examples: NotRequired[list[str]]
    has_probabilities: NotRequired[bool]
    position_bias: NotRequired[PositionBias | None]
