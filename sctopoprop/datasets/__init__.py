"""Simulated and bundled data."""

from sctopoprop.datasets._lineage import lineage
from sctopoprop.datasets._markers import list_marker_sets, load_markers
from sctopoprop.datasets._pbmc import pbmc68k

__all__ = ["lineage", "list_marker_sets", "load_markers", "pbmc68k"]
