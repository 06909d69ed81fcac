from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcmp, memcpy, memset

import numpy as np

cdef extern from "vectorised.h" nogil:
    # As a return type, this compiles the function once for each instruction set and picks one at run time.
    ctypedef void vectorised "DESPUR_VECTORISED"
    int __builtin_ctzll(uint64_t)
    void __builtin_prefetch(const void*)


cdef inline uint64_t mix64(uint64_t value) noexcept nogil:
    value = (value ^ (value >> 32)) * 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 29)) * 0xBF58476D1CE4E5B9ULL
    return value ^ (value >> 32)


cdef inline uint32_t mix32(uint32_t value) noexcept nogil:
    value = (value ^ (value >> 16)) * 0x7FEB352DU
    value = (value ^ (value >> 15)) * 0x846CA68BU
    return value ^ (value >> 16)


cdef inline int64_t power_of_two_above(int64_t count) noexcept nogil:
    cdef int64_t size = 64
    while size <= count:
        size *= 2
    return size
