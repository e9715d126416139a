"""Answers the page's requests, and keeps the annotation up to date with the labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_writer import STATUS_CATEGORIES
from sctopoprop._core.topology.tomato import DensityParams
from sctopoprop._pipeline.open_set import prepare_open_set_features
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FloatMatrix
from sctopoprop._utils.validation import check_interval
from sctopoprop.app import _inspection, _names
from sctopoprop.app._annotator import Annotator, LevelResult
from sctopoprop.app._data_view import DataView, encode_categories
from sctopoprop.app._editor import Editor
from sctopoprop.app._history import History
from sctopoprop.app._label_state import MAX_LEVELS, NO_TYPE, LabelState
from sctopoprop.app._outputs import Exporter
from sctopoprop.app._preview import Previewer
from sctopoprop.app._protocol import Reply, answer_request, decode_cells, describe_error
from sctopoprop.app._results import encode_result
from sctopoprop.app._status import StatusChannel
from sctopoprop.app._stored_inputs import format_calls
from sctopoprop.app._worker import Worker

MAX_SKIPPED_CELLS = 200
EDITS = ("label_cells", "unlabel_cells", "rename_type", "merge_types", "delete_type", "undo_edit", "redo_edit")
QUERIES = (
    *("get_overview", "wait_for_status", "get_result", "get_map", "get_column", "get_gene", "get_clusters"),
    *("suggest_cells", "describe_cells", "explain_cell", "preview_type", "rank_names", "complete_name"),
    *("get_calls", "save_output"),
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The annotation of one revision of the labels. Any thread may read it."""

    revision: int
    state: LabelState
    levels: list[LevelResult]


