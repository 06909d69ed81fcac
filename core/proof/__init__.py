"""What *Fixed* promises: a candidate model gains, no label loses, and both were measured on rows that it never saw.

`evaluate.evaluate` tests those claims, and gives a `round.Round`. Nothing here words a result: `report.narrator` does.
"""
