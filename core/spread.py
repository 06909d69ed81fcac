"""How long work is divided. Its pieces run here one after another, or on the workers of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Spread(Protocol):
    def __call__(
        self, work: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]
    ) -> Iterator[Result]:
        """The results in order. `shared` travels to each worker once."""


def locally(work: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]) -> Iterator[Result]:
    # Unlike a generator, a map lets go of each piece before the next is made.
    return map(partial(work, shared), pieces)
