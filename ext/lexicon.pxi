# Interns spellings. A hash only chooses the slot: identity is settled by the bytes.

cdef enum:
    HUGE_PAGE = 1 << 21
    # Spellings wait in a queue while their slots are fetched from memory.
    WAITING = 64
    WAITING_BYTES = 4096


cdef struct Spelling:
    const uint8_t* start
    uint64_t head
    uint32_t size
    uint32_t hash
    uint8_t kind


cdef struct Slot:
    uint64_t head  # the first eight bytes, which are the whole of most words
    uint32_t size
    int32_t number


cdef inline uint64_t hash_spelling(const uint8_t* spelling, int64_t size, uint64_t* head) noexcept nogil:
    """Reads up to seven bytes past the end, for which every buffer here leaves room."""
    cdef uint64_t block, hashed
    cdef int64_t start = 8
    memcpy(head, spelling, 8)
    head[0] &= ~0ULL >> (64 - 8 * min(size, 8))
    hashed = head[0]
    while start < size:
        memcpy(&block, spelling + start, 8)
        hashed = mix64(hashed) ^ (block & (~0ULL >> (64 - 8 * min(size - start, 8))))
        start += 8
    return ((hashed ^ (hashed >> 31)) * 0x9E3779B97F4A7C15ULL) >> 32


@cython.final
cdef class Lexicon:
    """Numbers distinct spellings in the order in which they are first seen."""

    cdef Slot* slots
    cdef object slot_buffer
    cdef uint8_t* spellings  # each followed by a line feed
    cdef int64_t* starts
    cdef uint8_t* word_kinds
    cdef int64_t count, slot_count, capacity

    def __cinit__(self, int64_t expected=0):
        self.resize(power_of_two_above(2 * expected))
        self.starts[0] = 0

    def __dealloc__(self):
        free(self.spellings)
        free(self.starts)
        free(self.word_kinds)

    def blob(self):
        """Every spelling, each followed by a line feed."""
        return self.spellings[:self.starts[self.count]] if self.count else b""

    def kinds(self):
        return np.frombuffer(self.word_kinds[:self.count], np.uint8)

    def absorb(self, Lexicon other, fold):
        """Adds the words of `other`, those beyond ASCII as `fold(word, kind)` spells them, and returns their numbers."""
        numbers = np.empty(other.count, np.int32)
        cdef int32_t[::1] out = numbers
        cdef int64_t word, size, numbered = 0
        cdef const uint8_t* spelling
        cdef Spelling waiting[WAITING]
        cdef list folded = [None] * WAITING  # keeps the bytes of what is waiting alive
        with nogil:
            for word in range(other.count):
                spelling = other.spellings + other.starts[word]
                size = other.starts[word + 1] - other.starts[word] - 1
                if not is_ascii(spelling, size):
                    with gil:
                        own = fold(spelling[:size].decode(), other.word_kinds[word]).encode() + bytes(8)
                        folded[word - numbered] = own
                        spelling, size = own, len(own) - 8
                waiting[word - numbered] = self.expect(spelling, size, other.word_kinds[word])
                if word + 1 == min(numbered + WAITING, other.count):
                    self.intern(waiting, word + 1 - numbered, &out[numbered])
                    numbered = word + 1
        return numbers

    cdef inline Spelling expect(self, const uint8_t* start, int64_t size, uint8_t kind) noexcept nogil:
        cdef uint64_t head
        cdef uint32_t hashed = hash_spelling(start, size, &head)
        __builtin_prefetch(self.slots + (hashed & (self.slot_count - 1)))
        return Spelling(start, head, size, hashed, kind)

    cdef int intern(self, const Spelling* waiting, int64_t count, int32_t* numbers) except -1 nogil:
        cdef int64_t index
        cdef Slot* slot
        for index in range(count):
            slot = self.slot_of(waiting + index)
            if slot.size != 0:
                numbers[index] = slot.number
            else:
                slot[0] = Slot(waiting[index].head, waiting[index].size, self.count)
                numbers[index] = self.append(waiting[index].start, waiting[index].size, waiting[index].kind)
        return 0

    cdef inline Slot* slot_of(self, const Spelling* word) noexcept nogil:
        cdef int64_t index = word.hash & (self.slot_count - 1)
        cdef Slot* slot = self.slots + index
        while slot.size != 0:
            if slot.head == word.head and slot.size == word.size:
                if word.size <= 8 or memcmp(self.spellings + self.starts[slot.number], word.start, word.size) == 0:
                    break
            index = (index + 1) & (self.slot_count - 1)
            slot = self.slots + index
        return slot

    cdef int32_t append(self, const uint8_t* spelling, int64_t size, uint8_t kind) except -1 nogil:
        cdef int64_t start = self.starts[self.count]
        if start + size + 9 > self.capacity:
            self.capacity = 2 * (start + size + 9)
            self.spellings = <uint8_t*>grown(self.spellings, self.capacity)
        memcpy(self.spellings + start, spelling, size)
        self.spellings[start + size] = c'\n'
        self.word_kinds[self.count] = kind
        self.count += 1
        self.starts[self.count] = start + size + 1
        if 2 * self.count >= self.slot_count:
            self.resize(2 * self.slot_count)
        return self.count - 1

    cdef int resize(self, int64_t slot_count) except -1 nogil:
        cdef int64_t word, size, index
        cdef uint64_t head
        self.starts = <int64_t*>grown(self.starts, (slot_count // 2 + 1) * sizeof(int64_t))
        self.word_kinds = <uint8_t*>grown(self.word_kinds, slot_count // 2)
        with gil:
            self.slot_buffer = on_huge_pages(slot_count * sizeof(Slot), np.uint8)
            self.slots = <Slot*><size_t>self.slot_buffer.ctypes.data
        self.slot_count = slot_count
        memset(self.slots, 0, slot_count * sizeof(Slot))
        for word in range(self.count):
            size = self.starts[word + 1] - self.starts[word] - 1
            index = hash_spelling(self.spellings + self.starts[word], size, &head) & (slot_count - 1)
            while self.slots[index].size != 0:
                index = (index + 1) & (slot_count - 1)
            self.slots[index] = Slot(head, size, word)
        return 0


cdef void* grown(void* buffer, size_t size) except NULL nogil:
    buffer = realloc(buffer, size)
    if buffer == NULL:
        with gil:
            raise MemoryError
    return buffer


cdef inline bint is_ascii(const uint8_t* spelling, int64_t size) noexcept nogil:
    cdef uint8_t seen = 0
    cdef int64_t index
    for index in range(size):
        seen |= spelling[index]
    return seen < 0x80
