"""Dense layers, dropout and Adam. Vectors are padded with zeros to a multiple of PADDING."""

from libc.math cimport fabsf, sqrtf

include "common.pxi"

cdef extern from "matmul.h" nogil:
    ctypedef struct Matrix:
        const float* data
        Py_ssize_t down, across
    void despur_matmul(Matrix, Matrix, const float*, float*, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, int)

cdef enum:
    BLOCK = 64

PADDING = BLOCK


cdef inline Matrix matrix_of(const float[:, :] array) noexcept nogil:
    return Matrix(&array[0, 0], array.strides[0] // 4, array.strides[1] // 4)


def matmul(const float[:, :] left, const float[:, :] right, const float[::1] bias, float[:, :] out, int lanes=16):
    """out = left @ right + bias, where bias may be None."""
    cdef Py_ssize_t rows = left.shape[0], depth = left.shape[1], columns = right.shape[1]
    if right.shape[0] != depth or (out.shape[0], out.shape[1]) != (rows, columns) or columns % BLOCK or not depth:
        raise ValueError("the shapes do not fit")
    if rows == 0:
        return
    if out.strides[1] != 4:
        raise ValueError("the rows of out must be contiguous")
    cdef const float* start = NULL
    if bias is not None:
        start = &bias[0]
    with nogil:
        despur_matmul(matrix_of(left), matrix_of(right), start, &out[0, 0], out.strides[0] // 4, rows, depth, columns, lanes)


cdef vectorised dot(const float* one, const float* other, int64_t size, float* out) noexcept nogil:
    cdef float sums[16]
    cdef int64_t block, lane
    memset(sums, 0, sizeof(sums))
    for block in range(size // 16):
        for lane in range(16):
            sums[lane] += (one[16 * block + lane] if one[16 * block + lane] > 0 else 0) * other[16 * block + lane]
    for lane in range(16):
        out[0] += sums[lane]


def project(const float[:, ::1] inputs, const float[:, ::1] weights, const float[::1] bias):
    """relu(inputs) @ weights.T + bias, for a layer with too few outputs to pad."""
    outputs = np.empty((inputs.shape[0], weights.shape[0]), np.float32)
    cdef float[:, ::1] out = outputs
    cdef int64_t row, unit
    with nogil:
        for row in range(inputs.shape[0]):
            for unit in range(weights.shape[0]):
                out[row, unit] = bias[unit]
                dot(&inputs[row, 0], &weights[unit, 0], inputs.shape[1], &out[row, unit])
    return outputs


cdef vectorised drop(float* values, int64_t size, float rate, uint32_t seed) noexcept nogil:
    cdef uint32_t index, threshold = <uint32_t>(rate * 4294967295.0)
    cdef float scale = 1 / (1 - rate)
    for index in range(<uint32_t>size):
        values[index] *= scale if mix32(seed + index) >= threshold else 0


def dropout(float[:, ::1] values, float rate, uint64_t seed):
    """Zeroes a share of the values and scales the rest. The same seed draws the same mask, for the backward pass."""
    if rate > 0 and values.shape[0]:
        with nogil:
            drop(&values[0, 0], values.shape[0] * values.shape[1], rate, <uint32_t>mix64(seed))


cdef vectorised divide(const float* shares, const float* totals, float epsilon, float* out, int64_t size) noexcept nogil:
    cdef int64_t index
    cdef float total
    for index in range(size):
        total = totals[index]
        out[index] = shares[index] * (total if total > 0 else 0) / (total + (epsilon if total >= 0 else -epsilon))


def through_relu(float[:, ::1] factors, const float[:, ::1] totals, float epsilon):
    """factors *= relu(totals) / (totals + epsilon * sign(totals)): the epsilon rule at a layer that ends in ReLU."""
    if factors.shape[0]:
        with nogil:
            divide(&factors[0, 0], &totals[0, 0], epsilon, &factors[0, 0], factors.shape[0] * factors.shape[1])


cdef vectorised keep_active(float* values, const float* activations, int64_t size) noexcept nogil:
    cdef int64_t index
    for index in range(size):
        values[index] = values[index] if activations[index] > 0 else 0


def where_active(float[:, ::1] gradient, const float[:, ::1] activations):
    """The way back through a ReLU."""
    if gradient.shape[0]:
        with nogil:
            keep_active(&gradient[0, 0], &activations[0, 0], gradient.shape[0] * gradient.shape[1])


cdef vectorised step(
    float* weights, const float* gradient, float* mean, float* square, int64_t size, float rate, float floor
) noexcept nogil:
    cdef int64_t index
    cdef float first, second
    for index in range(size):
        first = <float>0.9 * mean[index] + <float>0.1 * gradient[index]
        second = <float>0.999 * square[index] + <float>0.001 * gradient[index] * gradient[index]
        # The moments of an idle unit would decay into subnormal numbers, which are a hundred times slower.
        mean[index] = first if fabsf(first) > <float>1e-30 else 0
        square[index] = second if second > <float>1e-30 else 0
        weights[index] -= rate * first / (sqrtf(second) + floor)


def adam(float[::1] weights, const float[::1] gradient, float[:, ::1] moments, float rate, float floor):
    """One step of Adam. The caller folds the bias correction into `rate` and `floor`."""
    with nogil:
        step(&weights[0], &gradient[0], &moments[0, 0], &moments[1, 0], weights.shape[0], rate, floor)


def adam_rows(
    float[:, ::1] weights, const int32_t[::1] rows, const float[:, ::1] gradient, float[:, :, ::1] moments,
    float rate, float floor,
):
    """One step of Adam on the given rows alone."""
    cdef int64_t index, row
    with nogil:
        for index in range(rows.shape[0]):
            row = rows[index]
            step(&weights[row, 0], &gradient[index, 0], &moments[row, 0, 0], &moments[row, 1, 0], weights.shape[1], rate, floor)
