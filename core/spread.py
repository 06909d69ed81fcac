"""How long work is divided. Its pieces run here one after another, or on the workers of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Spread(Protocol):
    """A way to run one function on many pieces of work."""

    def __call__(
        self, work: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]
    ) -> Iterator[Result]:
        """Yield `work(shared, piece)` for each piece, in order. `shared` travels to each worker once."""


def locally(work: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]) -> Iterator[Result]:
    """Run the pieces in this process, one after another. This is the simplest `Spread`."""
    # Unlike a generator, a map lets go of each piece before the next is made.
    return map(partial(work, shared), pieces)
