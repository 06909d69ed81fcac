# Each scanner reads one token at `at`, writes its spelling, and returns where it ends.

cpdef enum Style:
    DEFAULT = 0
    THESIS = 1
    ARRAS = 2

cpdef enum Kind:
    WORD = 0
    NUMBER = 1
    URL = 2
    MENTION = 3
    HASHTAG = 4
    SIGN = 5
    HIDDEN = 6

cpdef enum Shape:
    CAPITALISED = 1
    CAPITALS = 2

cdef struct Token:
    const uint8_t* start
    uint8_t* spelling
    int64_t size
    uint8_t kind
    uint8_t shape

cdef extern from *:
    const uint64_t ONES "0x0101010101010101ULL"


cdef inline bint is_word(Character character) noexcept nogil:
    return LOWER <= character.group <= DIGIT


cdef inline bint is_letter(Character character) noexcept nogil:
    return (LOWER <= character.group <= UNCASED and character.code != c'_') or character.group == IDEOGRAPH


cdef inline uint32_t ascii_lower(uint32_t code) noexcept nogil:
    return code | 32 if c'A' <= code <= c'Z' else code


cdef inline bint is_one_of(uint32_t code, const char* choices) noexcept nogil:
    while choices[0] != 0 and <uint32_t>choices[0] != code:
        choices += 1
    return choices[0] != 0


cdef inline uint8_t shape_of(bint starts_upper, bint two_upper, bint any_lower) noexcept nogil:
    return CAPITALS if two_upper and not any_lower else CAPITALISED if starts_upper else 0


cdef inline bint starts_with(const uint8_t* at, const uint8_t* end, const char* prefix, int size) noexcept nogil:
    cdef int index
    if end - at < size:
        return False
    for index in range(size):
        if ascii_lower(at[index]) != <uint32_t>prefix[index]:
            return False
    return True


cdef inline bint starts_scheme(const uint8_t* at, const uint8_t* end) noexcept nogil:
    return starts_with(at, end, "http://", 7) or starts_with(at, end, "https://", 8)


cdef inline bint starts_url(const uint8_t* at, const uint8_t* end) noexcept nogil:
    return starts_scheme(at, end) or (starts_with(at, end, "www.", 4) and is_word(read_html(at + 4, end)))


cdef inline const uint8_t* scan_plain_word(
    const uint8_t* at, const uint8_t* end, const uint8_t* readable, Token* token, uint8_t* out
) noexcept nogil:
    """Eight ASCII characters a step. Returns NULL where the word may go on, for scan_word to settle."""
    cdef uint64_t block, low, letters, digits, underscores, others, kept, upper
    cdef uint64_t high = 0x80 * ONES, any_letter = 0, any_lower = 0, any_upper = 0, two_upper = 0
    cdef int64_t size = 0, step
    while True:
        if readable - at - size < 10:
            return NULL
        memcpy(&block, at + size, 8)
        low = block & ~high
        letters = ((low | 0x20 * ONES) + 0x1F * ONES) & ~((low | 0x20 * ONES) + 0x05 * ONES) & ~block & high
        digits = (low + 0x50 * ONES) & ~(low + 0x46 * ONES) & ~block & high
        underscores = high & ~(((low ^ 0x5F * ONES) + 0x7F * ONES) | block)
        others = high & ~(letters | digits | underscores)
        step = min(<int64_t>(__builtin_ctzll(others) >> 3 if others else 8), <int64_t>(end - at - size))
        kept = ~0ULL if step == 8 else (1ULL << (8 * step)) - 1
        letters &= kept
        upper = letters & ~(block << 2)
        two_upper |= (upper & (upper - 1)) | ((any_upper != 0) & (upper != 0))
        any_upper |= upper
        any_lower |= letters ^ upper
        any_letter |= letters | (underscores & kept)
        block = (block | (upper >> 2)) & kept
        memcpy(out + size, &block, 8)
        size += step
        if (at + size == end) | (at[size] == 32):
            break
        if step == 8:
            continue
        if at[size] == c"'" and at + size + 1 < end and is_plain(at[size + 1]):
            out[size] = c"'"
            size += 1
        elif ends_word(at, size, end):
            break
        else:
            return NULL
    token.size = out - token.spelling + size
    token.kind = WORD if any_letter else NUMBER
    token.shape = shape_of(groups[at[0]] == UPPER, two_upper != 0, any_lower != 0)
    return at + size


