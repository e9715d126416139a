"""The fitted model that labels query cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.mapping.metacells import Metacells
from sctopoprop._core.methods.registry import get_method
from sctopoprop._core.preprocessing.pca import PCAProjection
from sctopoprop._core.uncertainty.prediction_sets import Calibration
from sctopoprop._domain.antibody_model import AntibodyModel
from sctopoprop._domain.modality import Assay
from sctopoprop._domain.result import CalibrationKind
from sctopoprop._domain.type_terms import TypeTerms
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class NoveltyModel:
    """The arrays have one row per reference cell of the scorer."""

    log_neighbor_distances: FloatVector
    scores: FloatVector
    threshold: float
    reference_classes: IndexArray  # -1 for an unassigned cell


@dataclass(frozen=True, eq=False)
class ReferenceModel:
    method: str
    classes: list[Any]
    parents: Mapping[str, str]
    terms: TypeTerms
    colors: list[str] | None
    selected_params: Mapping[str, Any]

    # The input: either features with their projection and assay, or an obsm key. Antibodies can be added to both.
    genes: NDArray[np.str_] | None
    projection: PCAProjection | None
    assay: Assay | None
    use_rep: str | None
    antibodies: AntibodyModel | None
    metacells: Metacells | None  # None for an embedding, for values that are not transcript counts, and for format 1

    scorer: NystromScorer
    umap: FloatMatrix | None  # one row per reference cell of the scorer; NaN for a cell that is not on the map
    novelty: NoveltyModel
    calibration: Calibration
    calibration_kind: str
    coverage: float

    # A query cell is a reference cell if both of these match.
    reference_name_hashes: NDArray[np.uint64]
    reference_first_coordinates: FloatVector

    @property
    def digest(self) -> str:
        """The digest that results of format 1 store. Saving and conformal calibration don't change it."""
        return compute_digest(
            self.reference_first_coordinates, self.scorer.reference_scores, self.calibration.temperature
        )

    @property
    def n_input_dimensions(self) -> int:
        """The number of coordinates without those of the antibodies."""
        if self.antibodies is not None:
            return self.antibodies.projection.n_rna_dimensions
        return self.scorer.reference_embedding.shape[1]

    @property
    def adapts_by_default(self) -> bool:
        """The default of `adapt`. It is False after conformal calibration, which holds for independent scores only."""
        return get_method(self.method).adapts_to_query and self.calibration_kind == CalibrationKind.ESTIMATE
