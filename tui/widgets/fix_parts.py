"""What the Fix screen draws. Each function turns the latest news into text, and holds no state."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from despur.core.commands.fix.labels import LabelsSoFar
from despur.core.commands.fix.worker import FirstLook
from despur.core.display import counted, percent, probability_of, shortened
from despur.core.explain.heat_map import HeatMap
from despur.core.proof.review.sample import ReviewedSample
from despur.core.repair.fix.dial import Dial
from despur.core.repair.fix.records import Fix
from despur.core.repair.fix.review import AskedRow, Review
from despur.core.report.cause_summary import cause_sentence, neighbour_lines
from despur.core.report.fix_summary import brief_outcome, fix_title, offer_clause
from despur.core.report.narrator import goal_words
from despur.core.report.terminal import Palette, heat_text, plain

from .lines import column

KeyFor = Callable[[str], str]
"""Takes the id of an entry in the keymap, and returns its key."""
Mark = tuple[str, str]
"""The sign before a row, and its style."""

_MENDED: Mark = ("✓ ", "bold green")
_BROKEN: Mark = ("✗ ", "bold red")
_WRONG_EITHER_WAY: Mark = ("· ", "dim")
_UNLABELLED: Mark = ("? ", "dim")

# The cells of the slider that shows the threshold.
_SLIDER_WIDTH = 24
# The most cells that a prediction takes before the text of its row.
_MAX_PREDICTION_WIDTH = 22
# A row gets one line, so no more of it than this is worth laying out.
_MAX_ROW_CHARACTERS = 300
# How many of a review's unlabelled rows are listed.
_MAX_UNLABELLED_ROWS = 40


def status_line(given: LabelsSoFar, fix: Fix | None, is_behind: bool, width: int) -> Text:
    """Return the goal on the left, and the counts of complaints and labels on the right."""
    labelled = sum(1 for label in given.labels.values() if label)
    counts = Text.assemble(
        (f"{counted(given.complaints, 'complaint')} · {labelled:,} labelled", "dim"),
        (" · updating…" if is_behind else "", "bold yellow"),
    )
    goal = plain(f"Goal: {goal_words(fix.goal)}" if fix else "Fix a model", "bold")
    goal.truncate(max(width - counts.cell_len - 1, 10), overflow="ellipsis", pad=True)
    return Text.assemble(goal, " ", counts)


def outcome_text(fix: Fix, is_behind: bool, saved_message: str, key_for: KeyFor) -> Text:
    """Return the outcome, with the key for the next step. Figures that are behind the labels are faint."""
    is_fixed = fix.outcome == "repair"
    if saved_message:
        next_step = f" {saved_message}"
    elif fix.trade and is_fixed:
        next_step = f" {key_for('fix.save')} saves it. {key_for('fix.trade')} shows a better one, at a greater loss."
    elif fix.trade:
        next_step = f" {key_for('fix.trade')} accepts it."
    elif is_fixed and fix.offered_tolerance:
        next_step = f" {key_for('fix.save')} saves it. {offer_clause(fix)}: {key_for('fix.trade')}."
    elif is_fixed:
        next_step = f" {key_for('fix.save')} saves it."
    else:
        next_step = ""
    return Text.assemble(
        (f"{fix_title(fix)} ", "bold green" if is_fixed else "bold"),
        plain(brief_outcome(fix)),
        plain(next_step, "cyan"),
        style="dim" if is_behind else "",
    )


def running_count(sample: ReviewedSample) -> Text:
    """Return how a review stands: the rows mended and broken so far, and the labels still needed."""
    changes = sample.changes
    return Text.assemble(
        (f"{changes.changed:,} of {changes.rows:,} rows change. ", "bold"),
        (f"{sample.mended} mended", "bold green"),
        ", ",
        (f"{sample.broken} broken", "bold red"),
        f". {_outlook(sample)}",
    )


def _outlook(sample: ReviewedSample) -> str:
    """Say whether the labels so far show a gain, and how many more the review needs."""
    needed = sample.labels_needed
    if needed is None:
        return "No gain shows so far."
    if needed:
        count = max(needed, sample.labels_short) if sample.rows else sample.labels_short
        return f"About {counted(count, 'more label')} needed."
    if sample.labels_short:
        return f"It gains. {sample.labels_short} more to check recall."
    return "It gains; a loss is not ruled out."


def complaint_lines(look: FirstLook, palette: Palette, width: int, key_for: KeyFor, is_brief: bool) -> Iterator[Text]:
    """Yield the latest complaint, its cause, and the keys that mark the cause.

    `is_brief` cuts the cause short, to leave room for a row that is being labelled.
    """
    if look.complaint:
        yield _complaint_line(look.complaint, look.should, palette, width)
    cause = look.cause
    if cause is None:
        return
    yield plain(cause_sentence(cause.terms, cause.diagnosis, 2 if is_brief else None))
    if not is_brief:
        for line in neighbour_lines(cause.diagnosis, 1):
            yield plain(line, "dim")
    unjudged = next((term for term in cause.terms if term.verdict is None), None)
    if unjudged is not None:
        hint = f"{key_for('fix.mark')} marks {unjudged.term} as spurious"
        if unjudged.in_set:
            hint += f"; {key_for('fix.mark_set')} marks all of {unjudged.in_set}"
        yield plain(f"{hint}.", "cyan")


def _complaint_line(heat_map: HeatMap, true_label: str, palette: Palette, width: int) -> Text:
    """Return the heat map of a complaint, followed by the prediction, and by the true label where that differs."""
    probability = probability_of(str(heat_map.label), heat_map.probabilities)
    prediction = f"  {heat_map.label} {percent(probability, 0)}"
    if heat_map.label != true_label:
        prediction += f", should be {true_label}"
    max_characters = max(width - len(prediction) - 2, 30)
    return Text.assemble(heat_text(heat_map, palette, max_characters), plain(prediction, "dim"))


def row_text(texts: Sequence[str], heat_map: HeatMap | None, palette: Palette) -> Text:
    """Return a row whole, without either model's prediction, which a tired person would only confirm."""
    if heat_map is None:
        return plain(" ↵ ".join(texts))
    return heat_text(heat_map, palette)


