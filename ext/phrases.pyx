"""Finds the pairs of a term and the token after it that are common enough to be phrases."""

include "common.pxi"

cdef enum:
    AHEAD = 16  # tokens between asking for a cache line and using it


cdef inline uint64_t pair_at(const int32_t[::1] heads, const int32_t[::1] tails, int64_t position, int gap) noexcept nogil:
    return (<uint64_t>heads[position] << 32) | <uint32_t>tails[position + gap]


def sketch_pairs(
    const int32_t[::1] heads, const int32_t[::1] tails, const int64_t[::1] offsets, const int64_t[::1] rows,
    int gap, int64_t size,
):
    """Counts pairs up to 255 by their hash alone: an upper bound that needs one byte a slot."""
    sketch = np.zeros(size, np.uint8)
    cdef uint8_t[::1] counts = sketch
    cdef int64_t index, position, slot
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1] - gap):
                if position + gap + AHEAD < tails.shape[0]:
                    __builtin_prefetch(&counts[mix64(pair_at(heads, tails, position + AHEAD, gap)) & (size - 1)])
                if heads[position] >= 0:
                    slot = mix64(pair_at(heads, tails, position, gap)) & (size - 1)
                    counts[slot] += counts[slot] < 255
    return sketch


cdef struct Entry:
    uint64_t pair
    int32_t number  # its rows, or its place counted from 1. An empty slot has 0.
    int32_t last_row


ENTRY = np.dtype([("pair", np.uint64), ("number", np.int32), ("last_row", np.int32)])


cdef inline Entry* locate(Entry* table, int64_t size, uint64_t pair) noexcept nogil:
    cdef int64_t slot = (mix64(pair) >> 24) & (size - 1)
    while table[slot].number != 0 and table[slot].pair != pair:
        slot = (slot + 1) & (size - 1)
    return table + slot


cdef Entry* doubled(Entry* table, int64_t size) noexcept nogil:
    cdef Entry* larger = <Entry*>calloc(2 * size, sizeof(Entry))
    cdef int64_t slot
    for slot in range(size if larger != NULL else 0):
        if table[slot].number != 0:
            locate(larger, 2 * size, table[slot].pair)[0] = table[slot]
    free(table)
    return larger


def count_pairs(
    const int32_t[::1] heads, const int32_t[::1] tails, const int64_t[::1] offsets, const int64_t[::1] rows,
    int gap, const uint8_t[::1] common,
):
    """An entry for each pair whose bit in `common` is set, with the number of rows that hold it."""
    cdef int64_t index, position, slot, count = 0, size = 1024, bits = 8 * common.shape[0]
    cdef uint64_t pair
    cdef Entry* entry
    cdef Entry* table = <Entry*>calloc(size, sizeof(Entry))
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1] - gap):
                if table == NULL:
                    break
                if position + gap + AHEAD < tails.shape[0]:
                    pair = mix64(pair_at(heads, tails, position + AHEAD, gap))
                    __builtin_prefetch(&common[(pair & (bits - 1)) >> 3])
                    __builtin_prefetch(table + ((pair >> 24) & (size - 1)))
                pair = pair_at(heads, tails, position, gap)
                slot = mix64(pair) & (bits - 1)
                if heads[position] < 0 or not (common[slot >> 3] >> (slot & 7)) & 1:
                    continue
                entry = locate(table, size, pair)
                count += entry.number == 0
                entry[0] = Entry(pair, entry.number + (entry.number == 0 or entry.last_row != index), index)
                if 2 * count > size:
                    table = doubled(table, size)
                    size *= 2
    if table == NULL:
        raise MemoryError
    entries = np.asarray(<Entry[:size]>table).view(ENTRY)
    found = entries[entries["number"] > 0]
    free(table)
    return found


def table_of(const int64_t[::1] pairs):
    """The hash table that `look_up_pairs` takes."""
    entries = np.zeros(1 << (2 * len(pairs) + 1).bit_length(), ENTRY)
    cdef Entry[::1] table = entries
    cdef int64_t index
    with nogil:
        for index in range(pairs.shape[0]):
            locate(&table[0], table.shape[0], pairs[index])[0] = Entry(pairs[index], index + 1, 0)
    return entries


def look_up_pairs(
    const int32_t[::1] heads, const int32_t[::1] tails, Entry[::1] table, int gap, int32_t[::1] out,
    const int64_t[::1] offsets,
):
    """Writes at each token the place of the pair that starts there, or -1. `out` may be `heads`."""
    cdef int64_t row, position, size = table.shape[0], end = offsets[offsets.shape[0] - 1]
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for position in range(offsets[row], offsets[row + 1]):
                if position + gap + AHEAD < end:
                    __builtin_prefetch(&table[(mix64(pair_at(heads, tails, position + AHEAD, gap)) >> 24) & (size - 1)])
                if position + gap < offsets[row + 1] and heads[position] >= 0:
                    out[position] = locate(&table[0], size, pair_at(heads, tails, position, gap)).number - 1
                else:
                    out[position] = -1
