"""`despur audit`: reads a corpus, trains or takes a model, and starts a workspace."""
