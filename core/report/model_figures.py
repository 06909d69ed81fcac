"""What an audit says of its model."""

from collections.abc import Iterator

from despur.core.display import counted, listed, percent
from despur.core.models.summary import ModelSummary

from .figures import Cell, Sheet


def model_lines(model: ModelSummary, rows: int) -> list[str]:
    """Return all that is said of a model: its score, any cautions, and what it is. The corpus has `rows` rows."""
    size = f", with {model['parameters']:,} parameters" if model["parameters"] else ""
    return [
        model_score(model, rows),
        *model_cautions(model),
        f"It is {model['name']}{size}, and its id is {model['id']}.",
        *_coverage_notes(model, rows),
    ]


def model_score(model: ModelSummary, rows: int) -> str:
    """Return a model's accuracy and macro-F1, and which of the corpus's `rows` they were measured on."""
    name = "Your model" if model["pretrained"] else f"Model {model['name']}"
    is_served = "answers" in model
    if not model["scored_rows"]:
        why = "It gave no row a label." if is_served else "The corpus is too small to leave any test rows."
        return f"{name}. {why}"
    metrics = f"accuracy {percent(model['accuracy'])}, macro-F1 {percent(model['macro_f1'])}"
    if model["scored_rows"] == rows:
        return f"{name}: {metrics} on all rows, which flatters it if it was trained on them."
    which = f"{model['scored_rows']:,} answered" if is_served else "the test"
    return f"{name}: {metrics} on {which} rows."


def model_cautions(model: ModelSummary) -> Iterator[str]:
    """Yield a sentence for each fault that the accuracy alone would hide."""
    if model.get("new_head"):
        yield "The checkpoint has no head for classifying, so despur trained a new one. This is not its own model."
    if model.get("other_labels"):
        yield (
            f"Its label {listed(model['other_labels'])}, which the corpus lacks, wins on "
            f"{counted(model['rows_of_other_labels'], 'row')}. They count as wrong here, and nowhere else."
        )
    if count := model.get("unlabelled_answers"):
        yield (
            f"{count:,} of its {model['answers']:,} answers name no label, and are left out, as in: "
            f'"{model["unlabelled_examples"][0]}"'
        )
    if count := model.get("sentence_answers"):
        yield f"It answers in sentences, {count:,} times of {model['answers']:,}, though it was asked for one label."
    if constant := model.get("nearly_constant"):
        yield f"It is nearly constant: it says '{constant['label']}' to {percent(constant['share'], 0)} of the rows."
    if model.get("has_probabilities") is False:
        yield "It gives labels and no probabilities, so it has no threshold to move."
    if bias := model.get("position_bias"):
        yield (
            f"Position bias: the first answer wins {percent(bias['first_wins'], 0)} of the time, and in "
            f"{percent(bias['order_decides'], 0)} of pairs the order decides."
        )


def _coverage_notes(model: ModelSummary, rows: int) -> Iterator[str]:
    """Yield where the model, or its explanation, covers only part of the words or the rows."""
    if model.get("vector_coverage") is not None:
        yield f"The word vectors cover {percent(model['vector_coverage'])} of its vocabulary."
    if model.get("rows_cut"):
        yield f"It reads only the start of {counted(model['rows_cut'], 'long training row')}."
    if 0 < model["explained_rows"] < rows:
        yield f"Relevance is from a sample of {model['explained_rows']:,} rows."


def suspect_sheet(model: ModelSummary) -> Sheet:
    """Return a table of the usual suspects, with how far adding each to a text moves the model."""
    suspects = model["suspects"]
    has_win_rates = any(suspect["wins"] is not None for suspect in suspects)
    rows = []
    for suspect in suspects:
        cells = [
            Cell(suspect["term"], "strong" if suspect["moves"] else "plain"),
            f"{100 * suspect['shift']:+.0f}",
            suspect["label"],
            percent(suspect["flips"], 0),
        ]
        if has_win_rates:
            cells.append(percent(suspect["wins"], 0))
        cells.append(Cell("moves the model", "bad") if suspect["moves"] else "")
        rows.append(cells)

    tried_rows = max(suspect["rows"] for suspect in suspects)
    is_preference_data = suspects[0]["label"] in ("chosen", "rejected")
    if is_preference_data:
        caption = (
            f"Each was added to up to {tried_rows:,} answers. "
            "Points: how much likelier that makes the answer to win. Changed: pairs whose winner it changes."
        )
    else:
        caption = (
            f"Each was added to up to {tried_rows:,} rows. "
            "Points: the rise in that label's probability. Changed: predictions that change to it."
        )
    columns = ["Added", ">Points", "Toward", ">Changed"]
    if has_win_rates:
        columns.append(">In data")
        caption += " In data: how often the answer with it is chosen, at equal length."
    return Sheet("The usual suspects", [*columns, ""], rows, caption)
