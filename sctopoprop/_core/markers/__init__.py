"""From marker genes to labels, and from groups of cells to marker genes."""
