"""Topological summaries of the embedding."""
