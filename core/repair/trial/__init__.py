"""Retrains under each remedy, and sets the models side by side."""
