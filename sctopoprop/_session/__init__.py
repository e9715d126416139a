"""Connects an AnnData to the pipeline, for one call or for an interactive session."""
