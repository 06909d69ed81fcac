"""From a transformer's word pieces to despur's tokens. A cell is one field of one row, and spans count characters."""

include "common.pxi"


def share_among_tokens(
    const int64_t[:, ::1] piece_spans, const int64_t[::1] piece_cells, const float[::1] values,
    const int64_t[:, ::1] token_spans, const int64_t[::1] cell_offsets,
):
    """Shares each piece's value among the tokens of its cell that it overlaps, by their share of its characters.

    A piece of no cell, such as [CLS], has the cell -1. A cell's tokens are in order, and do not overlap.
    Returns each token's sum, and whether it lies in the part of its cell that the pieces cover.
    """
    cdef int64_t cell_count = cell_offsets.shape[0] - 1
    sums, covered = np.zeros(token_spans.shape[0], np.float32), np.zeros(token_spans.shape[0], np.uint8)
    cdef float[::1] out = sums
    cdef uint8_t[::1] is_covered = covered
    cdef int64_t[::1] cell_starts = np.full(cell_count, np.iinfo(np.int64).max, np.int64)
    cdef int64_t[::1] cell_ends = np.zeros(cell_count, np.int64)
    cdef int64_t piece, cell, start, end, first, last, token, characters
    with nogil:
        for piece in range(piece_spans.shape[0]):
            cell = piece_cells[piece]
            if cell < 0:
                continue
            start, end = piece_spans[piece, 0], piece_spans[piece, 1]
            cell_starts[cell] = min(cell_starts[cell], start)
            cell_ends[cell] = max(cell_ends[cell], end)

            first = last = first_ending_after(token_spans, cell_offsets[cell], cell_offsets[cell + 1], start)
            characters = 0
            while last < cell_offsets[cell + 1] and token_spans[last, 0] < end:
                characters += overlap(token_spans, last, start, end)
                last += 1
            for token in range(first, last):
                out[token] += values[piece] * overlap(token_spans, token, start, end) / max(characters, 1)

        for cell in range(cell_count):
            for token in range(cell_offsets[cell], cell_offsets[cell + 1]):
                is_covered[token] = token_spans[token, 0] < cell_ends[cell] and token_spans[token, 1] > cell_starts[cell]
    return sums, covered.view(bool)


cdef inline int64_t first_ending_after(
    const int64_t[:, ::1] spans, int64_t low, int64_t high, int64_t place
) noexcept nogil:
    cdef int64_t middle
    while low < high:
        middle = (low + high) // 2
        if spans[middle, 1] > place:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline int64_t overlap(const int64_t[:, ::1] spans, int64_t token, int64_t start, int64_t end) noexcept nogil:
    return max(min(spans[token, 1], end) - max(spans[token, 0], start), 0)
