"""From a complaint to a model that can be shipped: the remedies that act on the model in hand, and their record."""
