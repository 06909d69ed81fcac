"""Slow, readable versions of the kernels, written from the definitions."""
