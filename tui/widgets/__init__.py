"""Widgets draw what they are given, and compute nothing."""
