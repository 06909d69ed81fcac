"""`despur check`: tests a model or new data, as a gate for CI."""
