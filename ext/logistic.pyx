"""One-against-rest logistic regression on sets of words, and the residuals that it leaves for each term."""

from libc.math cimport expf, sqrtf

include "common.pxi"


cdef inline float sigmoid(float logit) noexcept nogil:
    return 1 / (1 + expf(-logit))


cdef inline void score_row(
    const int64_t[::1] bounds, const int32_t[::1] features, int64_t row, const float[:, ::1] weights, float* logits
) noexcept nogil:
    cdef int64_t position, label, labels = weights.shape[1]
    memcpy(logits, &weights[weights.shape[0] - 1, 0], labels * sizeof(float))
    for position in range(bounds[row], bounds[row + 1]):
        for label in range(labels):
            logits[label] += weights[features[position], label]


def logistic_epoch(
    const int64_t[::1] bounds, const int32_t[::1] features, const int32_t[::1] labels, const int64_t[::1] order,
    float[:, ::1] weights, float[:, ::1] squares, const float[::1] decay, float rate,
):
    """One pass of Adagrad over the rows in `order`. The last line of the weights is the bias.

    `decay` is the share of a feature's L2 penalty that each of its rows carries.
    """
    cdef float[::1] errors = np.empty(weights.shape[1], np.float32)
    cdef int64_t index, row, position, label, feature
    cdef float gradient
    with nogil:
        for index in range(order.shape[0]):
            row = order[index]
            score_row(bounds, features, row, weights, &errors[0])
            for label in range(errors.shape[0]):
                errors[label] = sigmoid(errors[label]) - (label == labels[row])
            for position in range(bounds[row], bounds[row + 1] + 1):
                feature = features[position] if position < bounds[row + 1] else weights.shape[0] - 1
                for label in range(errors.shape[0]):
                    gradient = errors[label] + decay[feature] * weights[feature, label]
                    squares[feature, label] += gradient * gradient
                    weights[feature, label] -= rate * gradient / sqrtf(squares[feature, label])


def logistic_logits(const int64_t[::1] bounds, const int32_t[::1] features, const int64_t[::1] rows, const float[:, ::1] weights):
    logits = np.empty((rows.shape[0], weights.shape[1]), np.float32)
    cdef float[:, ::1] out = logits
    cdef int64_t index
    with nogil:
        for index in range(rows.shape[0]):
            score_row(bounds, features, rows[index], weights, &out[index, 0])
    return logits


def sum_residuals(
    const int32_t[::1] terms, int span, const int32_t[::1] term_labels, const int32_t[::1] ids,
    const int32_t[::1] feature_of_id, const int64_t[::1] offsets, const int64_t[::1] rows,
    const int32_t[::1] labels, const float[::1] shares, const float[:, ::1] logits, const float[:, ::1] weights,
):
    """For each term, over its rows: Σ(y − q) and Σ q(1 − q), each row counted by its share.

    q is the probability of the term's label once the weights of the words that the term covers are taken out.
    `terms` and `ids` are aligned with the tokens; `labels`, `shares` and `logits` with `rows`.
    """
    sums = np.zeros((term_labels.shape[0], 2), np.float64)
    cdef double[:, ::1] out = sums
    cdef float[::1] own = np.zeros(term_labels.shape[0], np.float32)
    cdef uint8_t[::1] pending = np.zeros(term_labels.shape[0], np.uint8)
    # A word counts once for a term, however often the row repeats it.
    cdef int64_t[::1] taken_by = np.full(weights.shape[0], -1, np.int64)
    cdef int64_t index, position, covered, stamp
    cdef int32_t term, feature
    cdef float chance
    with nogil:
        for index in range(rows.shape[0]):
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                term = terms[position]
                if term < 0 or (span > 1 and pending[term]):
                    continue
                pending[term] = 1
                stamp = (index << 32) | term
                for covered in range(position, position + span):
                    feature = feature_of_id[ids[covered]]
                    if feature >= 0 and taken_by[feature] != stamp:
                        taken_by[feature] = stamp
                        own[term] += weights[feature, term_labels[term]]
            for position in range(offsets[rows[index]], offsets[rows[index] + 1]):
                term = terms[position]
                if term >= 0 and pending[term]:
                    chance = sigmoid(logits[index, term_labels[term]] - own[term])
                    out[term, 0] += shares[index] * ((labels[index] == term_labels[term]) - chance)
                    out[term, 1] += shares[index] * chance * (1 - chance)
                    own[term] = 0
                    pending[term] = 0
    return sums
