"""The parts of `fix`: the remedies that act on the model in hand, their contest, its review and its record."""
