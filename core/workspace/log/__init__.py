"""The log of all that the user has said, and the verdicts that follow from it."""
