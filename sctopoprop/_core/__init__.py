"""Numerical algorithms. Arrays go in, and arrays or frozen dataclasses come out."""
