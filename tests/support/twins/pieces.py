"""From word pieces to tokens, one character at a time."""


def share_among_tokens(pieces, values, tokens):
    """For one cell: each token's sum, and whether the pieces cover it. Pieces and tokens are (start, end)."""
    token_at = {place: number for number, (start, end) in enumerate(tokens) for place in range(start, end)}
    sums = [0.0] * len(tokens)
    for (start, end), value in zip(pieces, values, strict=True):
        owners = [token_at[place] for place in range(start, end) if place in token_at]
        for owner in owners:
            sums[owner] += value / len(owners)
    if not pieces:
        return sums, [False] * len(tokens)
    first, last = min(start for start, _ in pieces), max(end for _, end in pieces)
    return sums, [start < last and end > first for start, end in tokens]
