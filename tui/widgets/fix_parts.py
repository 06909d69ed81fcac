"""What the Fix screen draws. Each function turns the latest news into text, and holds no state."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from despur import core

KeyFor = Callable[[str], str]
_TRACK = 24


def status(queue: "core.labelling.Queue", fix: "core.fixing.Fix | None", is_behind: bool, width: int) -> Text:
    counts = [core.display.counted(queue.complaints, "complaint"), f"{queue.labelled:,} labelled"]
    aside = Text.assemble((" · ".join(counts), "dim"), (" · updating…" * is_behind, "bold yellow"))
    goal = core.report.plain(f"Goal: {core.report.goal_words(fix.goal)}" if fix else "Fix a model", "bold")
    goal.truncate(max(width - aside.cell_len - 1, 10), overflow="ellipsis", pad=True)
    return Text.assemble(goal, " ", aside)


def outcome(fix: "core.fixing.Fix", is_behind: bool, key_for: KeyFor) -> Text:
    """Figures that are behind the labels are faint."""
    colour = "bold green" if fix.outcome == "repair" else "bold"
    title, said = f"{core.report.fix_title(fix)} ", core.report.plain(core.report.brief_outcome(fix))
    offer = core.report.plain(f" {key_for('fix.trade')} accepts it." if fix.trade else "", "cyan")
    return Text.assemble((title, colour), said, offer, style="dim" * is_behind)


def complaint(
    look: "core.live.Look",
    cause: "Sequence[core.fixing.Blamed]",
    palette: "core.report.Palette",
    width: int,
    key_for: KeyFor,
) -> Iterator[Text]:
    if heat := look.complaint:
        chance = core.display.percent(core.display.chance_of(str(heat.label), heat.probabilities), 0)
        said = f"  {heat.label} {chance}" + f", should be {look.should}" * (heat.label != look.should)
        yield Text.assemble(
            core.report.heat_text(heat, palette, max(width - len(said) - 2, 30)), core.report.plain(said, "dim")
        )
    if not cause:
        return
    yield core.report.plain(core.report.cause_sentence(cause))
    if unjudged := [entry for entry in cause if entry.verdict is None]:
        kin = f"; {key_for('fix.mark_set')} marks all of {unjudged[0].in_set}" * bool(unjudged[0].in_set)
        yield core.report.plain(f"{key_for('fix.mark')} marks {unjudged[0].term} as spurious{kin}.", "cyan")


def row(texts: Sequence[str], heat: "core.viewing.HeatMap | None", palette: "core.report.Palette", room: int) -> Text:
    """Without the model's answer, which a tired person would only confirm."""
    if heat is None:
        return core.report.plain(core.display.shortened(" ↵ ".join(texts), room))
    return core.report.heat_text(heat, palette, room)


def dial(control: "core.live.Dial", threshold: float, label: str, height: int, key_for: KeyFor) -> RenderableType:
    (alarms, recall), (usual_alarms, usual_recall) = control.rates(threshold), control.rates(control.chosen)
    place, percent = round(recall * (_TRACK - 1)), core.display.percent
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
        Text(f"{rates} {core.display.counted(len(crossings), 'row')} on the other side:"),
    ]
    for crossing in crossings[: max(height - len(lines), 0)]:
        mark = ("✓ ", "bold green") if crossing.is_right else ("✗ ", "bold red")
        now = core.report.plain(
            f"now {'' if crossing.is_flagged else 'not '}{core.display.shortened(label, 14)}  ", "dim"
        )
        lines.append(
            Text.assemble(mark, now, core.report.plain(crossing.text[:300]), no_wrap=True, overflow="ellipsis")
        )
    return Group(*lines)
