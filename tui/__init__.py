"""The terminal app."""

from .app import DespurApp, run_app

__all__ = ["DespurApp", "run_app"]
