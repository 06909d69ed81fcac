"""Rows whose labels are lists."""

SETS = [["bill"], ["late"], ["bill", "late"], ["torn"], ["bill", "torn"]] * 8


COUNTS = {"bill": 24, "late": 16, "torn": 16}
