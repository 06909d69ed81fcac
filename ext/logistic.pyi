from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def logistic_epoch(
    bounds: _Array,
    features: _Array,
    labels: _Array,
    order: _Array,
    weights: _Array,
    squares: _Array,
    decay: _Array,
    rate: float,
) -> None: ...
def logistic_logits(bounds: _Array, features: _Array, rows: _Array, weights: _Array) -> _Array: ...
def sum_residuals(
    terms: _Array,
    span: int,
    term_labels: _Array,
    ids: _Array,
    feature_of_id: _Array,
    offsets: _Array,
    rows: _Array,
    labels: _Array,
    shares: _Array,
    logits: _Array,
    weights: _Array,
) -> _Array: ...
