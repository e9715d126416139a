"""Accuracy and speed benchmarks. Every table and figure is rendered from the JSON file that a run writes."""

from sctopoprop.benchmark._run import render, run
from sctopoprop.benchmark._speed import run_speed
from sctopoprop.benchmark._stdd_simulation import GateError

__all__ = ["GateError", "render", "run", "run_speed"]
