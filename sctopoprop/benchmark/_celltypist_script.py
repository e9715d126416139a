"""Train CellTypist and annotate a query, with the files of the working directory.

This script runs in CellTypist's own environment, so it must not import sctopoprop.
"""

import json
import sys
from importlib import metadata
from pathlib import Path

REFERENCE_FILE = "reference.npz"
QUERY_FILE = "query.npz"
LABELS_FILE = "labels.json"
RESULT_FILE = "result.json"
RECORDED_PACKAGES = ("celltypist", "scikit-learn", "scanpy")


def read_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in RECORDED_PACKAGES}


def annotate_query() -> dict[str, list[str]]:
    import celltypist
    from anndata import AnnData
    from scipy import sparse

    # CellTypist takes no sparse arrays, only sparse matrices.
    reference = AnnData(sparse.csr_matrix(sparse.load_npz(REFERENCE_FILE)))
    query = AnnData(sparse.csr_matrix(sparse.load_npz(QUERY_FILE)))
    # The check rejects a reference whose first cell has no counts in the shared genes.
    model = celltypist.train(reference, json.loads(Path(LABELS_FILE).read_bytes()), check_expression=False)
    labels = celltypist.annotate(query, model, majority_voting=True).predicted_labels
    return {
        "labels": labels["predicted_labels"].tolist(),
        "voted_labels": labels.get("majority_voting", labels["predicted_labels"]).tolist(),  # small queries get no vote
    }


if __name__ == "__main__":
    command = {"versions": read_versions, "annotate": annotate_query}[sys.argv[1]]
    Path(RESULT_FILE).write_text(json.dumps(command()), encoding="utf-8")
