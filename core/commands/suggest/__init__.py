"""`despur suggest`: says how likely each candidate is to be spurious."""
