"""Results in words, tables and charts. Each is described once, and drawn for a terminal or for a page."""
