"""The cases of the speed benchmark. A set-up function takes a workload and returns the call to time."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sctopoprop import tl
from sctopoprop._session.session import AnnotationSession
from sctopoprop._utils.arrays import compute_group_means
from sctopoprop.benchmark import _competitors as competitors
from sctopoprop.benchmark._competitors import TimedCall, add_neighbor_graph
from sctopoprop.benchmark._result_cases import (
    ARGUMENT_BUILDERS,
    INPUT_KINDS,
    N_SUGGESTIONS,
    CaseInputs,
    prepare_result_case,
)
from sctopoprop.benchmark._workloads import Workload

type SetupFunction = Callable[[Workload], TimedCall]

MAX_COMPARISON_CELLS = 100_000  # above this size, a capped run skips the competitors and the slow cases
N_ADDED_LABELS = 5
N_CALIBRATION_CELLS = 500
N_MARKERS_PER_TYPE = 5


@dataclass(frozen=True)
class Competitor:
    """Another tool's equivalent of a case. It is timed only if `module` is installed."""

    name: str
    module: str
    prepare: SetupFunction


@dataclass(frozen=True)
class SpeedCase:
    """A call to time, on an input of `_workloads.SIMULATORS`."""

    input_kind: str
    prepare: SetupFunction
    competitor: Competitor | None = None
    is_slow: bool = False


def _bind_tool(tool: Callable[..., object], *arguments: Any, **options: Any) -> SetupFunction:
    def prepare_call(workload: Workload) -> TimedCall:
        return partial(tool, workload.adata, *arguments, **options)

    return prepare_call


def _bind_graph_tool(tool: Callable[..., object], *arguments: Any) -> SetupFunction:
    def prepare_call(workload: Workload) -> TimedCall:
        return partial(tool, add_neighbor_graph(workload.adata), *arguments, neighbors_key="neighbors")

    return prepare_call


def _bind_command(command: str, output_name: str) -> SetupFunction:
    def prepare_call(workload: Workload) -> TimedCall:
        output_path = workload.get_sibling_path(output_name)
        output_path.unlink(missing_ok=True)
        options = _prepare_command_options(command, workload)
        arguments = [sys.executable, "-m", "sctopoprop", command, str(workload.path), *options, "-o", str(output_path)]
        return partial(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL)

    return prepare_call


def _prepare_command_options(command: str, workload: Workload) -> list[str]:
    if command == "suggest":
        return ["-n", str(N_SUGGESTIONS)]
    if command == "predict":
        model_path = workload.get_sibling_path("reference.stp")
        tl.fit(workload.read_reference(), "truth").save(model_path)
        return ["--model", str(model_path)]
    return ["--labels", str(workload.get_sibling_path("labels.csv"))]


def _prepare_relabel(workload: Workload) -> TimedCall:
    tl.propagate(workload.adata, "labels")
    obs = workload.adata.obs
    is_labeled = obs["labels"].notna() | (np.arange(len(obs)) < N_ADDED_LABELS)
    obs["labels"] = obs["truth"].where(is_labeled)
    return partial(tl.propagate, workload.adata, "labels")


def _prepare_conformal(workload: Workload) -> TimedCall:
    tl.propagate(workload.adata, "labels")
    obs = workload.adata.obs
    calibration_labels = obs["truth"][obs["labels"].isna()].head(N_CALIBRATION_CELLS)
    return partial(tl.conformal, workload.adata, calibration_labels)


def _prepare_fates(workload: Workload) -> TimedCall:
    return partial(
        tl.compute_fate_probabilities,
        competitors.add_transitions(workload.adata),
        terminal_states=competitors.TERMINAL_TYPES,
        transitions_key=competitors.RESULT_KEYS.transitions,
        key="truth",
    )


def _prepare_compare_composition(workload: Workload) -> TimedCall:
    return partial(tl.compare_composition, CaseInputs(workload).annotated, "sample", "condition")


def _prepare_explain(workload: Workload) -> TimedCall:
    tl.propagate(workload.adata, "labels")
    return partial(tl.explain, workload.adata, 0)


def _prepare_predict(workload: Workload, adapt: bool | None = None) -> TimedCall:
    return partial(tl.predict, workload.adata, tl.fit(workload.read_reference(), "truth"), adapt=adapt)


def _prepare_seed_from_markers(workload: Workload) -> TimedCall:
    reference = workload.read_reference()
    cell_types = reference.obs["truth"].array.remove_unused_categories()
    type_means = compute_group_means(reference.X.log1p(), cell_types.codes, len(cell_types.categories))
    marker_indices = np.argsort(type_means.mean(axis=0) - type_means)[:, :N_MARKERS_PER_TYPE]
    markers = {}
    for type_name, gene_indices in zip(cell_types.categories, marker_indices, strict=True):
        markers[type_name] = list(reference.var_names[gene_indices])
    return partial(tl.seed_from_markers, workload.adata, markers)