cdef inline const uint8_t* scan_lone_word(
    const uint8_t* at, const uint8_t* end, const uint8_t* readable, Token* token
) noexcept nogil:
    """Two tokens in three are a space and then up to seven ASCII letters before the next, which takes one branch."""
    cdef uint64_t block, low, kept, upper, high = 0x80 * ONES
    if readable - at < 9:
        return NULL
    memcpy(&block, at + 1, 8)
    low = (block & ~high) | 0x20 * ONES
    cdef uint64_t others = high & ~((low + 0x1F * ONES) & ~(low + 0x05 * ONES) & ~block)
    cdef int64_t size = __builtin_ctzll(others | (1ULL << 63)) >> 3
    if (at[0] != 32) | (size == 0) | (at[1 + size] != 32) | (at + 1 + size > end):
        return NULL
    kept = (1ULL << (8 * size)) - 1
    upper = ~block & kept & 0x20 * ONES
    block = (block & kept) | upper
    memcpy(token.spelling, &block, 8)
    token.start, token.size, token.kind = at + 1, size, WORD
    token.shape = ((upper >> 5) & 1) + ((upper == (kept & 0x20 * ONES)) & (size > 1))
    return at + 1 + size


cdef inline bint is_plain(uint8_t byte) noexcept nogil:
    return byte < 0x80 and LOWER <= groups[byte] <= DIGIT


cdef inline bint ends_word(const uint8_t* word, int64_t size, const uint8_t* end) noexcept nogil:
    """Whether the byte after a plain word surely ends it, and starts no decimal, link or entity."""
    cdef uint8_t byte = word[size]
    if byte == c'.' or byte == c',':
        return word[size - 1] > c'9' and not starts_with(word, word + size, "www", 3)
    if byte == c':':
        return word[size + 1] != c'/'
    if byte < 0x80 and byte != c'&':
        return byte != c"'"
    cdef Character after = read_html(word + size, end)
    return after.group == SYMBOL and after.code not in (0x27, 0x2C, 0x2E, 0x2019)


cdef inline const uint8_t* scan_plain(
    const uint8_t* at, const uint8_t* end, const uint8_t* readable, bint after_word, Token* token
) noexcept nogil:
    """The tokens that most text is made of: ASCII words and tags, and symbols that nothing modifies. Returns NULL for all else."""
    cdef uint8_t sign = at[0]
    cdef bint is_tag = sign == c'#' or sign == c'@'
    if is_plain(sign) or (is_tag and not after_word and at + 1 < end and is_plain(at[1])):
        token.spelling[0] = sign
        at = scan_plain_word(at + is_tag, end, readable, token, token.spelling + is_tag)
        if is_tag:
            token.kind, token.shape = HASHTAG if sign == c'#' else MENTION, 0
        return at
    return scan_plain_symbol(at, end, token)


cdef inline const uint8_t* scan_plain_symbol(const uint8_t* at, const uint8_t* end, Token* token) noexcept nogil:
    cdef Character symbol = read_html(at, end)
    cdef Character after = symbol
    cdef uint64_t spelling = symbol.code
    if symbol.group != SYMBOL or symbol.code == c'#' or symbol.code == c'@' or is_flag_letter(symbol.code):
        return NULL
    while after.code == symbol.code:
        at += after.size
        after = read_html(at, end)
    if after.group == MARK or after.code == 0x200D:
        return NULL
    token.size = write_utf8(<uint8_t*>&spelling, symbol.code) - <uint8_t*>&spelling if symbol.code >= 0x80 else 1
    memcpy(token.spelling, &spelling, 8)
    token.kind, token.shape = SIGN, 0
    return at


