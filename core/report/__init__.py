"""Results as figures. Each table and chart is described once, and drawn for a terminal or for a page."""
