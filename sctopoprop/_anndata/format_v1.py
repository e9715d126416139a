"""The metadata in `uns` of result format 1. Every key here is part of the format; `_domain.digests` has its digests."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import to_memory
from sctopoprop._domain.config import AnnotationConfig, create_config, get_set_options
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.modality import Assay
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.result import Annotation, CalibrationKind, Prediction, Propagation
from sctopoprop._domain.type_terms import TypeTerms
from sctopoprop._utils.exceptions import InputError

FORMAT_VERSION = 1
PROPAGATE_TOOL = "propagate"
PREDICT_TOOL = "predict"
SEEDS_TOOL = "seed_from_markers"
# The options that `params` holds if they are set, besides "seed".
STORED_OPTIONS = (
    *("method", "alpha", "beta", "tau", "eps", "n_modes", "max_iter", "coverage", "max_error"),
    *("use_rep", "n_pcs", "layer", "assay", "protein_key", "gene_symbols", "neighbors_key", "n_neighbors", "metric"),
    *("batch_key", "groupby", "within", "seeds_key", "mask_obs", "mask_var", "time_key", "root", "transitions_key"),
)


def get_run_metadata(adata: AnnData, key: str) -> Mapping[str, Any]:
    """Return `uns[key]` if a tool of the package wrote it, and otherwise an empty mapping."""
    metadata = adata.uns.get(key)
    if not isinstance(metadata, Mapping) or "written" not in metadata or "format" not in metadata:
        return {}
    if metadata["format"] > FORMAT_VERSION:
        raise InputError(f"uns[{key!r}] was written by a newer sctopoprop. Upgrade it to use these results.")
    return _load_entry(metadata)


def _load_entry(entry: Any) -> Any:
    """Load an entry of `uns` recursively. In a lazy AnnData, its arrays and tables are lazy too."""
    if isinstance(entry, dict):  # a lazy table is a Mapping too
        return {name: _load_entry(value) for name, value in entry.items()}
    return entry if isinstance(entry, pd.DataFrame) else to_memory(entry)


def encode_config(config: AnnotationConfig) -> dict[str, Any]:
    """Return the `params` entry, without the options that the method ignores. Masks and lists become arrays."""
    options: dict[str, Any] = {}
    for group in (config.method, config.data, config.graph, config.direction, config.uncertainty):
        options |= get_set_options(group)
    ignored_options = config.method.ignored_options
    params = {name: options[name] for name in STORED_OPTIONS if name in options and name not in ignored_options}
    params = {name: value if np.isscalar(value) else _encode_array(name, value) for name, value in params.items()}
    return {**params, "seed": config.seed}


def _encode_array(name: str, values: Any) -> np.ndarray:
    return np.array(values, dtype=object if name == "batch_key" else bool)


def decode_config(metadata: Mapping[str, Any]) -> AnnotationConfig:
    """Return the options of a run, or the defaults for empty metadata."""
    params = metadata.get("params", {})
    return create_config(rng=params.get("seed", 0), **{name: params[name] for name in STORED_OPTIONS if name in params})


def decode_replay_config(metadata: Mapping[str, Any]) -> AnnotationConfig:
    """Return the options of a `propagate` run, with the choices that it made from the data fixed."""
    config = replace(decode_config(metadata), keeps_row_order="cell_order" not in metadata)
    beta = metadata.get("chosen", {}).get("beta", config.method.beta)
    # A run that stores no assay computed no embedding, or is of a release that treated every matrix as RNA.
    assay = metadata.get("assay", config.data.assay or "rna")
    return config.with_options(use_rep=metadata.get("source", config.data.use_rep), beta=beta, assay=assay)


def decode_hierarchy(metadata: Mapping[str, Any]) -> TypeHierarchy:
    return TypeHierarchy(_decode_mapping(metadata.get("parents", {}), "fine", "coarse"), decode_terms(metadata))


def decode_terms(metadata: Mapping[str, Any]) -> TypeTerms:
    """Return the terms of an annotation, or of the seeds from markers."""
    ontology = metadata.get("ontology", {})
    return TypeTerms(
        term_ids=_decode_mapping(metadata.get("term_ids", {}), "types", "ids"),
        ontology_version=ontology.get("version"),
        labels=_decode_mapping(ontology, "ids", "labels"),
        ancestors={term: text.split() for term, text in _decode_mapping(ontology, "ids", "ancestors").items()},
    )


def encode_terms(terms: TypeTerms) -> dict[str, Any]:
    entries = {"term_ids": _encode_mapping(terms.term_ids, "types", "ids")} if terms.term_ids else {}
    if terms.is_hierarchy:
        ancestors = {term: " ".join(terms.ancestors[term]) for term in terms.labels}
        entries["ontology"] = {
            "version": terms.ontology_version,
            **_encode_mapping(terms.labels, "ids", "labels"),
            **_encode_mapping(ancestors, "ids", "ancestors"),
        }
    return entries


def _encode_mapping(mapping: Mapping[Any, Any], keys_name: str, values_name: str) -> dict[str, Any]:
    return {
        keys_name: np.array([str(key) for key in mapping], dtype=object),
        values_name: np.array([str(value) for value in mapping.values()], dtype=object),
    }


def _decode_mapping(entry: Mapping[str, Any], keys_name: str, values_name: str) -> dict[str, str]:
    """Return the mapping of two parallel arrays. It is empty if `anndata.concat` dropped either."""
    return dict(zip(entry.get(keys_name, ()), entry.get(values_name, ()), strict=False))


def encode_excluded_labels(labels: pd.Series) -> dict[str, Any]:
    """Return the entry for the given labels of cells that are masked out or have no counts, by cell name."""
    entry = {"cells": np.array(labels.index, dtype=object), "labels": np.array(labels.astype(str), dtype=object)}
    return {"excluded_labels": entry} if len(labels) else {}


def decode_excluded_labels(metadata: Mapping[str, Any]) -> dict[str, str]:
    return _decode_mapping(metadata.get("excluded_labels", {}), "cells", "labels")


def encode_calibration(temperature: float | None, coverage: float, kind: str) -> dict[str, Any]:
    entry = {"coverage": coverage, "kind": str(kind), "temperature": temperature}
    return {name: value for name, value in entry.items() if value is not None}


def encode_propagation(
    propagation: Propagation, config: AnnotationConfig, embedding_source: str, assay: Assay | None
) -> dict[str, Any]:
    metadata = {
        "tool": PROPAGATE_TOOL,
        "params": {
            **encode_config(config),
            "calibrate": config.uncertainty.calibrate,
            "find_unknown": config.uncertainty.find_unknown,
        },
        "source": embedding_source,
        "cells": " ".join(propagation.classifier_digests),
        "set_aside": propagation.dropped_label_indices,
        **_encode_annotation(propagation.annotation, propagation.unknown_populations),
    }
    if assay is not None:
        metadata["assay"] = assay
    if (details := propagation.details) is not None:
        metadata["chosen"] = dict(details.selected_params)
        if details.eigenpairs is not None:
            metadata["chosen"]["eigenvalues"] = details.eigenpairs.values
        coverage = config.uncertainty.coverage
        metadata["calibration"] = encode_calibration(
            details.calibration.temperature, coverage, CalibrationKind.ESTIMATE
        )
    if propagation.mixed_clusters:
        metadata["mixed_clusters"] = np.array(propagation.mixed_clusters, dtype=object)
    return metadata


def encode_prediction(
    prediction: Prediction, model: ReferenceModel, config: AnnotationConfig, *, is_restricted: bool
) -> dict[str, Any]:
    uncertainty = config.uncertainty
    params = {
        **encode_config(config),
        "method": model.method,
        "adapt": prediction.is_adapted,
        "find_unknown": uncertainty.find_unknown,
    }
    calibration_kind = CalibrationKind.ESTIMATE if prediction.is_adapted else model.calibration_kind
    metadata = {
        "tool": PREDICT_TOOL,
        "params": params,
        "model": model.digest,
        "chosen": dict(model.selected_params),
        "calibration": encode_calibration(prediction.temperature, uncertainty.coverage, calibration_kind),
        "reference_match": encode_reference_match(prediction.match),
        **_encode_annotation(prediction.annotation, prediction.unknown_populations),
    }
    if model.use_rep is not None:
        metadata["source"] = config.data.use_rep or model.use_rep
    if model.assay is not None:
        metadata["assay"] = model.assay
    if model.antibodies is not None:
        metadata["n_antibodies"] = len(model.antibodies.indices)
    if is_restricted:
        params["cell_types"] = metadata["classes"]
    if prediction.reference_markers is not None:
        metadata["reference_markers"] = np.array(prediction.reference_markers, dtype=object)
    return metadata


def encode_reference_match(match: ReferenceMatch) -> dict[str, Any]:
    entry = {
        "status": match.get_status().value,
        "marker_score": match.marker_score,
        "structure_score": match.structure_score,
        "log_distance_ratio": match.log_distance_ratio,
        "matched_fraction": match.matched_fraction,
        "shift": match.shift,
        "unknown_fraction": float(match.unknown_fraction),
        "n_model_genes": match.n_model_genes,
        "n_matched_genes": sum(match.matched_genes.values()) or None,
        "matched_by": dict(match.matched_genes) or None,
    }
    return {name: value for name, value in entry.items() if value is not None}


def _encode_annotation(annotation: Annotation, unknown_populations: pd.DataFrame | None) -> dict[str, Any]:
    """Type names are stored as values, because a key can't contain "/"."""
    classes = annotation.classes
    metadata: dict[str, Any] = {"classes": np.array(classes, dtype=None if classes.dtype.kind in "if" else object)}
    metadata["cell_order"] = "canonical"
    if annotation.hierarchy.parents:
        metadata["parents"] = _encode_mapping(annotation.hierarchy.parents, "fine", "coarse")
    metadata |= encode_terms(annotation.hierarchy.terms)
    if unknown_populations is not None:
        metadata["unknown"] = unknown_populations
    return metadata
