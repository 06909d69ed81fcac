"""The remedy `scatter`: moves the terms to random rows, so that they say nothing of the label."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(inputs: RemedyInput) -> Repair:
    """Delete each term, then insert it into as many rows as had it, drawn at random from every label."""
    rows_by_term = inputs.term_filter.rows_of_each(inputs.rows)
    shares = tuple(len(rows) / len(inputs.rows) for rows in rows_by_term)
    deletion = Edit("delete", inputs.terms)
    insertion = Edit("insert", inputs.terms, shares, inputs.seed)
    return Repair(inputs.unit_weights(), edits=(deletion, insertion))
