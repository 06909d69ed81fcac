"""The screens, by the names of their modes, which the keymap uses too."""

from collections.abc import Callable
from typing import Any

from textual.screen import Screen

from .candidates import CandidatesScreen
from .corpus import CorpusScreen
from .filter import FilterScreen
from .fix import FixScreen
from .jobs import JobsScreen
from .rows import RowsScreen
from .scores import ScoresScreen
from .sentence import SentenceScreen
from .start import StartScreen
from .tests import TestsScreen
from .trial import TrialScreen

MODES: dict[str, str | Callable[[], Screen[Any]]] = {
    "start": StartScreen,
    "fix": FixScreen,
    "candidates": CandidatesScreen,
    "scores": ScoresScreen,
    "rows": RowsScreen,
    "sentence": SentenceScreen,
    "filter": FilterScreen,
    "trial": TrialScreen,
    "corpus": CorpusScreen,
    "tests": TestsScreen,
    "jobs": JobsScreen,
}
