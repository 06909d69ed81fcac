"""Figures and their intervals, from stored predictions. Nothing here runs a model."""
