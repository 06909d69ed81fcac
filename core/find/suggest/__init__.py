"""How likely each candidate is to be spurious, and why. A suggestion is never a verdict."""