def answer_keys(choices: Sequence[tuple[str, str]]) -> Text:
    """Return a line of keys, each with the label that it gives or with what else it does."""
    parts = [
        Text.assemble(plain(f" {key} ", "bold reverse"), plain(f"\N{NO-BREAK SPACE}{caption}"))
        for key, caption in choices
    ]
    return Text("  ").join(parts)


def reviewed_rows(review: Review, labels: Mapping[str, str], is_open: bool, width: int) -> list[Text]:
    """Return a line for each changed row that has a label, the latest first, and then for unlabelled rows.

    The predictions for an unlabelled row show only once the review is over. `labels` are by the rows' keys.
    """
    changed_by_key = {row.key: row for row in review.queue if row.is_changed}
    lines = []
    for key, label in reversed(list(labels.items())):
        if label and key in changed_by_key:
            row = changed_by_key[key]
            lines.append(_changed_row(_mark_of(row, label), row.before, row.after, " ".join(row.texts), width))

    unlabelled = review.unlabelled(labels)
    if is_open:
        # The first is the row that the screen is asking about.
        unlabelled = unlabelled[1:]
    for row in unlabelled[:_MAX_UNLABELLED_ROWS]:
        text = " ".join(row.texts)
        if is_open:
            lines.append(column(f"  {text[:_MAX_ROW_CHARACTERS]}", width, "dim"))
        elif row.is_changed:
            lines.append(_changed_row(_UNLABELLED, row.before, row.after, text, width))
    return lines


def changed_rows(fix: Fix, width: int) -> list[Text]:
    """Return the labelled production rows that a fix breaks worst, and those that it mends most."""
    broken = [_changed_row(_BROKEN, row.before, row.after, row.text, width) for row in fix.changes.worst]
    mended = [_changed_row(_MENDED, row.before, row.after, row.text, width) for row in fix.changes.best]
    return broken + mended


def _mark_of(row: AskedRow, true_label: str) -> Mark:
    if true_label == row.before:
        return _BROKEN
    if true_label == row.after:
        return _MENDED
    return _WRONG_EITHER_WAY


def _changed_row(mark: Mark, before: str, after: str, text: str, width: int) -> Text:
    """Return one line: the mark, the predictions before and after the fix, and as much of the text as fits."""
    prediction_width = min(width // 5, _MAX_PREDICTION_WIDTH)
    change = f"{shortened(before, prediction_width)} → {shortened(after, prediction_width)}  "
    text_width = max(width - len(change) - 2, 1)
    return Text.assemble(mark, plain(change, "dim"), column(text[:_MAX_ROW_CHARACTERS], text_width))


def threshold_view(dial: Dial, threshold: float, label: str, height: int, key_for: KeyFor) -> RenderableType:
    """Return a slider for the user's threshold, its rates beside the chosen threshold's, and the rows that cross."""
    false_alarms, recall = dial.rates(threshold)
    chosen_false_alarms, chosen_recall = dial.rates(dial.chosen)
    rates = (
        f"False alarms {percent(chosen_false_alarms, 0)} -> {percent(false_alarms, 0)}, "
        f"recall {percent(chosen_recall, 0)} -> {percent(recall, 0)}."
    )
    crossings = dial.crossings(threshold)
    reset_hint = f"  {key_for('fix.reset')} resets"
    lines = [
        Text.assemble((f"Threshold {threshold:.2f}  ", "bold"), _slider(recall), (reset_hint, "dim")),
        Text(f"{rates} {counted(len(crossings), 'row')} on the other side:"),
    ]
    room = max(height - len(lines), 0)
    for crossing in crossings[:room]:
        mark = _MENDED if crossing.is_right else _BROKEN
        opening = "now" if crossing.is_flagged else "now not"
        prediction = plain(f"{opening} {shortened(label, 14)}  ", "dim")
        text = plain(crossing.text[:_MAX_ROW_CHARACTERS])
        lines.append(Text.assemble(mark, prediction, text, no_wrap=True, overflow="ellipsis"))
    return Group(*lines)


def _slider(recall: float) -> Text:
    """Return a track whose knob stands further left as recall rises."""
    cells_right = round(recall * (_SLIDER_WIDTH - 1))
    cells_left = _SLIDER_WIDTH - 1 - cells_right
    return Text.assemble(
        ("more recall ", "dim"), "─" * cells_left, ("●", "bold cyan"), "─" * cells_right, (" fewer alarms", "dim")
    )
