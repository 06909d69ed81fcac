"""The compiled kernels. They take arrays and return arrays, release the GIL, and trust their callers' indices."""

from . import convolution, counting, dense, duplicates, logistic, phrases, tokenizer

__all__ = ["convolution", "counting", "dense", "duplicates", "logistic", "phrases", "tokenizer"]
