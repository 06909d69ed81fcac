"""What the Fix screen draws. Each function turns the latest news into text, and holds no state."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from despur.core.commands.fix.labels import Given
from despur.core.commands.fix.worker import Look
from despur.core.display import counted, probability_of, shortened
from despur.core.display import percent as display_percent
from despur.core.explain.heat_map import HeatMap
from despur.core.proof.review.sample import ReviewedSample
from despur.core.repair.fix.dial import Dial
from despur.core.repair.fix.records import Fix
from despur.core.repair.fix.review import Review
from despur.core.report.cause_summary import cause_sentence, neighbour_lines
from despur.core.report.fix_summary import brief_outcome, fix_title
from despur.core.report.narrator import goal_words
from despur.core.report.terminal import Palette, heat_text, plain

from .lines import column

KeyFor = Callable[[str], str]
_TRACK = 24
_LONGEST_ANSWER = 22
_MENDED, _BROKEN, _NEITHER = ("✓ ", "bold green"), ("✗ ", "bold red"), ("· ", "dim")


def status(given: "Given", fix: "Fix | None", is_behind: bool, width: int) -> Text:
    labelled = sum(map(bool, given.labels.values()))
    counts = f"{counted(given.complaints, 'complaint')} · {labelled:,} labelled"
    aside = Text.assemble((counts, "dim"), (" · updating…" if is_behind else "", "bold yellow"))
    goal = plain(f"Goal: {goal_words(fix.goal)}" if fix else "Fix a model", "bold")
    goal.truncate(max(width - aside.cell_len - 1, 10), overflow="ellipsis", pad=True)
    return Text.assemble(goal, " ", aside)


def outcome(fix: "Fix", is_behind: bool, saved: str, key_for: KeyFor) -> Text:
    """Return the verdict, with the key for the next step. Figures that are behind the labels are faint."""
    is_fixed = fix.outcome == "repair"
    title = f"{fix_title(fix)} ", "bold green" if is_fixed else "bold"
    step = f" {key_for('fix.save')} saves it." if is_fixed else ""
    step = f" {key_for('fix.trade')} accepts it." if fix.trade else step
    step = f" {saved}" if saved else step
    said = plain(brief_outcome(fix))
    return Text.assemble(title, said, plain(step, "cyan"), style="dim" if is_behind else "")


def running_count(sample: "ReviewedSample") -> Text:
    """Return how a review stands: the rows mended and broken so far, and the labels still needed."""
    changes, needed = sample.changes, sample.labels_needed
    opening = f"{changes.changed:,} of {changes.rows:,} rows change. "
    if needed is None:
        ending = "No gain shows so far."
    elif needed:
        count = max(needed, sample.labels_short) if sample.rows else sample.labels_short
        ending = f"About {counted(count, 'more label')} needed."
    elif sample.labels_short:
        ending = f"It gains; {sample.labels_short} more show the cost."
    else:
        ending = "It gains; a loss is not ruled out."
    return Text.assemble(
        (opening, "bold"),
        (f"{sample.mended} mended", "bold green"),
        ", ",
        (f"{sample.broken} broken", "bold red"),
        f". {ending}",
    )


def complaint(look: "Look", palette: "Palette", width: int, key_for: KeyFor, is_brief: bool) -> Iterator[Text]:
    """Give the latest complaint and its cause. While rows are being labelled, that `is_brief`."""
    if heat := look.complaint:
        chance = display_percent(probability_of(str(heat.label), heat.probabilities), 0)
        said = f"  {heat.label} {chance}" + (f", should be {look.should}" if heat.label != look.should else "")
        yield Text.assemble(heat_text(heat, palette, max(width - len(said) - 2, 30)), plain(said, "dim"))
    if look.cause is None:
        return
    yield plain(cause_sentence(look.cause.terms, look.cause.diagnosis, 2 if is_brief else None))
    if not is_brief:
        yield from (plain(line, "dim") for line in neighbour_lines(look.cause.diagnosis, 1))
    if unjudged := [term for term in look.cause.terms if term.verdict is None]:
        kin = f"; {key_for('fix.mark_set')} marks all of {unjudged[0].in_set}" if unjudged[0].in_set else ""
        yield plain(f"{key_for('fix.mark')} marks {unjudged[0].term} as spurious{kin}.", "cyan")


def row(texts: Sequence[str], heat: "HeatMap | None", palette: "Palette") -> Text:
    """Return a row whole, without either model's answer, which a tired person would only confirm."""
    if heat is None:
        return plain(" ↵ ".join(texts))
    return heat_text(heat, palette)


