"""Rows of labelled text as integers, the terms in them, and edits to both."""
