import h5py
import numpy as np
import pytest
from scipy import sparse

from sctopoprop import DataWarning
from sctopoprop.io import read_data

COUNTS = np.array([[1, 0], [0, 3], [4, 5]], dtype="int32")


def write_matrix_group(path, name, text_datasets):
    matrix = sparse.csr_matrix(COUNTS)
    with h5py.File(path, "a") as file:
        group = file.create_group(name)
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, shape=COUNTS.T.shape)
        group.update({key: np.array(list(values), dtype="S") for key, values in text_datasets.items()})


def write_genome(path, genome, barcodes):
    genes = [f"{genome}_A", f"{genome}_B"]
    write_matrix_group(path, genome, {"barcodes": barcodes, "genes": genes, "gene_names": genes})


def test_read_data_cell_ranger_3_keeps_every_feature_type(tmp_path):
    feature_types = ["Gene Expression", "Antibody Capture"]
    datasets = {"barcodes": "abc", "features/id": "xy", "features/name": "AB", "features/feature_type": feature_types}
    write_matrix_group(tmp_path / "cells.h5", "matrix", datasets)
    adata = read_data(tmp_path / "cells.h5")
    assert list(adata.var["feature_types"]) == feature_types
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS)


@pytest.mark.parametrize("genomes", [["hg19"], ["hg19", "mm10"]])
def test_read_data_cell_ranger_2_gives_genes_of_all_genomes(tmp_path, genomes):
    for genome in genomes:
        write_genome(tmp_path / "cells.h5", genome, "cab")
    adata = read_data(tmp_path / "cells.h5")
    assert list(adata.obs_names) == list("cab")
    assert list(adata.var["gene_ids"]) == [f"{genome}_{gene}" for genome in genomes for gene in "AB"]
    np.testing.assert_array_equal(adata.X.toarray(), np.tile(COUNTS, len(genomes)))


def test_read_data_genomes_with_different_barcodes_warns_and_joins_by_name(tmp_path):
    write_genome(tmp_path / "cells.h5", "hg19", "abc")
    write_genome(tmp_path / "cells.h5", "mm10", "dce")
    with pytest.warns(DataWarning, match="'hg19', 'mm10'"):
        adata = read_data(tmp_path / "cells.h5")
    assert list(adata.var["genome"]) == ["hg19", "hg19", "mm10", "mm10"]
    np.testing.assert_array_equal(adata[["a", "c", "e"]].X.toarray(), [[1, 0, 0, 0], [4, 5, 0, 3], [0, 0, 4, 5]])
