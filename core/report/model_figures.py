"""What an audit says of its model."""

from collections.abc import Iterator, Mapping
from typing import Any

from despur.core.display import counted, listed, percent

from .figures import Cell, Sheet


def model_lines(model: Mapping[str, Any], rows: int) -> list[str]:
    size = f", with {model['parameters']:,} parameters" if model["parameters"] else ""
    return [
        model_score(model, rows),
        *model_cautions(model),
        f"It is {model['name']}{size}, and its id is {model['id']}.",
        *_asides(model, rows),
    ]


def model_score(model: Mapping[str, Any], rows: int) -> str:
    name = "Your model" if model["pretrained"] else f"Model {model['name']}"
    if not model["scored_rows"]:
        return f"{name}. " + (
            "It gave no row a label." if "answers" in model else "The corpus is too small to leave any test rows."
        )
    part = f"{model['scored_rows']:,} answered" if "answers" in model else "the test"
    figures = f"accuracy {percent(model['accuracy'])}, macro-F1 {percent(model['macro_f1'])}"
    if model["scored_rows"] != rows:
        return f"{name}: {figures} on {part} rows."
    return f"{name}: {figures} on all rows, which flatters it if it was trained on them."


def model_cautions(model: Mapping[str, Any]) -> Iterator[str]:
    """What the accuracy alone would hide."""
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


def _asides(model: Mapping[str, Any], rows: int) -> Iterator[str]:
    if model.get("vector_coverage") is not None:
        yield f"The word vectors cover {percent(model['vector_coverage'])} of its vocabulary."
    if model.get("rows_cut"):
        yield f"It reads only the start of {counted(model['rows_cut'], 'long training row')}."
    if 0 < model["explained_rows"] < rows:
        yield f"Relevance is from a sample of {model['explained_rows']:,} rows."


def suspect_sheet(model: Mapping[str, Any]) -> Sheet:
    suspects = model["suspects"]
    has_wins = any(it["wins"] is not None for it in suspects)
    rows = [
        [
            Cell(it["term"], "strong" if it["moves"] else "plain"),
            f"{100 * it['shift']:+.0f}",
            it["label"],
            percent(it["flips"], 0),
            *[percent(it["wins"], 0)] * has_wins,
            Cell("moves the model", "bad") if it["moves"] else "",
        ]
        for it in suspects
    ]
    caption = (
        f"Each was added to up to {max(it['rows'] for it in suspects):,} rows. Points: "
        "the rise in that label's probability. Changed: "
        "predictions that change to it."
    )
    if suspects[0]["label"] in ("chosen", "rejected"):
        caption = (
            f"Each was added to up to {max(it['rows'] for it in suspects):,} answers. Points: "
            "how much likelier that makes the answer to win. Changed: pairs whose winner it changes."
        )
    caption += " In data: how often the answer with it is chosen, at equal length." * has_wins
    return Sheet(
        "The usual suspects", ["Added", ">Points", "Toward", ">Changed", *[">In data"] * has_wins, ""], rows, caption
    )
