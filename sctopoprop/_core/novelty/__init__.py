"""Open-set detection: cells and populations that belong to no labeled class."""
