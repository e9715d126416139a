import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

from sctopoprop._domain.marker_table import TableOptions, parse_marker_table
from sctopoprop._domain.marker_table.differential_expression import TopGeneParams

PARAMS = TopGeneParams()
TYPES = ["CD4 T", "B", "CD14- Mono"]
N_GENES_PER_TYPE = 30
# The first gene of each type is as upregulated as the others, and is not a marker.
RIBO_MITO_GENES = ["RPL13", "MT-CO1", "ENSG00000142541"]
GENE_NAMES = [*RIBO_MITO_GENES, *(f"Gene{index}" for index in range(len(TYPES), 300))]
MARKERS = {name: set(GENE_NAMES[index : 3 * N_GENES_PER_TYPE : 3][1:]) for index, name in enumerate(TYPES)}


@pytest.fixture(scope="module")
def adata():
    codes = np.arange(300) % len(TYPES)
    means = np.full((len(TYPES), len(GENE_NAMES)), 0.3)
    for index in range(len(TYPES)):
        means[index, index : 3 * N_GENES_PER_TYPE : 3] = 4
    adata = ad.AnnData(np.log1p(np.random.default_rng(0).poisson(means[codes]), dtype="float32"))
    adata.var_names = GENE_NAMES
    adata.obs["type"] = pd.Categorical.from_codes(codes, TYPES)
    sc.tl.rank_genes_groups(adata, "type", method="t-test", pts=True)
    return adata


def rename_columns(table, **new_names):
    return table[list(new_names)].rename(columns=new_names)


def build_wide_table(table, header_format):
    columns = {}
    for cell_type, rows in table.groupby("group"):
        for key in ("names", "logfoldchanges", "pvals_adj"):
            columns[header_format.format(type=cell_type, key=key)] = rows[key].to_numpy()
    return pd.DataFrame(columns)


def build_cell_ranger_table(table):
    fields = {"pct_nz_group": "Mean Counts", "logfoldchanges": "Log2 fold change", "pvals_adj": "Adjusted p value"}
    wide = table.pivot(index="names", columns="group", values=list(fields))
    wide.columns = [f"{cell_type} {fields[key]}" for key, cell_type in wide.columns]
    return wide.rename_axis("Feature Name").reset_index().assign(**{"Feature ID": "ID"})


CONVERTERS = {
    "scanpy": lambda table: table,
    "scanpy_without_pts": lambda table: table.drop(columns=["pct_nz_group", "pct_nz_reference"]),
    "scanpy_logreg": lambda table: table[["group", "names", "scores"]],
    "scanpy_wide": lambda table: build_wide_table(table, "{type}_{key}"),
    "scanpy_wide_key_first": lambda table: build_wide_table(table, "{key}_{type}"),
    "scanpy_wide_abbreviated": lambda table: build_wide_table(table, "{type}_{key[0]}"),
    "seurat": lambda table: rename_columns(
        table.sample(frac=1, random_state=0),
        logfoldchanges="avg_log2FC",
        pct_nz_group="pct.1",
        pct_nz_reference="pct.2",
        pvals_adj="p_val_adj",
        group="cluster",
        names="gene",
    ),
    "presto": lambda table: rename_columns(table, names="feature", group="group", logfoldchanges="logFC", pvals="padj"),
    "edger": lambda table: rename_columns(
        table, names="symbol", group="contrast", logfoldchanges="logFC", pvals="PValue", pvals_adj="FDR"
    ),
    "deseq2": lambda table: rename_columns(
        table.set_axis(table["names"].to_numpy()), group="cell_type", logfoldchanges="log2FoldChange", pvals_adj="padj"
    ),
    "cell_ranger": build_cell_ranger_table,
    "table_per_type": lambda table: {name: rows.drop(columns="group") for name, rows in table.groupby("group")},
}


def check_top_markers(markers):
    assert set(markers["type"]) == set(TYPES)
    for cell_type, rows in markers.groupby("type"):
        positive_genes = set(rows.loc[rows["weight"] == 1, "gene"])
        negative_genes = set(rows.loc[rows["weight"] == -1, "gene"])
        assert len(positive_genes) == PARAMS.max_positive_genes
        assert positive_genes <= MARKERS[cell_type]
        assert len(negative_genes) == PARAMS.max_negative_genes
        assert negative_genes <= set().union(*MARKERS.values()) - MARKERS[cell_type]


@pytest.mark.parametrize("source", CONVERTERS)
def test_select_top_genes_complete_table_gives_top_markers(adata, source):
    check_top_markers(parse_marker_table(CONVERTERS[source](sc.get.rank_genes_groups_df(adata, None))))


def test_select_top_genes_scanpy_uns_gives_top_markers(adata):
    check_top_markers(parse_marker_table(adata.uns["rank_genes_groups"]))
    check_top_markers(parse_marker_table(pd.DataFrame(adata.uns["rank_genes_groups"]["names"])))


def test_select_top_genes_table_without_direction_keeps_order(adata):
    markers = parse_marker_table(sc.get.rank_genes_groups_df(adata, None)[["group", "names", "pvals_adj"]])
    assert len(markers) == len(TYPES) * PARAMS.max_positive_genes
    assert all(gene in MARKERS[cell_type] for cell_type, gene in zip(markers["type"], markers["gene"], strict=True))


def test_select_top_genes_gene_stronger_in_other_type_is_dropped():
    own_rows = [("A", f"Gene{index}", 2.0) for index in range(PARAMS.max_positive_genes)]
    table = pd.DataFrame([("A", "CD74", 2.5), *own_rows, ("B", "CD74", 6)], columns=["cluster", "gene", "logFC"])
    markers = parse_marker_table(table)
    assert list(markers.loc[markers["gene"] == "CD74", "type"]) == ["B"]


def test_select_top_genes_weight_column_gives_weights_of_significant_genes():
    table = pd.DataFrame({"cluster": "T", "gene": ["a", "b", "c"], "effect": [2.5, -3, 9], "FDR": ["<0.001", 0, "NA"]})
    markers = parse_marker_table(table, options=TableOptions(weight_column="effect"))
    assert dict(zip(markers["gene"], markers["weight"], strict=True)) == {"a": 2.5, "b": -3}


def test_select_top_genes_weight_header_keeps_all_rows(adata):
    table = sc.get.rank_genes_groups_df(adata, None).assign(weight=1)
    assert len(parse_marker_table(table)) == len(table)
