"""General-purpose helpers with no single-cell logic."""
