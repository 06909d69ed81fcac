"""Rows of labelled text as integers, and their split."""