cdef inline bint joins(Character inner, uint8_t before, Character after) noexcept nogil:
    if inner.code == c'.' or inner.code == c',':
        return before == DIGIT and after.group == DIGIT
    # Apostrophes, the soft hyphen and the two zero-width joiners.
    return is_word(after) and inner.code in (0x27, 0x2019, 0xAD, 0x200C, 0x200D)


cdef const uint8_t* scan_word(const uint8_t* at, const uint8_t* end, Token* token, uint8_t* out) noexcept nogil:
    cdef Character character = read_html(at, end)
    cdef uint8_t first = character.group, before = first
    cdef int64_t uppers = 0, lowers = 0, letters = 0
    while not ((at < end and (at[0] | 32) == c'h') and starts_scheme(at, end)):
        if is_word(character) or character.group == MARK:
            uppers += character.group == UPPER
            lowers += character.group == LOWER
            letters += character.group < DIGIT
        elif character.group == SPACE or not joins(character, before, read_html(at + character.size, end)):
            break
        elif starts_scheme(at + character.size, end):
            break
        if character.group != INVISIBLE:
            out = write_utf8(out, 0x27 if character.code == 0x2019 else ascii_lower(character.code))
        before = character.group
        at += character.size
        character = read_html(at, end)
    token.size = out - token.spelling
    token.kind = WORD if letters else NUMBER
    token.shape = shape_of(first == UPPER, uppers > 1, lowers > 0)
    return at


cdef const uint8_t* scan_url(const uint8_t* at, const uint8_t* end, Token* token) noexcept nogil:
    cdef const uint8_t* stop = at
    cdef uint8_t* out = token.spelling
    cdef Character character = read_html(at, end)
    while is_word(character) or (32 < character.code < 127 and not is_one_of(character.code, '<>"')):
        out = write_utf8(out, ascii_lower(character.code))
        at += character.size
        # Punctuation at the very end belongs to the sentence.
        if is_word(character) or not is_one_of(character.code, ".,;:!?')]}*"):
            stop = at
            token.size = out - token.spelling
        character = read_html(at, end)
    token.kind = URL
    return stop


cdef inline bint is_flag_letter(uint32_t code) noexcept nogil:
    return 0x1F1E6 <= code <= 0x1F1FF


cdef const uint8_t* scan_cluster(const uint8_t* at, const uint8_t* end, uint8_t* out, int64_t* size) noexcept nogil:
    """A character with its accents, or an emoji with all that is joined to it."""
    cdef uint8_t* start = out
    cdef Character first = read_html(at, end)
    cdef Character character = first, after
    cdef bint joined = is_flag_letter(first.code)
    while True:
        if character.code != 0xFE0E and character.code != 0xFE0F:
            out = write_utf8(out, character.code)
        at += character.size
        after = read_html(at, end)
        joined = (joined and is_flag_letter(after.code)) and out - start == 4
        if after.code == 0x200D and first.group == SYMBOL and first.code > 0x2000:
            if read_html(at + after.size, end).group != SYMBOL:
                break
        elif not (after.group == MARK or joined or character.code == 0x200D):
            break
        character = after
    size[0] = out - start
    return at


cdef const uint8_t* scan_symbol(const uint8_t* at, const uint8_t* end, Token* token) noexcept nogil:
    cdef const uint8_t* after
    cdef int64_t size
    cdef uint32_t code = read_html(at, end).code
    at = scan_cluster(at, end, token.spelling, &token.size)
    while read_html(at, end).code == code and not starts_tag(at, end):
        after = scan_cluster(at, end, token.spelling + token.size, &size)
        if size != token.size or memcmp(token.spelling, token.spelling + size, size) != 0:
            break
        at = after
    token.kind = SIGN
    return at


