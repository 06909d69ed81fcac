"""The core of despur. It never prints. __init__.pyi lists what the front ends may use."""

from .lazy import from_stub

__getattr__ = from_stub(__name__, __file__)
