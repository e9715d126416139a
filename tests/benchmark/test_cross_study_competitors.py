import numpy as np
import pandas as pd
from scipy import sparse

from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop.benchmark._cross_study_competitors import CompetitorInput
from sctopoprop.benchmark._cross_study_tasks import CrossStudyTask, Study


def test_from_task_shared_genes_are_aligned_summed_and_normalized():
    cell_types = np.array(["a"])
    reference = Study(sparse.csr_matrix([[1.0, 50, 3]]), pd.Index(["g1", "g2", "g3"]), cell_types)
    query = Study(
        sparse.csr_matrix(np.log1p([[1.0, 6, 70, 3]])),
        pd.Index(["g3", "g1", "g4", "g3"]),
        cell_types,
        NormalizationState("counts", np.e),
    )
    actual = CompetitorInput.from_task(CrossStudyTask("task", reference, query))
    np.testing.assert_allclose(actual.reference.toarray(), np.log1p([[2500, 7500]]), rtol=1e-5)
    np.testing.assert_allclose(actual.query.toarray(), np.log1p([[6000, 4000]]), rtol=1e-5)
