"""The methods paragraph of the report."""

from collections.abc import Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version
from platform import python_version
from typing import Any

import numpy as np

from sctopoprop._anndata.embeddings import COMPUTED
from sctopoprop._anndata.format_v1 import PREDICT_TOOL, decode_config, get_run_metadata
from sctopoprop._anndata.marker_seeds import is_seeds_key
from sctopoprop._anndata.match_summary import get_reference_match
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._domain.config import DirectionConfig
from sctopoprop._domain.dataset import CORRECTED_EMBEDDING_KEY
from sctopoprop._domain.reference_match import MatchStatus
from sctopoprop._domain.result import CalibrationKind, CellStatus
from sctopoprop._session.assessment import Assessment

LIBRARIES = ("anndata", "numpy", "pandas", "scipy", "scikit-learn", "statsmodels")
EMBEDDING_BY_ASSAY = {
    "rna": "the principal components of highly variable genes, log-normalised if given as counts",
    "panel": "the principal components of a gene panel, log-normalised to one count per gene if given as counts",
    "atac": "the latent semantic indexing (TF-IDF and SVD) of binarised peaks",
    "intensity": "marker intensities, which were arcsinh-transformed if raw and divided by their range",
}


def format_methods_paragraph(assessment: Assessment) -> str:
    """Describe the steps that the stored results record, as plain text."""
    stored = assessment.stored
    metadata = stored.metadata
    is_prediction = metadata["tool"] == PREDICT_TOOL
    label_source = "a model fitted on a reference" if is_prediction else _describe_labels(stored)
    sentences = [
        f"{assessment.n_cells:,} cells were annotated with sctopoprop from {label_source}, among "
        f"{len(stored.stored_classes)} cell types.",
        *_describe_embedding(stored),
        f"The classifier was {stored.config.method.spec.description}.",
        *(_describe_mapping(metadata) if is_prediction else _describe_propagation(stored)),
        *_describe_confidence(assessment),
        *_describe_edits(stored),
        *_describe_comparison(assessment),
        *_describe_fates(stored),
    ]
    return " ".join(sentences)


def format_run_details(stored: StoredAnnotation) -> str:
    metadata = stored.metadata
    libraries = ", ".join(f"{name} {_get_version(name)}" for name in LIBRARIES)
    return (
        f"Parameters of tl.{metadata['tool']}: {_format_parameters(metadata['params'])}. "
        f"Selected from the data: {_format_parameters(metadata.get('chosen', {}))}. "
        f"This report was generated with sctopoprop {_get_version('sctopoprop')}, Python {python_version()}, "
        f"{libraries}."
    )


def _describe_labels(stored: StoredAnnotation) -> str:
    if groupby := stored.config.data.groupby:
        return f"labelled clusters of {groupby!r}"
    n_labeled = int(np.count_nonzero(stored.get_status_mask(CellStatus.GIVEN)))
    sources = [f"{n_labeled:,} labelled cells" if n_labeled else "", _describe_weak_labels(stored)]
    return " and ".join(filter(None, sources)) or "labelled cells"


def _describe_embedding(stored: StoredAnnotation) -> Iterator[str]:
    metadata = stored.metadata
    if "assay" in metadata:
        yield f"The embedding was based on {EMBEDDING_BY_ASSAY[metadata['assay']]}."
    elif (source := metadata.get("source", COMPUTED)) != COMPUTED:
        n_pcs = stored.config.data.n_pcs
        yield f"The embedding was {f'the first {n_pcs} dimensions of ' if n_pcs else ''}the precomputed {source!r}."
    if "n_antibodies" in metadata:
        yield (
            f"The model added {metadata['n_antibodies']} antibodies to the embedding, and predicted from the RNA any "
            "that the query lacked."
        )
    elif "protein_key" in metadata["params"]:
        yield "Informative antibodies were added to the embedding, arcsinh-transformed if raw and scaled by range."
    if metadata["tool"] != PREDICT_TOOL and metadata.get("chosen", {}).get("use_rep") == CORRECTED_EMBEDDING_KEY:
        yield (
            f"It was corrected for {' and '.join(map(repr, stored.config.data.batch_keys))} with a random-effects "
            "model of mutual nearest neighbours, which moves only the batches that show a shift."
        )


def _describe_propagation(stored: StoredAnnotation) -> Iterator[str]:
    config = stored.config
    chosen = stored.metadata.get("chosen", {})
    if config.graph.neighbors_key is not None:
        yield f"The cell graph was the precomputed {config.graph.neighbors_key!r}."
    elif "metric" in chosen:
        n_neighbors = config.graph.n_neighbors or config.method.spec.graph.n_neighbors
        yield f"The cell graph was built from {n_neighbors} nearest neighbours by {chosen['metric']} distance."
    if chosen.get("beta"):
        yield f"Its edges were biased along {_describe_direction(config.direction)} (beta = {chosen['beta']:g})."
    if config.data.within is not None:
        yield f"Each type of {config.data.within!r} that had finer labels was annotated separately."
    if n_dropped := len(stored.metadata.get("set_aside", ())):
        yield f"Cross-validation marked {n_dropped:,} of the labels as suspect, and they were excluded from training."


def _describe_direction(direction: DirectionConfig) -> str:
    if direction.transitions_key is not None:
        return f"the precomputed transitions {direction.transitions_key!r}"
    if direction.time_key is not None:
        return f"the time {direction.time_key!r}"
    return f"diffusion pseudotime from the root {direction.root!r} (Haghverdi et al. 2016)"


