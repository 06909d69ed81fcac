"""The convolution of packed rows, as look-ups in a table of words × (offset, filter), and its winner-only way back.

A row has one window a token, centred on it; beyond the row's ends a window sees word 0, which is all zeros.
An empty row has one such window. A winner is the place of a window's centre in its row.
"""

include "common.pxi"

cdef enum:
    BLOCK = 64
    SUMS = 4
    AHEAD = 3  # tokens between asking for a word's entries and using them


def pack_rows(
    const int32_t[::1] ids, const int64_t[::1] offsets, const int64_t[::1] rows, int32_t[::1] places,
    float dropout=0, uint64_t seed=0,
):
    """Lays rows end to end and numbers their distinct words, word 0 first. Returns the words, ids and offsets.

    `places` is scratch, one zero a word of the vocabulary, and is left as it was found. A share of the tokens,
    `dropout`, become word 0.
    """
    cdef int64_t index, position, size = 0, count = 1
    for index in range(rows.shape[0]):
        size += offsets[rows[index] + 1] - offsets[rows[index]]
    arrays = np.zeros(min(size + 1, places.shape[0]), np.int32), np.empty(size, np.int32), np.zeros(rows.shape[0] + 1, np.int64)
    cdef int32_t[::1] words = arrays[0], packed = arrays[1]
    cdef int64_t[::1] bounds = arrays[2]
    cdef int32_t word
    cdef uint32_t threshold = <uint32_t>(dropout * 4294967295.0), start = <uint32_t>mix64(seed)
    size = 0
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                word = ids[position] * (mix32(start + size) >= threshold)
                if places[word] == 0 and word != 0:
                    places[word] = count
                    words[count] = word
                    count += 1
                packed[size] = places[word]
                size += 1
            bounds[index + 1] = size
        for index in range(count):
            places[words[index]] = 0
    return arrays[0][:count], arrays[1], arrays[2]


cdef inline const float* entry(
    const float* table, const int32_t* ids, int64_t length, int64_t centre, int64_t offset, int64_t width, int64_t filters
) noexcept nogil:
    cdef int64_t position = centre + offset - (width - 1) // 2
    if offset >= width or position < 0 or position >= length:
        return table
    return table + (ids[position] * width + offset) * filters


