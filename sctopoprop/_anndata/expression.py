"""Selects the expression matrix, and detects its assay and normalization."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import get_element, read_column, read_coordinates, read_mask, to_memory
from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.intensities import INTENSITIES
from sctopoprop._domain.assay_detection import FeatureKinds, detect_assay, detect_assay_normalization
from sctopoprop._domain.config import MATRIX_PROTEIN_KEY, DataConfig
from sctopoprop._domain.feature_kinds import find_marker_channels
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import sample_indices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, CSRMatrix, Matrix

NORMALIZATION_SAMPLE_SIZE = 300
FINGERPRINT_SIZE = 100_000  # values
COUNT_LAYERS = ("counts", "raw_counts", "count", "umi")
CELLXGENE_NAME_COLUMN = "feature_name"
RAW_SOURCE = "raw.X"


class _Candidate(NamedTuple):
    source: str
    matrix: Any
    var: Any


class _Columns(NamedTuple):
    feature_names: pd.Index
    display_names: pd.Index
    kinds: FeatureKinds
    is_selected: BoolMask  # by `mask_var`


def has_expression(adata: AnnData, layer: str | None) -> bool:
    return next(_generate_candidates(adata, layer), None) is not None


def compute_expression_fingerprint(adata: AnnData, layer: str | None) -> str | None:
    """Return a digest of a sample of the candidate matrices, or None if the first of them is not in memory."""
    parts: list[Any] = []
    for source, matrix, _ in _generate_candidates(adata, layer):
        if not ChunkedMatrix(matrix).is_in_memory:
            break
        values = matrix.data if getattr(matrix, "format", None) in ("csr", "csc") else matrix
        step = max(1, values.size // FINGERPRINT_SIZE)
        parts += [source, matrix.shape, values.size, values[::step] if isinstance(values, np.ndarray) else None]
    return compute_digest(*parts) if parts else None


def has_antibody_features(adata: AnnData, config: DataConfig) -> bool:
    """Return whether the matrix has antibodies other than controls, beside its genes or peaks. No value is read."""
    candidate = next(_generate_candidates(adata, config.layer), None)
    if candidate is None:
        return False
    columns = _read_columns(adata, config, candidate)
    kinds = columns.kinds
    has_markers = find_marker_channels(columns.feature_names[kinds.is_antibody & columns.is_selected]).any()
    return bool(has_markers and (kinds.is_gene | kinds.is_peak).any())


def read_expression(adata: AnnData, config: DataConfig) -> Modality:
    """Return `layer` if it is given, and otherwise the first candidate that is not scaled. One must exist."""
    modalities = (_read_modality(adata, config, candidate) for candidate in _generate_candidates(adata, config.layer))
    expression = next(modalities)
    if expression.normalization.kind == "scaled":
        expression = next((other for other in modalities if other.normalization.kind != "scaled"), expression)
    logger.info(
        "Detected %s in %s; using %d of %d features, as the assay %r.",
        expression.normalization,
        expression.source,
        expression.feature_mask.sum(),
        len(expression.feature_mask),
        expression.assay,
    )
    return expression


def read_antibodies(adata: AnnData, config: DataConfig) -> Modality:
    """Return what `protein_key` names. The columns of an array have empty names."""
    key = config.protein_key
    assert key is not None
    if key == MATRIX_PROTEIN_KEY and key not in adata.obsm:
        if not has_antibody_features(adata, config):
            raise InputError(f"protein_key={key!r} requires features of the type 'Antibody Capture' beside the genes.")
        return read_expression(adata, replace(config, assay="intensity"))
    values = to_memory(get_element(adata.obsm, key, "obsm"))
    coordinates = read_coordinates(adata, key)
    names = pd.Index(map(str, getattr(values, "columns", [""] * coordinates.shape[1])))
    matrix = ChunkedMatrix(coordinates)
    feature_mask = np.ones(len(names), bool)
    sample = _load_sample(matrix)
    return Modality(f"obsm[{key!r}]", matrix, names, names, feature_mask, None, INTENSITIES, sample, "intensity")


def _generate_candidates(adata: AnnData, layer: str | None) -> Iterator[_Candidate]:
    if layer is not None and (layer in adata.layers or layer not in ("X", "raw")):
        yield _Candidate(f"layers[{layer!r}]", get_element(adata.layers, layer, "layers"), adata.var)
        return
    has_x = adata.n_vars and (not adata.isbacked or "X" in adata.file) and adata.X is not None
    if layer != "raw" and has_x:
        yield _Candidate("X", adata.X, adata.var)
    if layer is None:
        for name in COUNT_LAYERS:
            if name in adata.layers:
                yield _Candidate(f"layers[{name!r}]", adata.layers[name], adata.var)
    if layer != "X" and adata.raw is not None:
        yield _Candidate(RAW_SOURCE, adata.raw.X, adata.raw.var)


def _read_modality(adata: AnnData, config: DataConfig, candidate: _Candidate) -> Modality:
    source, values, var = candidate
    if getattr(values, "format", "csr") != "csr":  # each chunk of rows would read all of it
        values = CSRMatrix(to_memory(values))
    matrix = ChunkedMatrix(values)
    sample_chunk = _load_sample(matrix)
    columns = _read_columns(adata, config, candidate)
    assay = config.assay or detect_assay(sample_chunk, columns.kinds)
    feature_mask = columns.kinds.select_columns(assay) & columns.is_selected
    if not feature_mask.any():
        raise InputError(
            f"`mask_var` selects no feature of the assay {assay!r}, only "
            f"{format_examples(columns.feature_names[columns.is_selected])}. Give their `assay`."
        )
    highly_variable_mask = None
    if "highly_variable" in var.columns:
        highly_variable_mask = read_column(var, "highly_variable").isin([True]).to_numpy()
    return Modality(
        source=source,
        matrix=matrix,
        feature_names=columns.feature_names,
        display_names=columns.display_names,
        feature_mask=feature_mask,
        highly_variable_mask=highly_variable_mask,
        normalization=detect_assay_normalization(sample_chunk, feature_mask, assay),
        sample_chunk=sample_chunk,
        assay=assay,
    )


def _read_columns(adata: AnnData, config: DataConfig, candidate: _Candidate) -> _Columns:
    source, _, var = candidate
    var_name = "raw.var" if source == RAW_SOURCE else "var"
    feature_names = var.index
    display_names = var.index
    if config.gene_symbols:
        feature_names = _fill_names(read_column(var, config.gene_symbols, var_name), "")
        display_names = feature_names
    elif CELLXGENE_NAME_COLUMN in var.columns:
        display_names = _fill_names(read_column(var, CELLXGENE_NAME_COLUMN, var_name), var.index.to_numpy())

    is_selected = np.ones(len(feature_names), bool)
    if config.mask_var is not None:
        is_selected = read_mask(adata.var, config.mask_var, "var")
        if source == RAW_SOURCE:
            is_selected = var.index.isin(adata.var_names[is_selected])
    feature_types = read_column(var, "feature_types") if "feature_types" in var.columns else None
    kinds = FeatureKinds(feature_names, feature_types)
    return _Columns(feature_names, display_names, kinds, is_selected)


def _load_sample(matrix: ChunkedMatrix) -> Matrix:
    n_rows = matrix.shape[0]
    rows = np.arange(min(n_rows, NORMALIZATION_SAMPLE_SIZE))  # random rows on disk would take a whole pass
    if matrix.is_in_memory:
        rows = sample_indices(n_rows, NORMALIZATION_SAMPLE_SIZE, 0)
    return matrix.load_rows(rows, ComputeContext())


def _fill_names(names: pd.Series, fill_value: Any) -> pd.Index:
    return pd.Index(names.astype(object).where(names.notna(), fill_value).astype(str))