class Controller:
    """The request handlers. A `scope_id` is the type that the page is splitting, or NO_TYPE."""

    def __init__(self, title: str, annotator: Annotator, data: DataView, history: History, exporter: Exporter) -> None:
        self.n_cells = annotator.adata.n_obs
        self.status = StatusChannel(task="", progress=None, error="", notices=[], resultRevision=-1, savedRevision=-1)
        self._title = title
        self._annotator = annotator
        self._data = data
        self._history = history
        self._exporter = exporter
        self._snapshot = Snapshot(-1, annotator.state, [])
        self._previewers: dict[int, Previewer] = {}  # by scope
        self._computed_umap: FloatMatrix | None = None
        self._worker = Worker(lambda task, progress: self.status.update(task=task, progress=progress), self.add_notice)
        self._editor = Editor(history, annotator.cell_names, annotator.options, self.status, self._schedule_annotation)
        self._methods = {name: getattr(self._editor, name) for name in EDITS}
        self._methods |= {name: getattr(self, name) for name in QUERIES}
        annotator.report_progress = self._worker.report_progress
        if not data.default_map_key:  # the page needs the map before the annotation
            self._worker.submit_task(self._compute_umap)
        self._schedule_annotation()

    def answer_request(self, content: bytes | str) -> bytes:
        return answer_request(self._methods, content)

    def add_notice(self, text: str) -> None:
        if text not in (notices := self.status.get_values()["notices"]):
            self.status.update(notices=[*notices, text])

    @property
    def has_unsaved_labels(self) -> bool:
        is_saved = self.status.get_values()["savedRevision"] == self._history.revision
        return not is_saved and bool((self._history.state.type_ids >= 0).any())

    def close(self) -> None:
        self.status.close()
        self._worker.close()

    # Queries that do not wait for the worker

    def get_overview(self) -> Reply:
        return {
            "title": self._title,
            "nCells": self.n_cells,
            "maps": self._data.map_keys,
            "defaultMap": self._data.default_map_key,
            "columns": self._data.list_columns(),
            "genes": self._data.list_genes(),
            "statuses": STATUS_CATEGORIES,
            "maxLevels": MAX_LEVELS,
            "outputs": [{"name": name, "path": str(path)} for name, (path, _) in self._exporter.outputs.items()],
            "journal": str(self._history.journal.path),
        }

    def wait_for_status(self, serial: int) -> Reply:
        return self.status.wait_for_change(serial)

    def get_result(self) -> Reply:
        snapshot = self._snapshot
        result = encode_result(snapshot.state, snapshot.levels, self._annotator.cell_names)
        return result | {"revision": snapshot.revision}

    def get_column(self, name: str) -> Reply:
        return self._data.read_column(name)

    def get_gene(self, name: str) -> Reply:
        return self._data.read_gene(name)

    def rank_names(self, scope_id: int, cells: str, proposal: str) -> list[Reply]:
        indices = decode_cells(cells, self.n_cells)
        return _names.rank_names(self._history.state, self._snapshot.levels, scope_id, indices, proposal)

    def preview_type(self, type_id: int, cells: str) -> Reply:
        """Return those of `cells` that the latest labels probably give this type."""
        state = self._history.state
        indices = decode_cells(cells, self.n_cells)
        previewer = self._previewers.get(state.get_type(type_id).parent_id)
        members = previewer.find_cells_of_type(state, type_id, indices) if previewer else indices[:0]
        return {"cells": members.astype(np.int32)}

    def complete_name(self, text: str) -> list[dict[str, str]]:
        return _names.complete_name(text[: _names.MAX_NAME_LENGTH])

    def get_map(self, scope_id: int, key: str) -> Reply:
        """Return `obsm[key]`, or the UMAP of the scope's graph if `key` is "". Cells outside the scope have NaN."""
        if key and scope_id == NO_TYPE:
            return {"coordinates": self._data.read_map(key)}
        if scope_id == NO_TYPE:
            umap = self._computed_umap
            return {"coordinates": self._worker.submit_task(self._compute_umap).result() if umap is None else umap}

        def compute_map() -> Reply:
            with self._annotator.use_features(scope_id) as features:
                coordinates = self._data.read_map(key)[features.subset.indices] if key else features.get_umap()
                return {"coordinates": features.subset.expand_rows(coordinates, np.nan)}

        return self._compute("Embedding the cells of the type", compute_map)

    # Queries that wait for the annotation of the latest labels

    def get_clusters(self, scope_id: int) -> Reply:
        def find_clusters() -> Reply:
            with self._annotator.use_features(scope_id) as features:
                codes = features.get_density_clusters(DensityParams().min_prominence).cluster_indices
            names = [f"Cluster {number + 1}" for number in range(codes.max() + 1)]
            return encode_categories(pd.Categorical.from_codes(features.subset.expand_rows(codes, -1), names), {})

        return self._compute("Finding clusters", find_clusters)

    def suggest_cells(self, scope_id: int, skipped: list) -> Reply:
        cells = [cell for cell in skipped[-MAX_SKIPPED_CELLS:] if isinstance(cell, int)]
        reply = self._compute(
            "Choosing cells to label",
            lambda: _inspection.suggest_cells(self._annotator, self._data.catalog, scope_id, cells),
        )
        self._worker.submit_task(lambda: self._prepare_labeling(scope_id))
        return reply

    def describe_cells(self, scope_id: int, cells: str) -> Reply:
        indices = decode_cells(cells, self.n_cells)
        return self._compute(
            "Ranking genes", lambda: _inspection.describe_cells(self._annotator, self._data.catalog, scope_id, indices)
        )

    def explain_cell(self, cell: int) -> Reply:
        check_interval("cell", cell, 0, self.n_cells - 1)
        return self._compute("Explaining the label", lambda: _inspection.explain_cell(self._annotator, cell))

    def get_calls(self) -> str:
        options = self._annotator.options
        return self._compute("", lambda: format_calls(options.key, len(self._annotator.results), options.literals))

    def save_output(self, name: str) -> None:
        def save() -> None:
            self._history.journal.check_current()  # otherwise newer results could be replaced
            umap = self._annotator.adata.obsm.get(ResultKeys(self._annotator.options.key).umap, self._computed_umap)
            self._exporter.save_output(name, self._annotator, umap)
            if name == "data":
                self.status.update(savedRevision=self._snapshot.revision)

        self._compute("Saving", save)

    def _compute[Result](self, description: str, task: Callable[[], Result]) -> Result:
        def run_task() -> Result:
            self._update_annotation()
            self.status.update(task=description, progress=None)
            return task()

        return self._worker.submit_task(run_task).result()

    def _prepare_labeling(self, scope_id: int) -> None:
        """Precompute the preview and the open-set features of a scope, while the user reads the first suggestion."""
        with self._annotator.use_features(scope_id) as features:
            self._previewers[scope_id] = Previewer(features)
            prepare_open_set_features(features)

    def _compute_umap(self) -> FloatMatrix:
        self.status.update(task="Computing the graph and the map", progress=None)
        pipeline = self._annotator.get_session(0).pipeline
        with pipeline.context:
            self._computed_umap = pipeline.get_umap()
        return self._computed_umap

    def _schedule_annotation(self) -> None:
        self._worker.submit_task(self._update_annotation)

    def _update_annotation(self) -> None:
        """Annotate the latest revision. Revisions that were replaced while the worker was busy are skipped."""
        revision, state = self._editor.get_latest_state()
        if revision == self._snapshot.revision:
            return
        self.status.update(task="Propagating the labels", progress=None)
        try:
            self._annotator.update_state(state)
        except Exception as error:
            message = describe_error(error)
            self.status.update(error=message)
            raise InputError(message) from None
        self._snapshot = Snapshot(revision, state, list(self._annotator.results))
        self.status.update(resultRevision=revision, error="")
