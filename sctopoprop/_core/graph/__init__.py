"""Weighted cell graphs, their transition matrices and their spectra."""
