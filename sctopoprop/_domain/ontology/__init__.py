"""The Cell Ontology, and the mapping of cell type names to its terms."""
