"""The two papers' evaluations, on any data set."""
