"""Query strategies: which cells or clusters to label next."""
