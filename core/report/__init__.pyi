from .corpus_figures import (
    candidate_sheet,
    cause_sheets,
    corpus_lines,
    evidence_facts,
    length_chart,
    member_sheet,
    model_lines,
    overlap_sheet,
    peek_sheet,
    reach_line,
    score_chart,
    source_sheet,
    verdict_sheet,
)
from .figures import Cell, Chart, Sheet
from .html import heat_map_html, sheet_html
from .plots import Plot
from .score_figures import score_lines, score_sheets
from .suggestion_figures import concept_sheet, suggestion_sheet
from .terminal import Palette, as_plain_text, conclusion, heat_text, legend, pairs, plain, sheet_table
from .trial_figures import export_lines, history_sheet, trial_details, trial_sheets, turn_sheet
from .trial_summary import outcome_title, summary_of, trial_json
from .validation_figures import validation_results, words_sheet

__all__ = [
    "Cell",
    "Chart",
    "Palette",
    "Plot",
    "Sheet",
    "as_plain_text",
    "candidate_sheet",
    "cause_sheets",
    "concept_sheet",
    "conclusion",
    "corpus_lines",
    "evidence_facts",
    "export_lines",
    "heat_map_html",
    "heat_text",
    "history_sheet",
    "legend",
    "length_chart",
    "member_sheet",
    "model_lines",
    "outcome_title",
    "overlap_sheet",
    "pairs",
    "peek_sheet",
    "plain",
    "reach_line",
    "score_chart",
    "score_lines",
    "score_sheets",
    "sheet_html",
    "sheet_table",
    "source_sheet",
    "suggestion_sheet",
    "summary_of",
    "trial_details",
    "trial_json",
    "trial_sheets",
    "turn_sheet",
    "validation_results",
    "verdict_sheet",
    "words_sheet",
]
