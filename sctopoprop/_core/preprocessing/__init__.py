"""From an expression matrix to an embedding."""