cdef vectorised pool_row(
    const float* table, const int32_t* ids, int64_t length, int64_t width, int64_t filters,
    const float* bias, float* best, int32_t* winners, float* scratch, int64_t tokens_left,
) noexcept nogil:
    cdef int64_t index, offset
    cdef int32_t centre
    cdef const float* first
    cdef const float* second
    cdef const float* third
    cdef float total
    for index in range(filters):
        best[index] = -3e38
        winners[index] = 0
    for centre in range(max(length, 1)):
        if centre + AHEAD < tokens_left:
            first = table + ids[centre + AHEAD] * width * filters
            for index in range(width * filters // 16):
                __builtin_prefetch(first + 16 * index)
        first = entry(table, ids, length, centre, 0, width, filters)
        for offset in range(3, width):
            second = entry(table, ids, length, centre, offset, width, filters)
            for index in range(filters):
                scratch[index] = first[index] + second[index]
            first = scratch
        second = entry(table, ids, length, centre, 1, width, filters)
        third = entry(table, ids, length, centre, 2, width, filters)
        for index in range(filters):
            total = first[index] + second[index] + third[index]
            winners[index] = centre if total > best[index] else winners[index]
            best[index] = total if total > best[index] else best[index]
    for index in range(filters):
        best[index] += bias[index]


cdef void keep_parts(
    const float* table, const int32_t* ids, int64_t length, int64_t width, int64_t filters,
    const int32_t* winners, const float** entries, float* parts,
) noexcept nogil:
    """Done while the row's entries are in the cache, so that relevance need not fetch them from memory again."""
    cdef int64_t offset, centre, unit
    for offset in range(width):
        for centre in range(max(length, 1)):
            entries[centre] = entry(table, ids, length, centre, offset, width, filters)
        for unit in range(filters):
            parts[offset * filters + unit] = entries[winners[unit]][unit]


def pool_windows(
    const float[:, ::1] table, const int32_t[::1] ids, const int64_t[::1] offsets, const float[::1] bias,
    float[:, ::1] best, int32_t[:, ::1] winners, float[:, ::1] parts=None,
):
    """Writes each filter's first maximum over each row, before the ReLU, and the window that gave it.

    `parts` gets what each token of that window added, as rows × (offset, filter).
    """
    cdef int64_t row, length, filters = bias.shape[0], width = table.shape[1] // filters
    cdef size_t[::1] entries = np.empty(1 if parts is None else np.diff(offsets).max(initial=0) + 1, np.uintp)
    cdef float[::1] scratch = np.empty(filters, np.float32)
    cdef const int32_t* first = &ids[0] if ids.shape[0] else NULL
    with nogil:
        for row in range(offsets.shape[0] - 1):
            length = offsets[row + 1] - offsets[row]
            pool_row(
                &table[0, 0], first + offsets[row], length, width, filters,
                &bias[0], &best[row, 0], &winners[row, 0], &scratch[0], ids.shape[0] - offsets[row],
            )
            if parts is not None:
                keep_parts(
                    &table[0, 0], first + offsets[row], length, width, filters,
                    &winners[row, 0], <const float**>&entries[0], &parts[row, 0],
                )


cdef vectorised exchange(
    const float* factors, const int32_t* winners, int64_t stride, const int32_t* ids, const int64_t* offsets, int64_t rows,
    int64_t shift, const float* inputs, float* input_gradient, int64_t size, const float* kernel, float* kernel_gradient,
) noexcept nogil:
    """One filter, one offset and one block of dimensions, whose weights and sums stay in registers over all rows."""
    cdef float weights[BLOCK]
    cdef float sums[BLOCK]
    cdef int64_t row, position, lane, start
    cdef float factor
    for lane in range(BLOCK):
        weights[lane] = kernel[lane]
        sums[lane] = 0
    for row in range(rows):
        factor = factors[row * stride]
        position = offsets[row] + winners[row * stride] + shift
        # Word 0 takes what falls outside the row; a branch here would be mispredicted too often.
        start = (position >= offsets[row]) & (position < offsets[row + 1])
        start *= ids[position * start] * size
        for lane in range(BLOCK):
            sums[lane] += factor * inputs[start + lane]
        for lane in range(BLOCK):
            input_gradient[start + lane] += factor * weights[lane]
    for lane in range(BLOCK):
        kernel_gradient[lane] = sums[lane]


def winner_gradients(
    const float[:, ::1] factors, const int32_t[:, ::1] winners, const int32_t[::1] ids, const int64_t[::1] offsets,
    const float[:, ::1] inputs, const float[:, :, ::1] kernel,
    float[:, ::1] input_gradient, float[:, :, ::1] kernel_gradient, int64_t start, int64_t stop,
):
    """Given the gradient at each filter's maximum, adds that of the words and writes that of the kernel.

    The kernel is offset × filter × dimension. Only the dimensions from `start` to `stop` are touched.
    """
    cdef int64_t offset, unit, block, width = kernel.shape[0], rows = factors.shape[0]
    cdef int32_t no_ids = 0
    cdef const int32_t* first = &ids[0] if ids.shape[0] else &no_ids
    with nogil:
        for block in range(start // BLOCK, stop // BLOCK):
            for unit in range(kernel.shape[1]):
                for offset in range(width):
                    exchange(
                        &factors[0, unit], &winners[0, unit], factors.shape[1], first, &offsets[0], rows,
                        offset - (width - 1) // 2, &inputs[0, block * BLOCK], &input_gradient[0, block * BLOCK],
                        inputs.shape[1], &kernel[offset, unit, block * BLOCK], &kernel_gradient[offset, unit, block * BLOCK],
                    )


def winner_relevance(
    const float[:, ::1] factors, const int32_t[:, ::1] winners, const float[:, ::1] parts,
    const int64_t[::1] offsets, float[::1] out,
):
    """Writes for each token the sum, over the windows that won, of its part times the filter's factor."""
    cdef int64_t row, position, offset, length, filters = factors.shape[1], width = parts.shape[1] // filters
    # Neighbouring filters often share a winner. With sums of their own, they do not wait for one another.
    cdef float[:, ::1] scratch = np.empty((np.diff(offsets).max(initial=0) + width, SUMS), np.float32)
    cdef float* sums
    with nogil:
        for row in range(offsets.shape[0] - 1):
            length = offsets[row + 1] - offsets[row]
            memset(&scratch[0, 0], 0, (length + width) * SUMS * sizeof(float))
            for offset in range(width):
                scatter(&factors[row, 0], &parts[row, offset * filters], &winners[row, 0], filters, &scratch[offset, 0])
            for position in range(length):
                sums = &scratch[position + (width - 1) // 2, 0]
                out[offsets[row] + position] = (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void scatter(
    const float* factors, const float* parts, const int32_t* winners, int64_t filters, float* sums
) noexcept nogil:
    cdef int64_t block, lane, unit
    for block in range(filters // SUMS):
        for lane in range(SUMS):
            unit = SUMS * block + lane
            sums[SUMS * <int64_t>winners[unit] + lane] += factors[unit] * parts[unit]


def spread_evenly(
    const float[:, ::1] amounts, const int32_t[:, ::1] winners, const int64_t[::1] offsets, int64_t width, float[::1] out
):
    """Adds each filter's amount in equal parts to the tokens of its winning window, margins left out."""
    cdef int64_t row, unit, position, start, stop
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for unit in range(amounts.shape[1]):
                start = offsets[row] + winners[row, unit] - (width - 1) // 2
                stop = min(start + width, offsets[row + 1])
                start = max(start, offsets[row])
                for position in range(start, stop):
                    out[position] += amounts[row, unit] / (stop - start)
