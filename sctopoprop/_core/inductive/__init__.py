"""Scorers for cells that were not in the training graph."""
