"""Rows of tokens on a device, packed without padding, and sums on it that do not depend on their order."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from despur.core.models.words import Encoded

# Values are added as whole numbers of this unit. That resolves 1e-12, and holds sums of up to 8 million.
_FIXED_POINT = 2.0**40


@dataclass(frozen=True)
class PackedRows:
    """Rows laid end to end, with one slot a token. Each slot is also the centre of one window of the convolution.

    An empty row gets one slot, whose window sees only margin. The slots after the last row are spare. Every tensor
    may have leading dimensions, such as one for the models of a stack.
    """

    ids: Tensor
    """The word in each slot, or 0 where there is no token."""
    positions: Tensor
    """Each token's position among all tokens. The other slots point past the last one."""
    row_of_slot: Tensor
    """A spare slot has the number after the last row."""
    starts: Tensor
    """The first slot of each row."""
    in_window: Tensor
    """Slots × offsets: whether a token of the same row stands at that offset of the slot's window."""


class DeviceRows:
    """All tokens, copied to the device once. Their lengths are also known here, so that packing waits for nothing."""

    def __init__(self, rows: Encoded, device: str) -> None:
        self.filler = len(rows)
        """The number of an empty row after the last, which fills up a short batch."""
        offsets = np.append(rows.offsets, rows.offsets[-1])
        self.slot_counts = np.maximum(np.diff(offsets), 1)
        """The slots that each row takes."""
        self.ids = functional.pad(torch.tensor(rows.ids, dtype=torch.int32, device=device), (0, 1))
        """Each token's word, and then the margin's word 0."""
        self._offsets = torch.tensor(offsets, dtype=torch.long, device=device)

    def packed(self, rows: Tensor, slot_count: int, width: int) -> PackedRows:
        """Lay the rows with these numbers into so many slots, for a convolution of that width."""
        first_positions = self._offsets[rows]
        lengths = self._offsets[rows + 1] - first_positions
        sizes = lengths.clamp(min=1)
        ends = sizes.cumsum(dim=-1)
        starts = ends - sizes

        slots = torch.arange(slot_count, device=rows.device).expand(*rows.shape[:-1], -1).contiguous()
        row_of_slot = torch.searchsorted(ends, slots, right=True)
        # A spare slot counts as a place beyond the end of the last row.
        nearest_row = row_of_slot.clamp(max=rows.shape[-1] - 1)
        places = slots - starts.gather(-1, nearest_row)
        row_lengths = lengths.gather(-1, nearest_row)
        is_token = places < row_lengths
        positions = (first_positions.gather(-1, nearest_row) + places).masked_fill(~is_token, len(self.ids) - 1)

        window_places = places[..., None] + window_offsets(width, rows.device)
        in_window = (window_places >= 0) & (window_places < row_lengths[..., None])
        return PackedRows(self.ids[positions].long(), positions, row_of_slot, starts, in_window)


def window_offsets(width: int, device: torch.device) -> Tensor:
    """Return how far each offset of a window is from its centre."""
    return torch.arange(width, device=device) - (width - 1) // 2


def windows_of(values: Tensor, width: int) -> Tensor:
    """Turn ... × slots × n into ... × slots × n × offsets. A window may reach into the next row; see `in_window`."""
    return functional.pad(values, (0, 0, (width - 1) // 2, width // 2)).unfold(-2, width, 1)


def add_exactly(sums: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """Add values to the rows of an int64 tensor, in fixed point, and return that tensor.

    A GPU adds in no set order, and floats would then round otherwise in every run. `as_floats` reads the result.
    """
    return sums.index_add_(0, index, (values * _FIXED_POINT).long())


def as_floats(sums: Tensor) -> Tensor:
    """Return the sums of `add_exactly`."""
    return sums.float() / _FIXED_POINT
