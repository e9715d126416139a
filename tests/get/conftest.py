import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from sctopoprop._anndata.format_v1 import _encode_annotation
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_writer import stage_propagation
from sctopoprop._anndata.transaction import WriteTransaction
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.result import Annotation, AnnotationResult, LabelAudit, Propagation


@pytest.fixture
def make_annotated_adata():
    """Provide a function that stores given probabilities as an annotation, with sets of the types above 0.2."""

    def store_annotation(probabilities, cell_types, given=None, unknown=(), parents=None, **obs):
        probabilities = np.array(probabilities, np.float32)
        cell_types = pd.Index(cell_types)
        n_cells = len(probabilities)
        adata = AnnData(obs=pd.DataFrame(obs, index=[f"c{index}" for index in range(n_cells)]))
        is_unknown = np.isin(np.arange(n_cells), unknown)
        result = AnnotationResult(
            probabilities=probabilities,
            prediction_sets=probabilities > 0.2,
            has_data=np.ones(n_cells, bool),
            has_scores=np.ones(n_cells, bool),
            error_probabilities=1 - probabilities.max(axis=1),
            novelty_scores=np.zeros(n_cells),
            population_ids=is_unknown - 1,
            is_low_quality=np.zeros(n_cells, bool),
            is_doublet=np.zeros(n_cells, bool),
            is_unassigned=is_unknown,
        )
        given_labels = pd.Categorical([(given or {}).get(cell) for cell in range(n_cells)], cell_types)
        annotation = Annotation(result, cell_types, given_labels, TypeHierarchy.from_parents(parents))
        transaction = WriteTransaction(adata, "stp")
        no_labels = pd.Categorical([None] * n_cells, cell_types)
        propagation = Propagation(
            annotation=annotation,
            error_control=ErrorControl(result.error_probabilities, 0.5, is_pooled=False),
            training_labels=given_labels,
            dropped_label_indices=np.arange(0),
            audit=LabelAudit(np.full(n_cells, np.nan), no_labels),
            pseudotime=None,
            stability=None,
            classifier_digests=[],
            details=None,
            unknown_populations=None,
            mixed_clusters=[],
        )
        stage_propagation(transaction.results, ResultKeys(), propagation, prob_columns=False)
        transaction.commit({"tool": "predict", "params": {}, **_encode_annotation(annotation, None)})
        return adata

    return store_annotation
