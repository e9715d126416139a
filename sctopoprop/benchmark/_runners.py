"""Evaluation runners on an AnnData."""

import pandas as pd
from anndata import AnnData

from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.config import create_config
from sctopoprop._evaluation.runner import EvaluationRunner
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.typing import BoolMask


def create_runner(
    adata: AnnData, cell_types: pd.Index, train_mask: BoolMask, seed: int, time_key: str | None = None
) -> EvaluationRunner:
    """Return a runner on one thread, because the benchmark runs one process per core."""
    pipeline = BoundPipeline(adata, create_config(time_key=time_key, rng=seed), inductive=True)
    return EvaluationRunner(pipeline.dataset, pipeline.config, ComputeContext(), cell_types, train_mask)
