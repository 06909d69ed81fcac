"""Rows from outside the corpus: further files, complaints and production rows."""
