"""The Cell Ontology. It requires the extra `ontology`."""

from sctopoprop.ontology._resolve_terms import resolve_terms

__all__ = ["resolve_terms"]
