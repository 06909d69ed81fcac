"""What a labelled random sample of the rows that change says about a whole log.

Every other row is right for both models or wrong for both, so all their difference lies in those rows.
"""
