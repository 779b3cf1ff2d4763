"""A stack of base learners, SS3M among them, with calibrated probabilities and onset dates."""
