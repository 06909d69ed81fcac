"""`despur scan`: ranks the likely shortcuts, or the causes of some errors."""
