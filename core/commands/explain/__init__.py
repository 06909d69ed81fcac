"""`despur explain`, and the other views of rows with their relevance."""