def answers(choices: Sequence[tuple[str, str]]) -> Text:
    """Return each key with the label that it gives, or with what else it does."""
    parts = [
        Text.assemble(plain(f" {key} ", "bold reverse"), plain(f"\N{NO-BREAK SPACE}{label}")) for key, label in choices
    ]
    return Text("  ").join(parts)


def reviewed_rows(review: "Review", labels: Mapping[str, str], is_open: bool, width: int) -> list[Text]:
    """Return the changed rows, the one labelled last first. The others' answers show only once the review is over."""
    by_key = {asked.key: asked for asked in review.queue if asked.is_changed}
    done = [by_key[key] for key in reversed(list(labels)) if key in by_key and labels[key]]
    lines = []
    for asked in done:
        mark = {asked.after: _MENDED, asked.before: _BROKEN}.get(labels[asked.key], _NEITHER)
        lines.append(_changed_row(mark, asked.before, asked.after, " ".join(asked.texts), width))
    for asked in review.unlabelled(labels)[1 if is_open else 0 :][:40]:
        if is_open:
            lines.append(column(f"  {' '.join(asked.texts)[:300]}", width, "dim"))
        elif asked.is_changed:
            lines.append(_changed_row(("? ", "dim"), asked.before, asked.after, " ".join(asked.texts), width))
    return lines


def changed_rows(fix: "Fix", width: int) -> list[Text]:
    """Return the labelled production rows that a fix breaks worst, and those that it mends most."""
    return [
        _changed_row(mark, example.before, example.after, example.text, width)
        for mark, examples in ((_BROKEN, fix.changes.worst), (_MENDED, fix.changes.best))
        for example in examples
    ]


def _changed_row(mark: tuple[str, str], before: str, after: str, text: str, width: int) -> Text:
    longest = min(width // 5, _LONGEST_ANSWER)
    change = f"{shortened(before, longest)} → {shortened(after, longest)}  "
    return Text.assemble(mark, plain(change, "dim"), column(text[:300], max(width - len(change) - 2, 1)))


def dial(control: "Dial", threshold: float, label: str, height: int, key_for: KeyFor) -> RenderableType:
    (alarms, recall), (usual_alarms, usual_recall) = control.rates(threshold), control.rates(control.chosen)
    place, percent = round(recall * (_TRACK - 1)), display_percent
    track = Text.assemble(
        ("more recall ", "dim"), "─" * (_TRACK - 1 - place), ("●", "bold cyan"), "─" * place, (" fewer alarms", "dim")
    )
    rates = (
        f"False alarms {percent(usual_alarms, 0)} -> {percent(alarms, 0)}, "
        f"recall {percent(usual_recall, 0)} -> {percent(recall, 0)}."
    )
    crossings = control.crossings(threshold)
    lines = [
        Text.assemble((f"Threshold {threshold:.2f}  ", "bold"), track, (f"  {key_for('fix.reset')} resets", "dim")),
        Text(f"{rates} {counted(len(crossings), 'row')} on the other side:"),
    ]
    for crossing in crossings[: max(height - len(lines), 0)]:
        mark = _MENDED if crossing.is_right else _BROKEN
        now = plain(f"now {'' if crossing.is_flagged else 'not '}{shortened(label, 14)}  ", "dim")
        lines.append(Text.assemble(mark, now, plain(crossing.text[:300]), no_wrap=True, overflow="ellipsis"))
    return Group(*lines)
