"""The parts of `trial`, which retrains under each remedy and sets the models side by side.

An *arm* is one treatment of the training rows: the baseline, a remedy or a remedy's control. It has one *run*, which is
a trained model, for each seed.
"""
