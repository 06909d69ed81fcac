"""Results as figures. Each table and chart is described once, and drawn for a terminal or for a page."""

from ..lazy import from_stub

__getattr__ = from_stub(__name__, __file__)
