"""The one pass over a query that every prediction needs: its coordinates, and the tests of each cell."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.cell_tests import CellTester, CellTestResults
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._domain.dataset import COMPUTED_PCA_KEY, CellDataset, CellSubset, Embedding
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.shared_genes import SharedGenes, find_shared_genes
from sctopoprop._pipeline.antibodies import append_query_antibodies
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray, Matrix


@dataclass(frozen=True, eq=False)
class GeneInputs:
    """The inputs of the comparison with metacells. `tests` has one row per cell of the embedding."""

    matrix: ChunkedMatrix
    profiles: ReferenceProfiles  # over the shared genes
    loading_fraction: float
    tests: CellTestResults

    def get_projection_weight(self, full_loading_fraction: float) -> float:
        """Return the weight of the stored classifier, against one that is refitted to the query's genes."""
        return min(1.0, (self.loading_fraction / full_loading_fraction) ** 0.5)


@dataclass(frozen=True, eq=False)
class Query:
    embedding: Embedding  # in the reference's space
    genes: SharedGenes | None = None
    gene_inputs: GeneInputs | None = None
    is_antibody_missing: BoolMask | None = None  # for a model with antibodies, whose coordinates come last

    @property
    def is_low_quality(self) -> BoolMask:
        return (
            np.zeros(len(self.embedding.subset), bool)
            if self.gene_inputs is None
            else self.gene_inputs.tests.is_low_quality
        )

    @property
    def is_doublet(self) -> BoolMask:
        return (
            np.zeros(len(self.embedding.subset), bool)
            if self.gene_inputs is None
            else self.gene_inputs.tests.is_doublet
        )

    @property
    def has_distinct_cells(self) -> bool:
        arrays = [
            self.embedding.coordinates,
            *([] if self.gene_inputs is None else [self.gene_inputs.tests.probabilities]),
        ]
        return any((rows != rows[:1]).any() for rows in arrays)

    def select_cells(self, positions: IndexArray) -> Query:
        subset = self.embedding.subset
        if len(positions) == len(subset):
            return self
        embedding = Embedding(
            self.embedding.key,
            CellSubset(subset.indices[positions], subset.n_obs),
            self.embedding.coordinates[positions],
        )
        gene_inputs = self.gene_inputs
        if gene_inputs is not None:
            gene_inputs = replace(
                gene_inputs, tests=_merge_tests([gene_inputs.tests], lambda values: values[positions])
            )
        return replace(self, embedding=embedding, gene_inputs=gene_inputs)


def read_query(dataset: CellDataset, model: ReferenceModel, context: ComputeContext) -> Query:
    query = _read_features(dataset, model, context)
    if model.antibodies is None:
        return query
    embedding, is_missing = append_query_antibodies(model.antibodies, dataset, query.embedding, context)
    return replace(query, embedding=embedding, is_antibody_missing=is_missing)


def _read_features(dataset: CellDataset, model: ReferenceModel, context: ComputeContext) -> Query:
    if model.projection is None:
        return Query(_select_embedding(dataset, model))
    expression = dataset.get_expression()
    genes = find_shared_genes(model, expression)
    metacells = model.metacells
    profiles = None if metacells is None else metacells.get_profiles(genes.reference_indices, len(model.classes))
    job = (genes, None if profiles is None else CellTester.from_profiles(profiles, dataset.n_obs), dataset.n_obs)
    coordinates, has_data, tests = zip(
        *expression.matrix.map_chunks(_read_chunk, job, context, "Projecting cells"), strict=True
    )
    subset = CellSubset.from_mask(dataset.cell_mask & np.concatenate(has_data))
    embedding = Embedding(COMPUTED_PCA_KEY, subset, subset.select_rows(np.concatenate(coordinates))).sort_cells()
    if profiles is None:
        return Query(embedding, genes)
    merged_tests = _merge_tests(list(tests), embedding.subset.select_rows)
    return Query(embedding, genes, GeneInputs(expression.matrix, profiles, genes.loading_fraction, merged_tests))


def _select_embedding(dataset: CellDataset, model: ReferenceModel) -> Embedding:
    assert dataset.embedding is not None
    embedding = dataset.embedding.select_cells(dataset.cell_mask)
    n_dimensions = model.n_input_dimensions
    if embedding.coordinates.shape[1] < n_dimensions:
        raise InputError(
            f"The model requires {n_dimensions} dimensions, "
            f"but obsm[{embedding.key!r}] has {embedding.coordinates.shape[1]}."
        )
    return embedding.sort_cells()


def _read_chunk(
    job: tuple[SharedGenes, CellTester | None, int], chunk: Matrix, _: slice
) -> tuple[FloatMatrix, BoolMask, CellTestResults | None]:
    genes, tester, n_total_rows = job
    values = genes.read(chunk)
    coordinates, has_data = genes.projection.transform_chunk(values, n_total_rows)
    return coordinates, has_data, None if tester is None else tester.test_cells(values)


def _merge_tests(parts: list[CellTestResults], select_rows: Callable[[FloatMatrix], FloatMatrix]) -> CellTestResults:
    columns = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(CellTestResults))
    return CellTestResults(*map(select_rows, columns))
