"""The labelling app, in a browser or in a notebook."""

from sctopoprop.app._launch import create_widget, run_server

__all__ = ["create_widget", "run_server"]
