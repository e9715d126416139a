"""Conversion between AnnData slots and the domain types."""
