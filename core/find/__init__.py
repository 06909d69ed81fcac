"""Finds the terms that may be shortcuts: rankings, the causes of errors, and suggestions.

A detector ranks the terms of a corpus. Each is a module with a function `rank`, and has an entry in `registry.py`.
Two words recur. A term *leans* to a label if its rows have that label more often than chance would give, and a
*tail* is the one-sided p-value of that.
"""
