"""From UTF-8 cells to token ids."""

cimport cython

include "common.pxi"
include "characters.pxi"
include "scanners.pxi"
include "lexicon.pxi"


cdef inline const uint8_t* next_token(
    const uint8_t* at, const uint8_t* end, const uint8_t* readable, int style, bint cased, Token* token
) noexcept nogil:
    """Returns the end of the next token, or NULL when the cell has no more."""
    cdef const uint8_t* stop
    cdef bint after_word = token.size != 0 and token.kind <= NUMBER
    token.size = 0
    while at < end:
        if at[0] == 32:
            at += 1
            after_word = False
            continue
        token.start = at
        if style == DEFAULT:
            stop = scan_plain(at, end, readable, after_word, token)
            at = stop if stop != NULL else scan_default(at, end, after_word, token)
        else:
            at = scan_thesis(at, end, token) if style == THESIS else scan_arras(at, end, cased, token)
        if token.size != 0:
            return at
        after_word = False
    return NULL


def on_huge_pages(int64_t count, dtype):
    """An empty array whose first touch costs one page fault for each 2 MB, not 512."""
    cdef int64_t size = count * np.dtype(dtype).itemsize
    if size < HUGE_PAGE // 8:
        return np.empty(count, dtype)
    # NumPy asks for huge pages from 4 MB on, but only an aligned start gets one.
    buffer = np.empty(size + 2 * HUGE_PAGE, np.uint8)
    return buffer[-buffer.ctypes.data % <object>HUGE_PAGE:][:size].view(dtype)


def tokenize_cells(
    const uint8_t[::1] data, const int64_t[::1] offsets, int style, bint cased, bint drop_header, bint with_spans
):
    """Returns a lexicon, each token's number in it, its shape and its byte span, and the tokens in each cell."""
    cdef int64_t cells = offsets.shape[0] - 1, size = offsets[cells] - offsets[0], cell, count = 0, first
    cdef Lexicon lexicon = Lexicon(min(size // 32, 60_000))
    # A byte that is not UTF-8 becomes a replacement character of three.
    cdef uint8_t[::1] scratch = np.empty(3 * np.diff(offsets).max(initial=0) + 32 + WAITING_BYTES, np.uint8)
    cdef Spelling waiting[WAITING]
    cdef int64_t numbered = 0
    arrays = (
        on_huge_pages(size, np.int32),
        np.empty(size, np.uint8),
        np.empty((size if with_spans else 0, 2), np.int64),
        np.empty(cells, np.int64),
    )
    cdef int32_t[::1] ids = arrays[0]
    cdef uint8_t[::1] shapes = arrays[1]
    cdef int64_t[:, ::1] spans = arrays[2]
    cdef int64_t[::1] lengths = arrays[3]
    cdef const uint8_t* base = &data[0] if data.shape[0] else &scratch[0]
    cdef const uint8_t* readable = base + data.shape[0]
    cdef const uint8_t* at
    cdef const uint8_t* end
    cdef const uint8_t* stop
    cdef Token token = Token(base, &scratch[0], 0, 0, 0)
    with nogil:
        for cell in range(cells):
            at, end, first, token.size = base + offsets[cell], base + offsets[cell + 1], count, 0
            if drop_header:
                at = skip_header(at, end)
            while at < end:
                stop = scan_lone_word(at, end, readable, &token) if style == DEFAULT else NULL
                at = stop if stop != NULL else next_token(at, end, readable, style, cased, &token)
                if at == NULL:
                    break
                waiting[count - numbered] = lexicon.expect(token.spelling, token.size, token.kind)
                token.spelling += (token.size + 7) & ~7
                shapes[count] = token.shape
                if with_spans:
                    spans[count, 0] = token.start - base
                    spans[count, 1] = at - base
                count += 1
                if count - numbered == WAITING or token.spelling - &scratch[0] > WAITING_BYTES:
                    lexicon.intern(waiting, count - numbered, &ids[numbered])
                    numbered, token.spelling = count, &scratch[0]
            lengths[cell] = count - first
        if count > numbered:
            lexicon.intern(waiting, count - numbered, &ids[numbered])
    return lexicon, arrays[0][:count], arrays[1][:count], arrays[2][:count], arrays[3]
