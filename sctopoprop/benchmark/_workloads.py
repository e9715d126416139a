"""Synthetic inputs of any size for the speed benchmark.

Each has the true cell types in `obs["truth"]`, and `LABELS_PER_TYPE` of them per type in `obs["labels"]`.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sctopoprop import datasets, io
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.model_selection import sample_labels
from sctopoprop._domain.config import create_config
from sctopoprop._pipeline.embedding import fit_embedding
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.arrays import compute_group_means, make_slices, split_by_group
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray
from sctopoprop.benchmark._dataset_experiments import BenchmarkDataset

MAX_TEMPLATE_CELLS = 20_000
N_REFERENCE_CELLS = 3000
LABELS_PER_TYPE = 5
COUNTS_CHUNK_SIZE = 10_000  # cells
RELATIVE_NOISE_STD = 0.5  # as a fraction of the standard deviation within cell types

N_FAMILIES = 20
TYPES_PER_FAMILY = 10
N_DIMENSIONS = 50
FAMILY_CENTER_STD = 2
TYPE_CENTER_STD = 0.6


@dataclass(frozen=True, eq=False)
class TemplateCells:
    """Real cells from which synthetic cells are interpolated."""

    name: str
    expression_rates: CSRMatrix
    embedding: FloatMatrix
    type_codes: IndexArray

    @classmethod
    def from_file(cls, path: Path | None, truth_key: str) -> Self:
        """Read counts or log-normalised expression. If `path` is None, use `datasets.pbmc68k`."""
        if path is None:
            adata = datasets.pbmc68k()
            dataset = BenchmarkDataset("pbmc68k_reduced", adata, adata.obs["bulk_labels"].array, seed=0)
        else:
            dataset = BenchmarkDataset.from_file(Path(path), truth_key, MAX_TEMPLATE_CELLS, seed=0)
        config = create_config()
        expression = BoundPipeline(dataset.adata, config).dataset.get_expression()
        if not expression.normalization.is_non_negative:
            raise InputError(
                f"`data` must contain counts or log-normalised expression, "
                f"got {expression.normalization} in {dataset.name}."
            )
        cell_mask = np.ones(dataset.adata.n_obs, bool)
        context = ComputeContext()
        embedding = fit_embedding(expression, cell_mask, config, context).cells.select_cells(cell_mask)
        rates = CSRMatrix(expression.matrix.load_rows(embedding.subset.indices, context), dtype=np.float32)
        if expression.normalization.is_logarithmic:
            rates = (rates * np.float32(np.log(expression.normalization.log_base or np.e))).expm1()
        return cls(dataset.name, rates, embedding.coordinates, dataset.true_types.codes[embedding.subset.indices])

    @property
    def n_types(self) -> int:
        return int(self.type_codes.max()) + 1

    def draw_pairs(self, n_pairs: int, rng: np.random.Generator) -> tuple[IndexArray, IndexArray]:
        """Return the indices of the first and of the second cells of random pairs. Each pair has one cell type."""
        first_indices = rng.integers(len(self.type_codes), size=n_pairs)
        second_indices = first_indices.copy()
        for code, cell_indices in enumerate(split_by_group(self.type_codes, self.n_types)):
            pair_mask = self.type_codes[first_indices] == code
            second_indices[pair_mask] = rng.choice(cell_indices, pair_mask.sum())
        return first_indices, second_indices


def simulate_tiled(templates: TemplateCells, n_cells: int, rng: np.random.Generator) -> AnnData:
    """Interpolate an embedding between pairs of template cells, and add Gaussian noise."""
    first_indices, second_indices = templates.draw_pairs(n_cells, rng)
    type_means = compute_group_means(templates.embedding, templates.type_codes, templates.n_types)
    within_type_std = (templates.embedding - type_means[templates.type_codes]).std(axis=0)
    weights = rng.random((n_cells, 1), dtype=np.float32)
    embedding = weights * templates.embedding[first_indices] + (1 - weights) * templates.embedding[second_indices]
    embedding += RELATIVE_NOISE_STD * within_type_std * rng.standard_normal(embedding.shape, dtype=np.float32)
    adata = AnnData(obsm={"X_pca": embedding}, shape=(n_cells, 0))
    return _add_labels(adata, templates.type_codes[first_indices])


def simulate_counts(templates: TemplateCells, n_cells: int, rng: np.random.Generator) -> AnnData:
    """Draw Poisson counts around the means of pairs of template cells."""
    first_indices, second_indices = templates.draw_pairs(n_cells, rng)
    chunks = []
    for rows in make_slices(n_cells, COUNTS_CHUNK_SIZE):
        chunk = templates.expression_rates[first_indices[rows]] + templates.expression_rates[second_indices[rows]]
        chunk.data = rng.poisson(chunk.data / 2).astype(np.float32)
        chunk.eliminate_zeros()
        chunks.append(chunk)
    adata = AnnData(sparse.vstack(chunks, format="csr"))
    return _add_labels(adata, templates.type_codes[first_indices])


def simulate_continuum(_templates: TemplateCells, n_cells: int, rng: np.random.Generator) -> AnnData:
    """Simulate the branching lineage."""
    adata = datasets.lineage(n_cells, rng=rng)
    return _add_labels(adata, adata.obs["cell_type"].cat.codes.to_numpy())


def simulate_many_types(_templates: TemplateCells, n_cells: int, rng: np.random.Generator) -> AnnData:
    """Draw from a Gaussian mixture whose components form families of similar cell types."""
    family_centers = FAMILY_CENTER_STD * rng.standard_normal((N_FAMILIES, N_DIMENSIONS))
    type_centers = family_centers.repeat(TYPES_PER_FAMILY, axis=0)
    type_centers += TYPE_CENTER_STD * rng.standard_normal(type_centers.shape)
    type_codes = rng.integers(len(type_centers), size=n_cells)
    embedding = type_centers.astype(np.float32)[type_codes]
    embedding += rng.standard_normal(embedding.shape, dtype=np.float32)
    return _add_labels(AnnData(obsm={"X_pca": embedding}, shape=(n_cells, 0)), type_codes)


SIMULATORS = {
    "tiled": simulate_tiled,
    "counts": simulate_counts,
    "continuum": simulate_continuum,
    "200 types": simulate_many_types,
}


def _add_labels(adata: AnnData, type_codes: IndexArray) -> AnnData:
    type_names = [f"type {code}" for code in range(type_codes.max() + 1)]
    label_codes = sample_labels(type_codes.astype(int), LABELS_PER_TYPE, 0)
    adata.obs["truth"] = pd.Categorical.from_codes(type_codes, type_names)
    adata.obs["labels"] = pd.Categorical.from_codes(label_codes, type_names)
    return adata


@dataclass
class Workload:
    """An input file, with its reference cells and its label file in the same directory."""

    path: Path

    @classmethod
    def get_or_create(cls, templates: TemplateCells, input_kind: str, n_cells: int, seed: int, directory: Path) -> Self:
        """Return the workload with these parameters. Its files are written unless `directory` has them."""
        workload = cls(directory / f"{input_kind}-{n_cells}-{seed}.h5ad")
        if not workload.path.exists():
            adata = SIMULATORS[input_kind](templates, n_cells, np.random.default_rng(seed))
            io.write_data(adata, workload.path)
            io.write_data(adata[:N_REFERENCE_CELLS].copy(), workload.get_sibling_path("reference.h5ad"))
            labels = adata.obs["labels"].dropna()
            labels.to_csv(workload.get_sibling_path("labels.csv"), index_label="cell", header=["label"])
        return workload

    @cached_property
    def adata(self) -> AnnData:
        return anndata.read_h5ad(self.path)

    def read_reference(self) -> AnnData:
        """Read the first `N_REFERENCE_CELLS` cells, on which models are fitted."""
        return anndata.read_h5ad(self.get_sibling_path("reference.h5ad"))

    def get_sibling_path(self, name: str) -> Path:
        """Return the path of another file of this workload."""
        return self.path.with_name(f"{self.path.stem}-{name}")
