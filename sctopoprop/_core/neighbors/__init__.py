"""k-nearest-neighbor (kNN) search."""
