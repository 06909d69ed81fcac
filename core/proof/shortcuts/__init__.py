"""Tests of a spurious term: whether it still gives the label away, and whether it still moves a model."""
