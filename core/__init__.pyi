from .audit import Audit, default_workspace
from .corpus.edits import Edit
from .corpus.labels import Categories, merge_spellings
from .corpus.reading.frames import write_frame
from .corpus.reading.options import Input, ReadOptions, pair_inputs
from .corpus.reading.peek import peek
from .corpus.rows import Rows
from .corpus.texts import Texts
from .corpus.tokenizer import Tokenizer
from .detect import DETECTORS
from .detect.candidates import Candidate, Ranking
from .detect.evidence import Evidence, Flips
from .detect.profile import Profile
from .display import figure, percent, printable, shortened
from .errors import (
    Command,
    DespurError,
    DespurWarning,
    InputError,
    Option,
    counted,
    listed,
    require_choice,
    warn,
    worded,
)
from .evaluate.recipes import Treatment
from .evaluate.requirements import Requirement
from .evaluate.results import Trial
from .explain.heat_map import HeatMap, HeatToken
from .explain.relevance import METHODS
from .models import MODELS
from .models.spec import ModelSpec, Resources
from .progress import Progress
from .remedy import REMEDIES, remedy_named
from .remedy.repair import Case
from .report.corpus_figures import (
    candidate_sheet,
    corpus_lines,
    evidence_facts,
    length_chart,
    model_lines,
    overlap_sheet,
    peek_sheet,
    reach_line,
    score_chart,
    source_sheet,
    verdict_sheet,
)
from .report.figures import Cell, Chart, Sheet
from .report.html import heat_map_html, sheet_html
from .report.plots import Plot
from .report.score_figures import score_lines, score_sheets
from .report.terminal import Palette, as_plain_text, conclusion, heat_text, legend, pairs, plain, sheet_table
from .report.trial_figures import export_lines, history_sheet, trial_details, trial_sheets, turn_sheet
from .report.trial_summary import outcome_title, summary_of, trial_json
from .report.validation_figures import validation_figures, words_sheet
from .threads import limit_threads
from .workspace.demo import SHORTCUT, write_demo
from .workspace.filters import import_verdicts
from .workspace.further_files import Scoring
from .workspace.gate import CheckRequest, run_check
from .workspace.jobs import Job, JobReporter, Jobs
from .workspace.models import NoModel
from .workspace.opening import AuditRequest, repeat_request
from .workspace.trials import TrialRequest
from .workspace.verdict_files import read_verdicts, write_verdicts
from .workspace.verdicts import VERDICTS_FILE, Verdict, VerdictLog
from .workspace.workspace import NoAudit, check_writable, settings_if_any

__all__ = [
    "DETECTORS",
    "METHODS",
    "MODELS",
    "REMEDIES",
    "SHORTCUT",
    "VERDICTS_FILE",
    "Audit",
    "AuditRequest",
    "Candidate",
    "Case",
    "Categories",
    "Cell",
    "Chart",
    "CheckRequest",
    "Command",
    "DespurError",
    "DespurWarning",
    "Edit",
    "Evidence",
    "Flips",
    "HeatMap",
    "HeatToken",
    "Input",
    "InputError",
    "Job",
    "JobReporter",
    "Jobs",
    "ModelSpec",
    "NoAudit",
    "NoModel",
    "Option",
    "Palette",
    "Plot",
    "Profile",
    "Progress",
    "Ranking",
    "ReadOptions",
    "Requirement",
    "Resources",
    "Rows",
    "Scoring",
    "Sheet",
    "Texts",
    "Tokenizer",
    "Treatment",
    "Trial",
    "TrialRequest",
    "Verdict",
    "VerdictLog",
    "as_plain_text",
    "candidate_sheet",
    "check_writable",
    "conclusion",
    "corpus_lines",
    "counted",
    "default_workspace",
    "evidence_facts",
    "export_lines",
    "figure",
    "heat_map_html",
    "heat_text",
    "history_sheet",
    "import_verdicts",
    "legend",
    "length_chart",
    "limit_threads",
    "listed",
    "merge_spellings",
    "model_lines",
    "outcome_title",
    "overlap_sheet",
    "pair_inputs",
    "pairs",
    "peek",
    "peek_sheet",
    "percent",
    "plain",
    "printable",
    "reach_line",
    "read_verdicts",
    "remedy_named",
    "repeat_request",
    "require_choice",
    "run_check",
    "score_chart",
    "score_lines",
    "score_sheets",
    "settings_if_any",
    "sheet_html",
    "sheet_table",
    "shortened",
    "source_sheet",
    "summary_of",
    "trial_details",
    "trial_json",
    "trial_sheets",
    "turn_sheet",
    "validation_figures",
    "verdict_sheet",
    "warn",
    "worded",
    "words_sheet",
    "write_demo",
    "write_frame",
    "write_verdicts",
]
