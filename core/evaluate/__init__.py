"""Measures: of models, of remedies in a trial, and of the explanations themselves."""
