"""The view of `despur predict`."""

from despur.cli.options import Cluster
from despur.cli.session import Answer, Session
from despur.core.commands.predict import PredictedFile, PredictRequest, predict
from despur.core.display import counted, percent, probability_of
from despur.core.report.figures import Sheet

_SHOWN_ROWS = 200
_SHOWN_CHARACTERS = 200


def run(session: Session, request: PredictRequest, cluster: Cluster = None) -> Answer:
    """Show the first predictions, unless they are all written to a file."""
    predicted = predict(session.open(request, cluster), request)
    facts = {"model": predicted.model, "predictions": list(map(vars, predicted.predictions))}
    if request.out:
        receipt = f"Wrote {counted(len(predicted.predictions), 'row')} to {request.out}."
        return Answer.of_receipt(facts | {"path": str(request.out)}, receipt)
    return Answer(facts, lambda: [_sheet(predicted)])


def _sheet(predicted: PredictedFile) -> Sheet:
    rows = []
    for row, prediction in enumerate(predicted.predictions[:_SHOWN_ROWS]):
        probability = percent(probability_of(prediction.label, prediction.scores))
        first_field = predicted.texts.cell(row * len(predicted.texts.fields))
        rows.append([str(row + 1), prediction.label, probability, first_field[:_SHOWN_CHARACTERS]])
    caption = ""
    if len(rows) < len(predicted.predictions):
        caption = f"The first {len(rows)} of {len(predicted.predictions):,} rows; --out or --json gives all."
    return Sheet("", [">Row", "Label", ">Chance", "Text"], rows, caption)
