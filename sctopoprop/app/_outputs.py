"""Saves the annotation. All paths are fixed when the app starts, so the page chooses only among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from anndata import AnnData

from sctopoprop import io, tl
from sctopoprop._anndata.format_v1 import encode_config, get_run_metadata
from sctopoprop._anndata.keys import ResultKeys, get_colors_key
from sctopoprop._anndata.transaction import WriteTransaction
from sctopoprop._session.study_design import get_dataset_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import FileKind, check_output_kind
from sctopoprop._utils.files import check_writable
from sctopoprop._utils.typing import FloatMatrix
from sctopoprop.app._annotator import Annotator
from sctopoprop.app._label_state import MAX_LEVELS, Source
from sctopoprop.app._options import call_with_supported_options
from sctopoprop.app._stored_inputs import get_input_column, get_level_key, get_level_options, write_inputs
from sctopoprop.io._write_data import is_zarr_output

type Outputs = Mapping[str, tuple[Path, FileKind]]

JOURNAL_SUFFIX = ".journal"


def get_journal_path(output: Path) -> Path:
    return output.with_name(output.name + JOURNAL_SUFFIX)


def list_outputs(path: Path) -> Outputs:
    """Return the data file at `path`, and the files beside it."""
    return {
        "data": (path, "zarr" if is_zarr_output(path) else "h5ad"),
        "labels": (path.with_suffix(".labels.csv"), "text"),
        "model": (path.with_suffix(".model.stp"), "model"),
        "report": (path.with_suffix(".report.html"), "html"),
    }


@dataclass(frozen=True, eq=False)
class Exporter:
    adata: AnnData  # the user's
    outputs: Outputs  # empty if the results go only to `adata`
    source: Path | None

    @classmethod
    def from_paths(cls, adata: AnnData, output: Path | None, source: Path | None) -> Self:
        outputs = {} if output is None else list_outputs(output)
        for path, kind in outputs.values():
            check_writable(path)
            check_output_kind(path, kind)
        return cls(adata, outputs, source)

    def save_output(self, name: str, annotator: Annotator, umap: FloatMatrix | None) -> None:
        if name != "data" and name not in self.outputs:
            raise InputError(f"There is no output {name!r}.")
        if not annotator.results:
            raise InputError("No cell has a label yet, so there is nothing to save.")
        key = annotator.options.key
        self._write_results(annotator, umap)
        if not self.outputs:
            return
        path, _ = self.outputs[name]
        match name:
            case "data":
                io.write_data(self.adata, path, source=self.source, key=key)
            case "labels":
                io.write_labels(self.adata, path, key=key)
            case "model":
                level = len(annotator.results) - 1
                options = annotator.options.literals | get_level_options(key, level)
                label_column = get_input_column(key, level, Source.CELL)
                call_with_supported_options(tl.fit, options, self.adata, label_column).save(path)
            case "report":
                from sctopoprop import pl  # imports matplotlib

                pl.report(
                    self.adata, path, name=get_dataset_name(self.adata, self.source or self.outputs["data"][0]), key=key
                )

    def _write_results(self, annotator: Annotator, umap: FloatMatrix | None) -> None:
        adata = self.adata
        options = annotator.options
        if not adata.obs_names.equals(annotator.cell_names):
            raise InputError("The cells of the AnnData changed after the app was started.")
        keys = ResultKeys(options.key)
        types = annotator.state.types
        n_levels = len(annotator.results)
        write_inputs(adata, options.key, types, [result.inputs for result in annotator.results])
        options.write_masks(adata)
        for level in range(n_levels):
            key = get_level_key(options.key, level, n_levels)
            annotator.get_session(level).write_results_to(adata, key, options.literals.get("prob_columns"))
        for level in range(n_levels - 1, MAX_LEVELS):
            _remove_run(adata, get_level_key(options.key, level))
        cell_types = annotator.results[-1].propagation.annotation.labels.categories
        color_by_name = {item.name: item.color for item in types.values()}
        colors = np.array([color_by_name[name] for name in cell_types], object)
        adata.uns.update({get_colors_key(column): colors.copy() for column in (keys.label, keys.best)})
        if umap is not None and keys.umap not in adata.obsm:
            transaction = WriteTransaction(adata, keys.umap_metadata)
            transaction.results.obsm[keys.umap] = umap.copy()
            transaction.commit({"params": encode_config(annotator.get_session(0).pipeline.config)})


def _remove_run(adata: AnnData, key: str) -> None:
    if get_run_metadata(adata, key):
        WriteTransaction(adata, key).commit({})
        del adata.uns[key]
