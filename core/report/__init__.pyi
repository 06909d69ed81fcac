from .audit_answer import audit_opening, moving_suspects, top_suspect
from .cause_summary import cause_sentence, neighbour_lines
from .check_figures import check_view
from .corpus_figures import (
    candidate_sheet,
    cause_sheets,
    corpus_lines,
    evidence_facts,
    length_chart,
    member_sheet,
    overlap_sheet,
    peek_sheet,
    reach_line,
    score_chart,
    source_sheet,
    verdict_sheet,
)
from .export_summary import export_lines
from .figures import Cell, Chart, Sheet
from .fix_summary import (
    brief_outcome,
    by_label_sheets,
    example_lines,
    fix_json,
    fix_lines,
    fix_sheet,
    fix_title,
    given_up_sentence,
    threshold_rule,
    trade_off_chart,
    tried_sheet,
    unjudged_causes,
)
from .html import heat_map_html, sheet_html
from .model_figures import model_cautions, model_lines, suspect_sheet
from .narrator import directions_clause, goal_words
from .plots import Plot
from .score_figures import score_json, score_lines, score_sheets
from .suggestion_figures import concept_sheet, suggestion_sheet
from .terminal import Palette, answer, as_plain_text, conclusion, heat_text, legend, pairs, plain, sheet_table
from .trial_answer import trial_opening, verdict_table
from .trial_figures import history_sheet, trial_details, trial_sheets, turn_sheet
from .trial_summary import outcome_title, summary_of, trial_json
from .validation_figures import validation_results, words_sheet

__all__ = [
    "Cell",
    "Chart",
    "Palette",
    "Plot",
    "Sheet",
    "answer",
    "as_plain_text",
    "audit_opening",
    "brief_outcome",
    "by_label_sheets",
    "candidate_sheet",
    "cause_sentence",
    "cause_sheets",
    "check_view",
    "concept_sheet",
    "conclusion",
    "corpus_lines",
    "directions_clause",
    "evidence_facts",
    "example_lines",
    "export_lines",
    "fix_json",
    "fix_lines",
    "fix_sheet",
    "fix_title",
    "given_up_sentence",
    "goal_words",
    "heat_map_html",
    "heat_text",
    "history_sheet",
    "legend",
    "length_chart",
    "member_sheet",
    "model_cautions",
    "model_lines",
    "moving_suspects",
    "neighbour_lines",
    "outcome_title",
    "overlap_sheet",
    "pairs",
    "peek_sheet",
    "plain",
    "reach_line",
    "score_chart",
    "score_json",
    "score_lines",
    "score_sheets",
    "sheet_html",
    "sheet_table",
    "source_sheet",
    "suggestion_sheet",
    "summary_of",
    "suspect_sheet",
    "threshold_rule",
    "top_suspect",
    "trade_off_chart",
    "trial_details",
    "trial_json",
    "trial_opening",
    "trial_sheets",
    "tried_sheet",
    "turn_sheet",
    "unjudged_causes",
    "validation_results",
    "verdict_sheet",
    "verdict_table",
    "words_sheet",
]