cdef inline bint starts_tag(const uint8_t* at, const uint8_t* end) noexcept nogil:
    return (at[0] == c'#' or at[0] == c'@') and is_word(read_html(at + 1, end)) and not starts_scheme(at + 1, end)


cdef const uint8_t* scan_invisible(const uint8_t* at, const uint8_t* end, Token* token) noexcept nogil:
    cdef Character character = read_html(at, end)
    while character.group == INVISIBLE or character.group == MARK:
        at += character.size
        character = read_html(at, end)
    memcpy(token.spelling, b"<invisible>", 11)
    token.size = 11
    token.kind = HIDDEN
    return at


cdef const uint8_t* scan_default(const uint8_t* at, const uint8_t* end, bint after_word, Token* token) noexcept nogil:
    cdef Character character = read_html(at, end)
    cdef uint8_t sign = at[0]
    token.shape = 0
    if character.group == SPACE:
        return at + character.size
    if is_word(character):
        return scan_url(at, end, token) if starts_url(at, end) else scan_word(at, end, token, token.spelling)
    # An @ that touches the word before it is part of an e-mail address, not a mention.
    if starts_tag(at, end) and not (sign == c'@' and after_word):
        token.spelling[0] = sign
        at = scan_word(at + 1, end, token, token.spelling + 1)
        token.kind = HASHTAG if sign == c'#' else MENTION
        token.shape = 0
        return at
    if character.group == IDEOGRAPH:
        token.kind = WORD
        return scan_cluster(at, end, token.spelling, &token.size)
    return scan_symbol(at, end, token) if character.group == SYMBOL else scan_invisible(at, end, token)


cdef const uint8_t* scan_thesis(const uint8_t* at, const uint8_t* end, Token* token) noexcept nogil:
    cdef uint8_t* out = token.spelling
    cdef Character character = read_utf8(at, end)
    cdef int64_t uppers = 0, lowers = 0, others = 0
    cdef bint starts_upper = character.group == UPPER
    if character.group == SPACE:
        return at + character.size
    while character.group != SPACE:
        if character.code > 127 or not (character.group == SYMBOL or character.code == c'_'):
            out = write_utf8(out, ascii_lower(character.code))
            uppers += character.group == UPPER
            lowers += character.group == LOWER
            others += character.group != DIGIT
        at += character.size
        character = read_utf8(at, end)
    token.size = out - token.spelling
    token.kind = WORD if others else NUMBER
    token.shape = shape_of(starts_upper, uppers > 1, lowers > 0)
    return at


cdef const uint8_t* scan_arras(const uint8_t* at, const uint8_t* end, bint cased, Token* token) noexcept nogil:
    cdef uint8_t* out = token.spelling
    cdef Character character = read_utf8(at, end)
    cdef int64_t uppers = 0, lowers = 0
    cdef bint starts_upper = character.group == UPPER
    if not is_letter(character):
        return at + character.size
    while (
        is_letter(character)
        or character.group == MARK
        or (is_one_of(character.code, "-.'") and is_letter(read_utf8(at + 1, end)))
    ):
        out = write_utf8(out, character.code if cased else ascii_lower(character.code))
        uppers += character.group == UPPER
        lowers += character.group == LOWER
        at += character.size
        character = read_utf8(at, end)
    token.size = out - token.spelling
    token.kind = WORD
    token.shape = shape_of(starts_upper, uppers > 1, lowers > 0)
    return at


cdef const uint8_t* skip_header(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """Returns what follows the first empty line, or the whole text if it has none."""
    cdef const uint8_t* line = at
    while line < end:
        if starts_with(line, end, "\n\n", 2) or starts_with(line, end, "\n\r\n", 3):
            return line + 2
        line += 1
    return at
