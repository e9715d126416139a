"""The other methods of the cross-study benchmark, and the input that they share."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from anndata import AnnData
from scipy import sparse

from sctopoprop._core.preprocessing.normalization import NormalizationState, log_normalize
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import CSRMatrix
from sctopoprop.benchmark import _celltypist_script as celltypist_script
from sctopoprop.benchmark._competitors import MAX_SCALED_VALUE, MAX_VARIABLE_GENES, N_COMPONENTS
from sctopoprop.benchmark._cross_study_tasks import CrossStudyTask
from sctopoprop.benchmark._measurements import Record

LOGISTIC_ALPHA = 0.1  # the L2 penalty, 1 / C
LOGISTIC_MAX_ITERATIONS = 1000


@dataclass(frozen=True, eq=False)
class CompetitorInput:
    """Log-normalized values of the shared genes, with the same columns on both sides."""

    reference: CSRMatrix
    query: CSRMatrix
    reference_types: np.ndarray

    @classmethod
    def from_task(cls, task: CrossStudyTask) -> Self:
        """Select and normalize the shared genes. Query genes that match one reference gene are summed."""
        matches = task.match_genes()
        query_indices = np.flatnonzero(matches >= 0)
        shared_indices, columns = np.unique(matches[query_indices], return_inverse=True)
        aggregation = CSRMatrix(
            (np.ones(len(columns), np.float32), (query_indices, columns)), shape=(len(matches), len(shared_indices))
        )
        reference_counts = task.reference.normalization.undo_log(task.reference.expression)[:, shared_indices]
        query_counts = task.query.normalization.undo_log(task.query.expression) @ aggregation
        return cls(_normalize_counts(reference_counts), _normalize_counts(query_counts), task.reference.cell_types)


def _normalize_counts(counts: CSRMatrix) -> CSRMatrix:
    values, _ = log_normalize(counts, NormalizationState("counts"), np.ones(counts.shape[1], np.float32))
    return values


def predict_logistic(data: CompetitorInput, seed: int) -> np.ndarray:
    """Return the query's labels. Every step is fitted on the reference alone."""
    import scanpy as sc
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

    gene_indices = np.arange(data.reference.shape[1])
    if len(gene_indices) > MAX_VARIABLE_GENES:
        adata = AnnData(data.reference.copy())
        sc.pp.highly_variable_genes(adata, n_top_genes=MAX_VARIABLE_GENES, flavor="seurat")
        gene_indices = np.flatnonzero(adata.var["highly_variable"])
    reference = data.reference[:, gene_indices].toarray()
    classifier = make_pipeline(
        StandardScaler(),
        FunctionTransformer(lambda values: values.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE)),
        PCA(min(N_COMPONENTS, *reference.shape), random_state=seed),
        Normalizer(),
        LogisticRegression(alpha=LOGISTIC_ALPHA, max_iter=LOGISTIC_MAX_ITERATIONS),
    )
    return classifier.fit(reference, data.reference_types).predict(data.query[:, gene_indices].toarray())


def read_celltypist_versions(interpreter: Path) -> Record:
    with TemporaryDirectory() as directory_name:
        return _run_celltypist_script(interpreter, "versions", Path(directory_name))


def predict_celltypist(data: CompetitorInput, interpreter: Path) -> Record:
    """Return the query's `labels` and `voted_labels`."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        sparse.save_npz(directory / celltypist_script.REFERENCE_FILE, data.reference, compressed=False)
        sparse.save_npz(directory / celltypist_script.QUERY_FILE, data.query, compressed=False)
        (directory / celltypist_script.LABELS_FILE).write_text(json.dumps(data.reference_types.tolist()))
        return _run_celltypist_script(interpreter, "annotate", directory)


def _run_celltypist_script(interpreter: Path, command: str, directory: Path) -> Record:
    """Run the script in `interpreter`. CellTypist's default solver needs an older scikit-learn than sctopoprop."""
    try:
        subprocess.run(
            # Resolving the symbolic link would bypass the virtual environment.
            [interpreter.absolute(), "-I", celltypist_script.__file__, command],
            cwd=directory,
            env=os.environ | {"CELLTYPIST_FOLDER": str(directory)},  # its import writes there
            capture_output=True,
            check=True,
        )
    except OSError as error:
        raise InputError(f"Cannot run `celltypist_python` {interpreter}: {error.strerror}.") from error
    except subprocess.CalledProcessError as error:
        last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[-1]
        raise InputError(f"CellTypist exited with status {error.returncode} in {interpreter}: {last_line}") from error
    return json.loads((directory / celltypist_script.RESULT_FILE).read_bytes())
