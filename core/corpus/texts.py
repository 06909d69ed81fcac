"""Text as Arrow keeps it: one UTF-8 buffer and the offsets of its cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, offsets_of


@dataclass(frozen=True, eq=False)
class Texts:
    """The text of some rows. A row has one cell for each field, and its cells stand together."""

    data: Array
    offsets: Array
    fields: tuple[str, ...] = ("text",)

    @classmethod
    def of(cls, cells: Iterable[str], fields: Sequence[str] = ("text",)) -> Self:
        """Encode some cells, given row by row."""
        return cls._joined([cell.encode(errors="replace") for cell in cells], tuple(fields))

    @classmethod
    def from_arrow(cls, cells: Any, fields: Sequence[str] = ("text",)) -> Self:
        """Wrap a large_string array that has no nulls, sharing its buffers."""
        _, offsets, data = cells.buffers()
        bounds = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
        return cls(np.frombuffer(data or b"", np.uint8), bounds, tuple(fields))

    @classmethod
    def _joined(cls, cells: Sequence[bytes | memoryview], fields: tuple[str, ...]) -> Self:
        lengths = np.fromiter(map(len, cells), np.int64, len(cells))
        return cls(np.frombuffer(b"".join(cells), np.uint8), offsets_of(lengths), fields)

    def __len__(self) -> int:
        return (len(self.offsets) - 1) // len(self.fields)

    def cell(self, index: int) -> str:
        """Return one cell, whose index is row × fields + field."""
        return str(self._bytes(index), errors="replace")

    def to_arrow(self) -> Any:
        """Return all cells as a large_string array, without a copy."""
        import pyarrow as pa

        return pa.LargeStringArray.from_buffers(
            len(self.offsets) - 1, pa.py_buffer(np.ascontiguousarray(self.offsets)), pa.py_buffer(self.data)
        )

    def cells(self) -> list[str]:
        """Return all cells, row by row."""
        return [self.cell(index) for index in range(len(self.offsets) - 1)]

    def columns(self) -> list[list[str]]:
        """Return the cells of each field."""
        cells = self.cells()
        return [cells[field :: len(self.fields)] for field in range(len(self.fields))]

    def take(self, rows: Array) -> Self:
        """Return some of the rows, by their numbers."""
        cells = (rows[:, None] * len(self.fields) + np.arange(len(self.fields))).ravel()
        return self._joined([self._bytes(cell) for cell in cells.tolist()], self.fields)

    def replaced(self, cells: dict[int, str]) -> Self:
        """Return a copy with new text in the cells at those indices."""
        indices = range(len(self.offsets) - 1)
        encoded = [cells[index].encode() if index in cells else self._bytes(index) for index in indices]
        return self._joined(encoded, self.fields)

    def _bytes(self, index: int) -> memoryview:
        return self.data.data[self.offsets[index] : self.offsets[index + 1]]
