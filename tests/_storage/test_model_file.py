import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sctopoprop._storage.model_file import HEADER_NAME, load_model, save_model

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
MODEL_NAMES = sorted(path.name for path in (DATA_DIRECTORY / "format1").glob("*.stp"))


def read_flat_content(path):
    """Return each stored value by its path of part and field names, without the package's reader."""
    with np.load(path) as arrays:

        def flatten(node, prefix):
            if "part" in node:
                for name, child in node["fields"].items():
                    yield from flatten(child, f"{prefix}/{node['part']}.{name}")
            elif "array" in node:
                array = arrays[node["array"]]
                yield prefix, (array.dtype, array.shape, array.tobytes())
            else:
                yield prefix, node["value"]

        header = json.loads(arrays[HEADER_NAME].item())
        return header["format"], dict(flatten(header["model"], ""))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_save_model_file_of_current_format_is_reproduced(name, tmp_path):
    path = DATA_DIRECTORY / "format2" / name
    save_model(load_model(path), tmp_path / name)
    assert read_flat_content(tmp_path / name) == read_flat_content(path)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_save_model_format_1_keeps_every_value_and_adds_defaults(name, tmp_path):
    path = DATA_DIRECTORY / "format1" / name
    save_model(load_model(path), tmp_path / name)
    _, expected = read_flat_content(path)
    has_genes = expected["/Model.genes"] is not None
    expected |= {"/Model.metacells": None, "/Model.antibodies": None, "/Model.assay": "rna" if has_genes else None}
    if has_genes:
        expected["/Model.projection/Projection.transform/LogNormalization.target_sum"] = 10_000
    expected["/Model.predictor/Predictor.calibration/Calibration.class_miss_factor"] = None
    expected |= {f"/Model.terms/Terms.{field}": {} for field in ("term_ids", "labels", "ancestors")}
    expected["/Model.terms/Terms.ontology_version"] = None
    expected["/Model.umap"] = None
    extension = "/Model.predictor/Predictor.extension/Extension."
    expected |= {f"{extension}self_weight": None, f"{extension}neighbor_weight": None}
    if name not in ("pagerank.stp", "stdd.stp"):
        head = f"{extension}head/"
        logistic_weight = expected.pop(f"{head}Head.trust")
        expected = {
            key.replace("Head.discriminant", "CellModel.discriminant/Discriminant.lda").replace(
                "Head.", "CellModel."
            ): value
            for key, value in expected.items()
        }
        expected |= {
            f"{extension}self_weight": 0.25,
            f"{extension}neighbor_weight": (1 - logistic_weight) / 2,
            f"{head}CellModel.discriminant/Discriminant.sibling_lda": None,
            f"{head}CellModel.discriminant/Discriminant.sibling_codes": None,
            f"{head}CellModel.discriminant_weight": 1 - logistic_weight,
            f"{head}CellModel.logistic_weight": logistic_weight,
            f"{head}CellModel.regression": None,
        }
    assert read_flat_content(tmp_path / name) == (2, expected)


def test_load_model_stored_self_weight_is_used(tmp_path):
    model = load_model(DATA_DIRECTORY / "format2" / "auto.stp")
    save_model(replace(model, scorer=replace(model.scorer, self_weight=0.5)), tmp_path / "model.stp")
    assert load_model(tmp_path / "model.stp").scorer.self_weight == 0.5
