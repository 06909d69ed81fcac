"""The CNN and the ε rule, one row at a time, in float64, as the equations have them."""

import numpy as np


def windows(weights, ids):
    """For each window, the position of the token at each offset, or None in the margin."""
    width = len(weights.kernel)
    return [
        [at if 0 <= (at := centre + offset - (width - 1) // 2) < len(ids) else None for offset in range(width)]
        for centre in range(max(len(ids), 1))
    ]


def forward(weights, ids):
    vectors, kernel = weights.embedding[ids].astype(np.float64), weights.kernel.astype(np.float64)
    totals = np.array(
        [
            weights.kernel_bias
            + sum((kernel[offset] @ vectors[at] for offset, at in enumerate(window) if at is not None), 0.0)
            for window in windows(weights, ids)
        ],
        np.float64,
    )
    layers = [(weights.hidden, weights.hidden_bias)] * bool(weights.hidden.size) + [
        (weights.output.T, weights.output_bias)
    ]
    activations = [totals.max(axis=0)]
    for matrix, bias in layers:
        activations.append(np.maximum(activations[-1], 0) @ matrix.astype(np.float64) + bias)
    return vectors, totals, layers, activations


def logits(weights, ids):
    return forward(weights, ids)[3][-1]


def epsilon_rule(inputs, matrix, bias, relevance, epsilon, delta):
    """Input i gets from output k the amount R_k (a_i w_ik + δ (b_k + ε s) / N) / (z_k + ε s)."""
    totals = inputs @ matrix + bias
    stabiliser = epsilon * np.where(totals >= 0, 1, -1)
    messages = (
        relevance * (inputs[:, None] * matrix + delta * (bias + stabiliser) / len(inputs)) / (totals + stabiliser)
    )
    return messages.sum(axis=1)


def relevance(weights, ids, target, epsilon=0.01, delta=0.0):
    """Tokens × dimensions."""
    vectors, totals, layers, activations = forward(weights, ids)
    scores = activations[-1]
    shares = scores * (2 * target - 1) if len(scores) == 1 else scores * (np.arange(len(scores)) == target)
    for (matrix, bias), below in zip(layers[::-1], activations[-2::-1], strict=True):
        shares = epsilon_rule(np.maximum(below, 0), matrix.astype(np.float64), bias, shares, epsilon, delta)
    found = np.zeros_like(vectors)
    for unit, winner in enumerate(totals.argmax(axis=0)) if len(ids) else ():
        offsets, places = zip(
            *((offset, at) for offset, at in enumerate(windows(weights, ids)[winner]) if at is not None), strict=True
        )
        inputs, column = (
            vectors[list(places)].ravel(),
            weights.kernel[list(offsets), unit].reshape(-1, 1).astype(np.float64),
        )
        own = epsilon_rule(inputs, column, weights.kernel_bias[unit], shares[unit], epsilon, delta)
        found[list(places)] += own.reshape(len(places), -1)
    return found


def gradients(weights, rows, labels, row_weights):
    """By name, the gradient of a batch's mean weighted cross-entropy."""
    sums = {name: np.zeros(array.shape) for name, array in weights.named().items()}
    for ids, label, row_weight in zip(rows, labels, row_weights, strict=True):
        vectors, totals, _, activations = forward(weights, ids)
        scores = activations[-1]
        if len(scores) == 1:
            errors = 1 / (1 + np.exp(-scores)) - label
        else:
            errors = np.exp(scores) / np.exp(scores).sum() - (np.arange(len(scores)) == label)
        errors = errors * row_weight / len(rows)
        sums["output"] += np.outer(errors, np.maximum(activations[-2], 0))
        sums["output_bias"] += errors
        errors = (errors @ weights.output) * (activations[-2] > 0)
        if weights.hidden.size:
            sums["hidden"] += np.outer(np.maximum(activations[0], 0), errors)
            sums["hidden_bias"] += errors
            errors = (weights.hidden @ errors) * (activations[0] > 0)
        sums["kernel_bias"] += errors
        for unit, winner in enumerate(totals.argmax(axis=0)):
            for offset, place in enumerate(windows(weights, ids)[winner]):
                if place is not None:
                    sums["kernel"][offset, unit] += errors[unit] * vectors[place]
                    sums["embedding"][ids[place]] += errors[unit] * weights.kernel[offset, unit]
    return sums
