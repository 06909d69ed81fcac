"""`despur fix`: mends the live model, proves the result and saves it."""
