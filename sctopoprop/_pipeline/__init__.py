"""The use cases, from a `CellDataset` and labels to a result. Nothing here sees an AnnData."""
