"""Sphinx configuration of the manual."""

import os
import shutil
from importlib import metadata
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parent

project = "sctopoprop"
author = "The sctopoprop developers"
copyright = author
release = metadata.version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["results/*"]  # fragments that other pages include
default_role = "literal"
myst_heading_anchors = 3
html_theme = "furo"

autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False

# Sphinx reads sources only from its source directory.
shutil.copytree(DOCS_DIRECTORY.parent / "tutorials", DOCS_DIRECTORY / "tutorials", dirs_exist_ok=True)
os.environ["SCTOPOPROP_OFFLINE"] = "1"  # the tutorials use simulated data instead of downloads
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600  # seconds per notebook cell
nb_output_stderr = "remove"
nb_ipywidgets_js = {}  # no widget is displayed, so the manual loads no script from a CDN
