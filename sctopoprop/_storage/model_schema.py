"""The schema of model format 2. Every string in this module is part of the format, and no class or field name is."""

from dataclasses import dataclass
from typing import Any

from sctopoprop._core.inductive.blended import BlendedScorer
from sctopoprop._core.inductive.cell_model import CellModel, Discriminant, WhitenedRegression
from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.linalg.kernel_ridge import KernelRidge
from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._core.mapping.metacells import Metacells
from sctopoprop._core.preprocessing.cell_transforms import ArcsinhTransform, LogNormalization, TermFrequency
from sctopoprop._core.preprocessing.fusion import AntibodyProjection
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._core.preprocessing.pca import PCAProjection
from sctopoprop._core.preprocessing.smoothing import RadialScaler
from sctopoprop._core.uncertainty.prediction_sets import Calibration
from sctopoprop._domain.antibody_model import AntibodyModel
from sctopoprop._domain.reference_model import NoveltyModel, ReferenceModel
from sctopoprop._domain.type_terms import TypeTerms

# Each table maps a stored field to the attribute that holds it.
MODEL_FIELDS = {
    "method": "method",
    "classes": "classes",
    "coverage": "coverage",
    "use_rep": "use_rep",
    "genes": "genes",
    "chosen": "selected_params",
    "colours": "colors",
    "parents": "parents",
    "terms": "terms",
    "projection": "projection",
    "assay": "assay",
    "antibodies": "antibodies",
    "metacells": "metacells",
    "umap": "umap",
    "calibration_kind": "calibration_kind",
    "seen_names": "reference_name_hashes",
    "seen_places": "reference_first_coordinates",
}
NOVELTY_FIELDS = {
    "spacing": "log_neighbor_distances",
    "novelty": "scores",
    "novelty_limit": "threshold",
    "known": "reference_classes",
}
NYSTROM_FIELDS = {
    "rows": "reference_indices",
    "points": "reference_embedding",
    "field": "reference_scores",
    "metric": "metric",
    "k": "n_neighbors",
    "bandwidth": "bandwidth",
}
BLEND_FIELDS = {
    "head": "cell_model",
    "neighbor_weight": "neighbor_weight",
    "lens": "scaler",
    "relay": "two_step_means",
    "self_weight": "self_weight",
}
# The parts that correspond to exactly one class.
PART_SCHEMAS: dict[str, tuple[type, dict[str, str]]] = {
    "CellModel": (
        CellModel,
        {
            "discriminant": "discriminant",
            "discriminant_weight": "discriminant_weight",
            "logistic": "logistic",
            "logistic_weight": "logistic_weight",
            "regression": "regression",
        },
    ),
    "Discriminant": (Discriminant, {"lda": "lda", "sibling_lda": "sibling_lda", "sibling_codes": "sibling_codes"}),
    "Regression": (WhitenedRegression, {"whitening": "whitening", "kernel_ridge": "kernel_ridge"}),
    "KernelRidge": (
        KernelRidge,
        {"support_points": "support_points", "length_scale": "length_scale", "coefficients": "dual_coefficients"},
    ),
    "Linear": (LinearModel, {"weights": "weights", "bias": "bias"}),
    "Lens": (RadialScaler, {"origin": "center", "radius": "radius"}),
    "Scale": (NormalizationState, {"kind": "kind", "log_base": "log_base"}),
    "Calibration": (
        Calibration,
        {
            "temperature": "temperature",
            "truths": "true_class_probabilities",
            "weights": "weights",
            "types": "class_indices",
            "class_miss_factor": "class_miss_factor",
        },
    ),
    "Metacells": (
        Metacells,
        {
            "levels": "levels",
            "level_step": "level_step",
            "types": "class_indices",
            "sizes": "sizes",
            "shallow_depth": "shallow_depth",
        },
    ),
    "Projection": (
        PCAProjection,
        {
            "scale": "normalization",
            "counted": "library_size_weights",
            "shares": "mean_count_fractions",
            "genes": "gene_indices",
            "means": "means",
            "loadings": "loadings",
            "transform": "cell_transform",
        },
    ),
    "LogNormalization": (LogNormalization, {"target_sum": "target_sum"}),
    "TermFrequency": (TermFrequency, {}),
    "Arcsinh": (ArcsinhTransform, {"cofactors": "cofactors"}),
    "Antibodies": (
        AntibodyModel,
        {"protein_key": "protein_key", "names": "names", "indices": "indices", "projection": "projection"},
    ),
    "AntibodyProjection": (AntibodyProjection, {"projection": "projection", "imputer": "imputer"}),
    "Terms": (
        TypeTerms,
        {"term_ids": "term_ids", "ontology_version": "ontology_version", "labels": "labels", "ancestors": "ancestors"},
    ),
}


@dataclass(frozen=True)
class Part:
    """A named record in the file. A field is a part, an array or a JSON value."""

    name: str
    fields: dict[str, Any]


def to_parts(model: ReferenceModel) -> Part:
    scorer_fields = _get_stored_fields(model.scorer, NYSTROM_FIELDS) | dict.fromkeys(BLEND_FIELDS)
    if isinstance(model.scorer, BlendedScorer):
        scorer_fields |= _get_stored_fields(model.scorer, BLEND_FIELDS)
    predictor_fields = {
        "extension": Part("Extension", scorer_fields),
        "calibration": _to_part(model.calibration),
        **_get_stored_fields(model.novelty, NOVELTY_FIELDS),
    }
    return Part("Model", {**_get_stored_fields(model, MODEL_FIELDS), "predictor": Part("Predictor", predictor_fields)})


def from_parts(root: Part) -> ReferenceModel:
    predictor = root.fields["predictor"]
    extension = predictor.fields["extension"]
    if extension.fields["head"] is None:
        scorer = NystromScorer(**_get_attributes(extension, NYSTROM_FIELDS))
    else:
        scorer = BlendedScorer(**_get_attributes(extension, NYSTROM_FIELDS | BLEND_FIELDS))
    return ReferenceModel(
        **_get_attributes(root, MODEL_FIELDS),
        scorer=scorer,
        calibration=_from_part(predictor.fields["calibration"]),
        novelty=NoveltyModel(**_get_attributes(predictor, NOVELTY_FIELDS)),
    )


def _get_stored_fields(value: object, table: dict[str, str]) -> dict[str, Any]:
    return {stored_name: _to_part(getattr(value, attribute)) for stored_name, attribute in table.items()}


def _get_attributes(part: Part, table: dict[str, str]) -> dict[str, Any]:
    return {attribute: _from_part(part.fields[stored_name]) for stored_name, attribute in table.items()}


def _to_part(value: Any) -> Any:
    for name, (part_class, table) in PART_SCHEMAS.items():
        if isinstance(value, part_class):
            return Part(name, _get_stored_fields(value, table))
    return value


def _from_part(value: Any) -> Any:
    if not isinstance(value, Part):
        return value
    part_class, table = PART_SCHEMAS[value.name]
    return part_class(**_get_attributes(value, table))
