"""`despur export`: writes repaired training rows, and other rows that a user asks for."""
