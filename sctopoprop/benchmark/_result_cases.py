"""The speed cases of the functions that tabulate, draw, read and write. A plot's time includes rendering it."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop import datasets, io, tl
from sctopoprop.benchmark._competitors import TimedCall
from sctopoprop.benchmark._workloads import Workload

N_SAMPLES = 12
N_SUGGESTIONS = 40
N_MODES = 10
CELL_TERM_ID = "CL:0000000"
CELLS_PER_ROW = 100  # for an input that is a list of names or markers
MARKERS_PER_TYPE = 10


class CaseInputs:
    """The arguments of the cases. Each is prepared on first use, before the timed call."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.n_rows = workload.adata.n_obs // CELLS_PER_ROW

    @cached_property
    def annotated(self) -> AnnData:
        adata = self.workload.adata
        adata.obs["sample"] = pd.Categorical(np.arange(adata.n_obs) % N_SAMPLES)
        adata.obs["condition"] = pd.Categorical(np.arange(adata.n_obs) % 2)
        if "X_pca" in adata.obsm:
            adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2].copy()  # `compute_umap` is a case of its own
        tl.propagate(adata, "labels", term_ids=dict.fromkeys(adata.obs["labels"].cat.categories, CELL_TERM_ID))
        return adata

    @cached_property
    def suggestions(self) -> pd.DataFrame:
        return tl.suggest(self.annotated, N_SUGGESTIONS, labels="labels")

    def run_tool(self, tool: Callable[..., object], *arguments: Any, **options: Any) -> AnnData:
        tool(self.annotated, *arguments, **options)
        return self.annotated

    def get_new_path(self, name: str) -> Path:
        path = self.workload.get_sibling_path(name)
        path.unlink(missing_ok=True)
        return path

    def write_file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.get_new_path(name)
        write(path)
        return path

    def write_pairs(self, second_column: str) -> Path:
        rows = np.arange(self.n_rows)
        names = [f"type {row}" for row in rows]
        groups = [f"group {row // MARKERS_PER_TYPE}" for row in rows]
        columns = {"type": groups, "gene": [f"G{row}" for row in rows]}
        if second_column == "parent":
            columns = {"type": names, "parent": groups}
        return self.write_file(f"{second_column}s.csv", partial(pd.DataFrame(columns).to_csv, index=False))

    def list_type_names(self) -> list[str]:
        names = datasets.load_markers("human_immune")["type"].unique()
        return [f"{names[row % len(names)]} {row // len(names) or ''}" for row in range(self.n_rows)]


ARGUMENT_BUILDERS: dict[str, Callable[[CaseInputs], tuple[Any, ...]]] = {
    **{
        name: lambda inputs: (inputs.annotated,)
        for name in (
            *("get.doubtful_labels", "get.labels", "get.probabilities", "get.sets", "get.summary", "get.term_ids"),
            *("get.unknown_populations", "pl.annotation", "pl.markers", "pl.novelty", "pl.sets"),
        )
    },
    "get.cluster_labels": lambda inputs: (inputs.annotated, "truth"),
    "get.composition": lambda inputs: (inputs.annotated, "sample"),
    "pl.barcode": lambda inputs: (inputs.run_tool(tl.persistence),),
    "pl.composition": lambda inputs: (inputs.annotated, "sample"),
    "pl.composition_changes": lambda inputs: (inputs.annotated, "sample", "condition"),
    **{
        name: lambda inputs: (inputs.run_tool(tl.compute_fate_probabilities, time_key="time"),)
        for name in ("get.fate_probabilities", "pl.fate_probabilities")
    },
    "pl.confusion": lambda inputs: (inputs.annotated, "truth"),
    "pl.evaluation": lambda inputs: (tl.evaluate(inputs.annotated, "truth", methods="knn", draws=2),),
    "pl.explanation": lambda inputs: (inputs.annotated, tl.explain(inputs.annotated, 0)),
    "pl.flow": lambda inputs: (inputs.run_tool(tl.transitions, root=0),),
    "pl.modes": lambda inputs: (inputs.run_tool(tl.spectral_modes, n_modes=N_MODES),),
    "pl.reliability": lambda inputs: (inputs.annotated, "truth"),
    "pl.report": lambda inputs: (inputs.annotated, inputs.get_new_path("report.html")),
    "pl.suggestions": lambda inputs: (inputs.annotated, inputs.suggestions),
    "io.read_data": lambda inputs: (inputs.write_file("result.h5ad", partial(io.write_data, inputs.annotated)),),
    "io.read_labels": lambda inputs: (
        inputs.write_file("truth.csv", inputs.annotated.obs["truth"].to_csv),
        inputs.annotated,
    ),
    "io.read_markers": lambda inputs: (inputs.write_pairs("gene"),),
    "io.read_parents": lambda inputs: (inputs.write_pairs("parent"),),
    "io.read_suggested": lambda inputs: (
        inputs.write_file("sheet.csv", partial(io.write_suggestions, inputs.suggestions)),
    ),
    "io.write_data": lambda inputs: (inputs.annotated, inputs.get_new_path("result.h5ad")),
    "io.write_labels": lambda inputs: (inputs.annotated, inputs.get_new_path("result.csv")),
    "io.write_suggestions": lambda inputs: (inputs.suggestions, inputs.get_new_path("sheet.csv")),
    "ontology.resolve_terms": lambda inputs: (inputs.list_type_names(),),
    "datasets.lineage": lambda inputs: (inputs.workload.adata.n_obs,),
}
# The cases that need a time or genes.
INPUT_KINDS = {"get.fate_probabilities": "continuum", "pl.fate_probabilities": "continuum", "pl.markers": "counts"}


def prepare_result_case(name: str, workload: Workload) -> TimedCall:
    module_name, function_name = name.split(".")
    function = getattr(import_module(f"sctopoprop.{module_name}"), function_name)
    call = partial(function, *ARGUMENT_BUILDERS[name](CaseInputs(workload)))
    return partial(_render_plot, call) if module_name == "pl" and function_name != "report" else call


def _render_plot(draw: Callable[..., object]) -> None:
    from matplotlib import pyplot

    draw(show=False)
    pyplot.savefig(BytesIO(), format="png")
    pyplot.close()
