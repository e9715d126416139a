"""Converts the parts of a model file from each earlier format to the next."""

from sctopoprop._storage.model_schema import Part

FORMAT_1_SELF_WEIGHT = 0.25
FORMAT_1_TARGET_SUM = 10_000


def migrate_parts(root: Part, format_version: int) -> Part:
    for migrate in (_migrate_format_1,)[format_version - 1 :]:
        root = migrate(root)
    return root


def _migrate_format_1(root: Part) -> Part:
    """Add the metacells, assay, antibodies, terms, UMAP and scorer parts of format 2. Format 1 has only RNA."""
    predictor = root.fields["predictor"]
    extension = _migrate_extension(predictor.fields["extension"])
    calibration = predictor.fields["calibration"]
    calibration = Part(calibration.name, {**calibration.fields, "class_miss_factor": None})
    predictor = Part(predictor.name, {**predictor.fields, "extension": extension, "calibration": calibration})
    additions: dict[str, object] = {
        "predictor": predictor,
        **dict.fromkeys(("metacells", "assay", "antibodies", "umap")),
    }
    additions["terms"] = Part("Terms", {"term_ids": {}, "ontology_version": None, "labels": {}, "ancestors": {}})
    if (projection := root.fields["projection"]) is not None:
        transform = Part("LogNormalization", {"target_sum": FORMAT_1_TARGET_SUM})
        additions |= {
            "assay": "rna",
            "projection": Part(projection.name, {**projection.fields, "transform": transform}),
        }
    return Part(root.name, root.fields | additions)


def _migrate_extension(extension: Part) -> Part:
    """Convert the scorer. In format 1, the default method has fixed weights, and no hierarchy or kernel regression."""
    if (head := extension.fields["head"]) is None:
        return extension
    logistic_weight = head.fields["trust"]
    discriminant = {"lda": head.fields["discriminant"], "sibling_lda": None, "sibling_codes": None}
    cell_model = {
        "discriminant": Part("Discriminant", discriminant),
        "discriminant_weight": 1 - logistic_weight,
        "logistic": head.fields["logistic"],
        "logistic_weight": logistic_weight,
        "regression": None,
    }
    additions = {
        "head": Part("CellModel", cell_model),
        "neighbor_weight": (1 - logistic_weight) / 2,
        "self_weight": FORMAT_1_SELF_WEIGHT,
    }
    return Part(extension.name, extension.fields | additions)
