"""Two-dimensional maps of the cells."""
