"""Passes over the sparse token matrix. In every array of terms, -1 means that no term starts at that token."""

include "common.pxi"


def translate(const int32_t[::1] ids, const int32_t[::1] table, int32_t[::1] out):
    """out = table[ids], without the 64-bit copy of the ids that NumPy would make."""
    cdef int64_t index
    with nogil:
        for index in range(ids.shape[0]):
            out[index] = table[ids[index]] if ids[index] >= 0 else -1


def count_by_label(
    const int32_t[::1] terms, const int64_t[::1] offsets, const int64_t[::1] rows,
    const int32_t[::1] labels, const int32_t[::1] groups, int64_t term_count, int64_t label_count,
):
    """For each term and label: its occurrences, its rows, and its groups of rows.

    `labels` and `groups` are aligned with `rows`, and the rows of a group stand together. A group counts once for a
    term, under the label of its first row that holds it.
    """
    counts = np.zeros((term_count, label_count, 3), np.int32)
    cdef int32_t[:, :, ::1] out = counts
    cdef int32_t[::1] last_seen = np.full(term_count, -1, np.int32)
    cdef int64_t index, position, group_start = 0
    cdef int32_t term, label
    with nogil:
        for index in range(rows.shape[0]):
            label = labels[index]
            if index and groups[index] != groups[index - 1]:
                group_start = index
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                term = terms[position]
                if term >= 0:
                    out[term, label, 0] += 1
                    out[term, label, 1] += last_seen[term] < index
                    out[term, label, 2] += last_seen[term] < group_start
                    last_seen[term] = index
    return counts


def pool_by_cell(
    const int32_t[::1] terms, const int64_t[::1] offsets, const int64_t[::1] rows,
    const int32_t[::1] cells, const float[::1] values, int64_t term_count, int64_t cell_count,
):
    """Sums one value a token by the cell of its row and by its term."""
    sums = np.zeros((cell_count, term_count), np.float64)
    cdef double[:, ::1] out = sums
    cdef int64_t index, position
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                if terms[position] >= 0:
                    out[cells[index], terms[position]] += values[position]
    return sums


def distinct_by_row(
    const int32_t[::1] ids, const int32_t[::1] table, const int64_t[::1] offsets, const int64_t[::1] rows
):
    """The distinct terms of each row, as the offsets and indices of a sparse matrix. `table` gives each id's term."""
    cdef int64_t index, position, count = 0
    for index in range(rows.shape[0]):
        count += offsets[rows[index] + 1] - offsets[rows[index]]
    bounds, distinct = np.zeros(rows.shape[0] + 1, np.int64), np.empty(count, np.int32)
    cdef int64_t[::1] out_bounds = bounds
    cdef int32_t[::1] out = distinct
    cdef int32_t[::1] last_seen = np.full(np.max(table, initial=0) + 1, -1, np.int32)
    cdef int32_t term
    count = 0
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                term = table[ids[position]]
                if term >= 0 and last_seen[term] != index:
                    last_seen[term] = index
                    out[count] = term
                    count += 1
            out_bounds[index + 1] = count
    return bounds, distinct[:count]


def first_positions(const int32_t[::1] ids, const int64_t[::1] offsets, const int64_t[::1] rows, int64_t id_count):
    """How many tokens of the given rows come before each id's first sight; -1 if it is never seen."""
    firsts = np.full(id_count, -1, np.int64)
    cdef int64_t[::1] out = firsts
    cdef int64_t index, position, seen = 0
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                if out[ids[position]] < 0:
                    out[ids[position]] = seen
                seen += 1
    return firsts


def find_sequence(const int32_t[::1] ids, const int64_t[::1] offsets, const uint8_t[:, ::1] allowed):
    """The positions from which the tokens of one row are, in turn, among the ids that each line of `allowed` marks."""
    cdef int64_t length = allowed.shape[0], rows = offsets.shape[0] - 1, row = 0, position, step, count = 0
    starts = np.empty(offsets[rows] - offsets[0], np.int64)
    cdef int64_t[::1] out = starts
    with nogil:
        for position in range(offsets[0], offsets[rows]):
            if not allowed[0, ids[position]]:
                continue
            while offsets[row + 1] <= position:
                row += 1
            step = 1
            while step < length and position + step < offsets[row + 1] and allowed[step, ids[position + step]]:
                step += 1
            if step == length:
                out[count] = position
                count += 1
    return starts[:count].copy()
