# Reads one character from UTF-8, with or without HTML entities, and says what class it is.

import unicodedata
from html.entities import name2codepoint

cdef enum:
    UNSEEN = 0
    SPACE = 1
    LOWER = 2
    UPPER = 3
    UNCASED = 4
    DIGIT = 5
    MARK = 6
    IDEOGRAPH = 7
    SYMBOL = 8
    INVISIBLE = 9
    REPLACEMENT = 0xFFFD
    ENTITY_SLOTS = 1024

cdef struct Character:
    uint32_t code
    uint8_t size
    uint8_t group

cdef uint8_t groups[0x110000]
cdef uint64_t entity_names[ENTITY_SLOTS]
cdef uint32_t entity_codes[ENTITY_SLOTS]
cdef uint32_t windows_codes[32]

# Thai and Lao, Myanmar, Khmer, kana and Han: scripts that put no spaces between words.
UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3005, 0x30FF), (0x31F0, 0x31FF),
    (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0xFF66, 0xFF9F), (0x20000, 0x3FFFF),
)


cdef int classify(uint32_t code):
    character = chr(code)
    category = unicodedata.category(character)
    if character.isspace():
        return SPACE
    # Skin tones and flag tags modify the emoji before them, as an accent does a letter.
    if category[0] == "M" or 0x1F3FB <= code <= 0x1F3FF or 0xE0020 <= code <= 0xE007F:
        return MARK
    if category in ("Cc", "Cf"):
        return INVISIBLE
    if category == "Nd":
        return DIGIT
    if category[0] != "L":
        return UNCASED if character == "_" else SYMBOL
    for first, last in UNSPACED:
        if first <= code <= last:
            return IDEOGRAPH
    return LOWER if category == "Ll" else UPPER if category == "Lu" else UNCASED


cdef void classify_block(uint32_t code) noexcept with gil:
    """Classifying all of Unicode would take most of a second, so each block waits until a text needs it."""
    cdef uint32_t first = code & ~127U
    for code in range(first, first + 128):
        groups[code] = classify(code)


cdef inline Character character_of(uint32_t code, int size) noexcept nogil:
    if groups[code] == UNSEEN:
        classify_block(code)
    return Character(code, size, groups[code])


cdef inline Character read_utf8(const uint8_t* at, const uint8_t* end) noexcept nogil:
    if at >= end:
        return Character(32, 0, SPACE)
    if at[0] < 0x80:
        return Character(at[0], 1, groups[at[0]])
    cdef int index, size = 2 if at[0] < 0xE0 else 3 if at[0] < 0xF0 else 4
    if at[0] < 0xC2 or end - at < size:
        return character_of(REPLACEMENT, 1)
    cdef uint32_t code = at[0] & (0x7F >> size)
    for index in range(1, size):
        code = (code << 6) | (at[index] & 0x3F)
    return character_of(valid(code), size)


cdef inline uint32_t valid(uint32_t code) noexcept nogil:
    return <uint32_t>REPLACEMENT if code == 0 or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else code


cdef inline int digit_value(uint8_t byte, int base) noexcept nogil:
    if c'0' <= byte <= c'9':
        return byte - c'0'
    if base == 16 and c'a' <= (byte | 32) <= c'f':
        return (byte | 32) - c'a' + 10
    return -1


cdef Character read_numeric_entity(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef int base = 16 if (at[2] | 32) == c'x' else 10
    cdef int first = 3 if base == 16 else 2
    cdef int size = first
    cdef uint32_t code = 0
    while size < end - at and size - first < 7 and digit_value(at[size], base) >= 0:
        code = code * base + digit_value(at[size], base)
        size += 1
    if size == first or size == end - at or at[size] != c';':
        return Character(c'&', 1, SYMBOL)
    return character_of(windows_codes[code - 128] if 128 <= code < 160 else valid(code), size + 1)


cdef inline int entity_slot(uint64_t name) noexcept nogil:
    cdef int slot = mix64(name) % ENTITY_SLOTS
    while entity_names[slot] != 0 and entity_names[slot] != name:
        slot = (slot + 1) % ENTITY_SLOTS
    return slot


cdef Character read_named_entity(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef uint64_t name = 0
    cdef int size = 1
    while size < end - at and size <= 8 and at[size] != c';' and at[size] != 0:
        name |= (<uint64_t>at[size]) << (8 * (size - 1))
        size += 1
    if size == end - at or at[size] != c';' or entity_names[entity_slot(name)] == 0:
        return Character(c'&', 1, SYMBOL)
    return character_of(entity_codes[entity_slot(name)], size + 1)


cdef inline Character read_html(const uint8_t* at, const uint8_t* end) noexcept nogil:
    if at < end and at[0] < 0x80 and at[0] != c'&':
        return Character(at[0], 1, groups[at[0]])
    return read_beyond_ascii(at, end)


cdef Character read_beyond_ascii(const uint8_t* at, const uint8_t* end) noexcept nogil:
    if end - at < 4 or at[0] != c'&':
        return read_utf8(at, end)
    return read_numeric_entity(at, end) if at[1] == c'#' else read_named_entity(at, end)


cdef inline uint8_t* write_utf8(uint8_t* out, uint32_t code) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return out + 1
    cdef int index, size = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    for index in range(size - 1, 0, -1):
        out[index] = 0x80 | (code & 0x3F)
        code >>= 6
    out[0] = <uint8_t>(0xF00 >> size) | code
    return out + size


cdef fill_tables():
    cdef uint64_t packed
    classify_block(0)
    for name, code in {**name2codepoint, "apos": 39}.items():
        packed = int.from_bytes(name.encode(), "little")
        entity_names[entity_slot(packed)] = packed
        entity_codes[entity_slot(packed)] = code
    # HTML reads the numbers 128 to 159 as Windows-1252.
    for code in range(128, 160):
        windows_codes[code - 128] = ord(bytes([code]).decode("cp1252", "ignore") or chr(code))


fill_tables()