def _prepare_label_propagator(workload: Workload) -> TimedCall:
    labels = workload.adata.obs["labels"]
    return partial(tl.LabelPropagator().fit_predict, workload.adata, np.flatnonzero(labels.notna()), labels.dropna())


def _prepare_session(workload: Workload) -> TimedCall:
    session = AnnotationSession(workload.adata, "labels")
    session.annotate()
    session.update_labels(workload.adata.obs["truth"].head(N_ADDED_LABELS).to_dict())
    return session.annotate


LABEL_SPREADING = Competitor("scanpy + LabelSpreading", "scanpy", competitors.prepare_label_spreading)
SCANPY_NEIGHBORS = Competitor("sc.pp.neighbors", "scanpy", competitors.prepare_scanpy_neighbors)
PSEUDOTIME_KERNEL = Competitor("PseudotimeKernel", "cellrank", competitors.prepare_pseudotime_kernel)
CELLRANK_FATES = Competitor("CellRank", "cellrank", competitors.prepare_cellrank_fates)
EIGSH = Competitor("eigsh", "scipy", competitors.prepare_eigsh)
CELLTYPIST = Competitor("CellTypist", "celltypist", competitors.prepare_celltypist)

SPEED_CASES = {
    "propagate": SpeedCase("tiled", _bind_tool(tl.propagate, "labels"), LABEL_SPREADING),
    "relabel": SpeedCase("tiled", _prepare_relabel),
    "propagate-counts": SpeedCase("counts", _bind_tool(tl.propagate, "labels"), LABEL_SPREADING, is_slow=True),
    "propagate-continuum": SpeedCase("continuum", _bind_tool(tl.propagate, "labels", time_key="time")),
    "propagate-200-types": SpeedCase("200 types", _bind_tool(tl.propagate, "labels"), is_slow=True),
    "propagate-pagerank": SpeedCase("tiled", _bind_tool(tl.propagate, "labels", method="pagerank"), is_slow=True),
    "propagate-stdd": SpeedCase(
        "continuum", _bind_tool(tl.propagate, "labels", method="stdd", time_key="time"), is_slow=True
    ),
    "LabelPropagator": SpeedCase("tiled", _prepare_label_propagator, is_slow=True),
    "neighbors": SpeedCase("tiled", _bind_tool(tl.neighbors), SCANPY_NEIGHBORS),
    "transitions": SpeedCase("continuum", _bind_graph_tool(tl.transitions, "time"), PSEUDOTIME_KERNEL),
    "compute_fate_probabilities": SpeedCase("continuum", _prepare_fates, CELLRANK_FATES),
    "fates-from-embedding": SpeedCase(
        "continuum", _bind_tool(tl.compute_fate_probabilities, time_key="time"), is_slow=True
    ),
    "spectral_modes": SpeedCase("continuum", _bind_graph_tool(tl.spectral_modes), EIGSH, is_slow=True),
    "diagnostics": SpeedCase("continuum", _bind_tool(tl.diagnostics, "time"), is_slow=True),
    "fit-all-labels": SpeedCase("tiled", _bind_tool(tl.fit, "truth")),
    "predict-counts": SpeedCase("counts", _prepare_predict, CELLTYPIST, is_slow=True),
    "predict-independent": SpeedCase("counts", partial(_prepare_predict, adapt=False), is_slow=True),
    "predict-adapt": SpeedCase("tiled", partial(_prepare_predict, adapt=True), is_slow=True),
    "suggest": SpeedCase("tiled", _bind_tool(tl.suggest, N_SUGGESTIONS)),
    "seed_from_markers": SpeedCase("counts", _prepare_seed_from_markers, is_slow=True),
    "compute_umap": SpeedCase("tiled", _bind_tool(tl.compute_umap), is_slow=True),
    "persistence": SpeedCase("tiled", _bind_tool(tl.persistence), is_slow=True),
    "audit_labels": SpeedCase("tiled", _bind_tool(tl.audit_labels, "truth"), is_slow=True),
    "compare_composition": SpeedCase("tiled", _prepare_compare_composition, is_slow=True),
    "conformal": SpeedCase("tiled", _prepare_conformal, is_slow=True),
    "explain": SpeedCase("tiled", _prepare_explain, is_slow=True),
    "evaluate": SpeedCase("tiled", _bind_tool(tl.evaluate, "truth", methods="auto", draws=1), is_slow=True),
    "AnnotationSession": SpeedCase("tiled", _prepare_session, is_slow=True),
    **{
        name: SpeedCase(INPUT_KINDS.get(name, "tiled"), partial(prepare_result_case, name), is_slow=True)
        for name in sorted(ARGUMENT_BUILDERS)
    },
    "command-annotate": SpeedCase("tiled", _bind_command("annotate", "annotated.h5ad")),
    "command-suggest": SpeedCase("tiled", _bind_command("suggest", "sheet.csv"), is_slow=True),
    "command-fit": SpeedCase("tiled", _bind_command("fit", "model.stp"), is_slow=True),
    "command-predict": SpeedCase("tiled", _bind_command("predict", "predicted.h5ad")),
}