def _describe_mapping(metadata: Mapping[str, Any]) -> list[str]:
    params = metadata["params"]
    match = get_reference_match(metadata)
    has_profiles = "marker_score" in match
    if "adapt" not in params:  # `anndata.concat` drops a value that differs between runs
        return []
    if not params["adapt"]:
        sentences = ["Each cell was labelled independently of the other query cells."]
        if has_profiles:
            sentences.append("Its counts were also scored under a multinomial model of the reference's metacells.")
        return sentences
    if not match:  # the result of an earlier version, whose adaptation had fewer steps
        return ["The query was batch-corrected in the reference's space."]
    steps = ["batch correction of the query in the reference's space"]
    if has_profiles:
        steps.append("a discriminant refitted from the reference's metacells with per-gene platform factors")
    steps += ["smoothing over the query's nearest-neighbour graph", "and self-training"]
    sentences = [
        f"The model was adapted to the query by {', '.join(steps)}.",
        "Except for the smoothing, each step had a weight that was estimated from the query, and that can be zero.",
    ]
    if match["status"] == MatchStatus.POOR and params.get("find_unknown", True):
        sentences.append("The reference match was poor, so all cells were left unassigned.")
    return sentences


def _describe_confidence(assessment: Assessment) -> Iterator[str]:
    stored = assessment.stored
    calibration = stored.metadata.get("calibration", {})
    coverage = f"{100 * calibration.get('coverage', stored.config.uncertainty.coverage):g}%"
    if stored.metadata["params"].get("calibrate") and assessment.is_cross_validated:
        yield "Probabilities were temperature-scaled by cross-validation on the labels."
    if (kind := calibration.get("kind", CalibrationKind.ESTIMATE)) == CalibrationKind.ESTIMATE:
        yield f"Prediction sets had a target coverage of {coverage}, which is estimated and not guaranteed."
    else:
        yield f"Prediction sets were calibrated on held-out labels for a coverage of {coverage} ({kind})."
    if (error_control := stored.error_control) is not None:
        measure = "error rate among them" if error_control.is_pooled else "error probability of each"
        yield (
            f"Confident cells have a prediction set of one type, and the estimated {measure} is at most "
            f"{100 * error_control.max_error:g}%."
        )
    if n_unknown := assessment.status_counts[CellStatus.UNKNOWN]:
        yield f"{n_unknown:,} cells matched no cell type, and were left unassigned."
    if n_low_quality := assessment.status_counts[CellStatus.LOW_QUALITY]:
        yield f"{n_low_quality:,} cells had too few counts to be assigned."
    if n_doublets := assessment.status_counts[CellStatus.DOUBLET]:
        yield f"{n_doublets:,} cells were flagged as doublets, and kept their labels."


def _describe_edits(stored: StoredAnnotation) -> Iterator[str]:
    if stored.has_merged_classes:
        yield f"The {len(stored.stored_classes)} types were afterwards merged into {len(stored.classes)}."
    if n_edited := np.count_nonzero(stored.is_manual & ~stored.get_status_mask(CellStatus.GIVEN)):
        yield f"The labels of {n_edited:,} cells were afterwards changed."


def _describe_comparison(assessment: Assessment) -> Iterator[str]:
    comparison = assessment.comparison
    if isinstance(comparison, str):
        return
    design = assessment.design
    sizes = ", ".join(f"{name}: n = {count}" for name, count in comparison.conditions.value_counts().items())
    unit = f"each {design.sample_key!r} as an independent replicate"
    if design.pair_key is not None:
        unit = f"the samples paired by {design.pair_key!r}"
    yield (
        f"Cell type fractions were compared between the levels of {design.condition_key!r} ({sizes}), with {unit}, "
        "by the propeller method (Phipson et al. 2022): a linear model of "
        "logit-transformed fractions, fitted with statsmodels (Seabold and Perktold 2010), and moderated t-tests "
        "(Smyth 2004)."
    )
    if comparison.has_predicted_labels:
        yield "The variance of each effect under simulated misclassification was added to its sampling variance."
    yield "P-values were adjusted across cell types within each condition by the Benjamini-Hochberg procedure."


def _describe_fates(stored: StoredAnnotation) -> Iterator[str]:
    if metadata := get_run_metadata(stored.adata, stored.keys.fates_metadata):
        yield (
            "Fate probabilities were the absorption probabilities of a random walk directed by "
            f"{_describe_direction(decode_config(metadata).direction)}, with the terminal states "
            f"{', '.join(metadata['states'])}."
        )


def _describe_weak_labels(stored: StoredAnnotation) -> str:
    """Return "" if the method was trained on none."""
    if not (stored.read_training_labels().is_labeled & ~stored.is_manual).any():
        return ""
    if len(marker_sets := stored.metadata.get("marker_sets", [])):
        return f"marker genes (the built-in sets {', '.join(marker_sets)})"
    seeds_key = stored.config.data.seeds_key
    has_markers = "reference_match" in stored.metadata or is_seeds_key(stored.adata, seeds_key or stored.keys.seeds)
    return "marker genes" if has_markers else "weak labels"


def _get_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "(run from source)"


def _format_parameters(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_format_value(value)}" for name, value in sorted(parameters.items())) or "none"


def _format_value(value: Any) -> str:
    if np.ndim(value) and all(isinstance(item, str) for item in value):
        return f"[{', '.join(value)}]"
    if np.ndim(value):
        return f"({np.size(value):,} values)"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return str(value)
