"""`despur trial`: retrains under each remedy, and says which is best."""
