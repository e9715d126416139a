"""The figures of the report, which the command line also writes as files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import matplotlib.pyplot as plt
import numpy as np

from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._session.assessment import Assessment
from sctopoprop._utils.files import write_atomically
from sctopoprop.pl._annotation import annotation, novelty
from sctopoprop.pl._composition import composition
from sctopoprop.pl._composition_changes import plot_comparison
from sctopoprop.pl._fates import fate_probabilities
from sctopoprop.pl._markers import markers

type Plot = Callable[..., Any]  # a `pl` function that has all its arguments except `show`

PRINT_DPI = 300
MAX_PIXELS = 16_000_000


def list_figures(assessment: Assessment) -> dict[str, Plot]:
    """Return the plots that apply to the data, by the name of their file."""
    stored = assessment.stored
    design = assessment.design
    plots: dict[str, Plot] = {"annotation": annotation}
    if (assessment.type_markers != "").any() and assessment.n_types > 1:
        plots["markers"] = markers
    if design.sample_key is not None:
        plots["composition"] = partial(
            composition, sample_key=design.sample_key, sort_by=design.condition_key, types=[]
        )
    if assessment.n_populations:
        plots["novelty"] = novelty
    if get_run_metadata(stored.adata, stored.keys.fates_metadata):
        plots["fate_probabilities"] = fate_probabilities
    plots = {name: partial(plot, stored.adata, key=stored.keys.label) for name, plot in plots.items()}
    if not isinstance(assessment.comparison, str):
        plots["composition_changes"] = partial(plot_comparison, assessment.comparison)
    return plots


def write_figures(assessment: Assessment, directory: Path, file_format: str) -> None:
    directory.mkdir(exist_ok=True)
    for name, plot in list_figures(assessment).items():
        with write_atomically(directory / f"{name}.{file_format}") as temporary_path:
            save_plot(plot, temporary_path, file_format, PRINT_DPI)


def save_plot(plot: Plot, target: Path | IO[bytes], file_format: str, max_dpi: float) -> float:
    """Draw and save a figure, and return its width in inches. A large figure gets a lower resolution."""
    with plt.ioff():
        figure = np.ravel(plot(show=False))[0].figure
    try:
        dpi = min(max_dpi, np.sqrt(MAX_PIXELS / figure.get_size_inches().prod()))
        figure.savefig(target, format=file_format, dpi=dpi)
    finally:
        plt.close(figure)
    return figure.get_figwidth()
