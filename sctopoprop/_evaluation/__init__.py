"""Held-out evaluation, for `tl.evaluate` and the benchmark."""
