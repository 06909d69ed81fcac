"""Groups rows whose sets of words nearly coincide. MinHash proposes a pair; the exact Jaccard index decides."""

include "common.pxi"

cdef enum:
    HASHES_PER_BAND = 4
    BAND_COUNT = 12
    HASHES = 48
    # Comparing a row with only the latest few of its bucket keeps the search linear when many rows are alike.
    LOOK_BACK = 8

BANDS = BAND_COUNT


cdef vectorised sign(const int32_t* words, int64_t count, const uint32_t* factors, uint32_t* lowest) noexcept nogil:
    cdef int64_t index, number
    cdef uint32_t word, hashed
    memset(lowest, 255, HASHES * sizeof(uint32_t))
    for index in range(count):
        word = mix32(words[index] + 1)
        for number in range(HASHES):
            hashed = word * factors[number]
            lowest[number] = hashed if hashed < lowest[number] else lowest[number]


def band_keys(const int64_t[::1] bounds, const int32_t[::1] words, uint32_t[:, :] keys):
    """Writes one key a band and row. Rows with a Jaccard index of 0.8 share at least one, 998 times in 1,000."""
    cdef uint32_t factors[HASHES]
    cdef uint32_t lowest[HASHES]
    cdef int64_t row, band, number
    cdef uint64_t key
    cdef const int32_t* first = &words[0] if words.shape[0] else NULL
    with nogil:
        for number in range(HASHES):
            factors[number] = mix32(number + 1) | 1
        for row in range(bounds.shape[0] - 1):
            sign(first + bounds[row], bounds[row + 1] - bounds[row], factors, lowest)
            for band in range(BAND_COUNT):
                key = 0
                for number in range(HASHES_PER_BAND):
                    key = key * 0x9E3779B97F4A7C15ULL + lowest[band * HASHES_PER_BAND + number]
                keys[band, row] = <uint32_t>mix64(key)


cdef inline bint alike(
    const int32_t* first, int64_t first_size, const int32_t* second, int64_t second_size, uint8_t* marks, double least
) noexcept nogil:
    cdef int64_t index, shared = 0
    if first_size == 0 or min(first_size, second_size) < least * max(first_size, second_size):
        return False
    for index in range(first_size):
        marks[first[index]] = 1
    for index in range(second_size):
        shared += marks[second[index]]
    for index in range(first_size):
        marks[first[index]] = 0
    return shared >= least * (first_size + second_size - shared)


def link_band(
    const int64_t[::1] bounds, const int32_t[::1] words, const uint64_t[::1] keyed_rows,
    const int32_t[::1] groups, int64_t word_count, double threshold,
):
    """Pairs of rows that share a key and are alike, but not yet in one group. `keyed_rows` is key << 32 | row, sorted."""
    cdef int64_t index, back, row, other, count = 0
    links = np.empty((LOOK_BACK * keyed_rows.shape[0], 2), np.int32)
    cdef int32_t[:, ::1] out = links
    cdef uint8_t[::1] marks = np.zeros(word_count + 1, np.uint8)
    cdef const int32_t* first = &words[0] if words.shape[0] else NULL
    with nogil:
        for index in range(keyed_rows.shape[0]):
            row = <uint32_t>keyed_rows[index]
            for back in range(index - 1, max(index - 1 - LOOK_BACK, -1), -1):
                if keyed_rows[back] >> 32 != keyed_rows[index] >> 32:
                    break
                other = <uint32_t>keyed_rows[back]
                if groups[row] != groups[other] and alike(
                    first + bounds[row], bounds[row + 1] - bounds[row],
                    first + bounds[other], bounds[other + 1] - bounds[other], &marks[0], threshold - 1e-9,
                ):
                    out[count, 0], out[count, 1] = row, other
                    count += 1
    return links[:count]


cdef inline int32_t root_of(int32_t[::1] groups, int32_t row) noexcept nogil:
    while groups[row] != row:
        groups[row] = groups[groups[row]]
        row = groups[row]
    return row


def join_groups(int32_t[::1] groups, const int32_t[:, ::1] links):
    """Merges the groups of each linked pair. A group is named by its first row."""
    cdef int64_t index
    cdef int32_t one, other
    with nogil:
        for index in range(links.shape[0]):
            one, other = root_of(groups, links[index, 0]), root_of(groups, links[index, 1])
            groups[max(one, other)] = min(one, other)
        for index in range(groups.shape[0]):
            groups[index] = groups[groups[index]]
