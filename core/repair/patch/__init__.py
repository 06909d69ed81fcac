"""Teaches a few rows to the top of a model, and measures that on rows that it was not taught."""
