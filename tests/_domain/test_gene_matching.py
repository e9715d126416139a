import numpy as np
import pandas as pd
import pytest

from sctopoprop._domain import gene_tables, genomes
from sctopoprop._domain.gene_matching import align_genes
from sctopoprop._domain.gene_tables import load_gene_table

HUMAN = ["CD3D", "TP53", "MS4A1", "HLA-DRA"]
HUMAN_IDS = ["ENSG00000167286", "ENSG00000141510", "ENSG00000156738", "ENSG00000204287"]
MOUSE = ["Cd3d", "Trp53", "Ms4a1", "H2-Ea"]
MOUSE_IDS = ["ENSMUSG00000032094", "ENSMUSG00000059552", "ENSMUSG00000024673", "ENSMUSG00000036322"]


def align(reference, query, abundances=None):
    return align_genes(pd.Index(reference), pd.Index(query), abundances)


def get_indices(reference, query, abundances=None):
    return align(reference, query, abundances).reference_indices.tolist()


def add_prefix(prefix, names):
    return [prefix + name for name in names]


def join_names(template):
    return [template.format(id=gene_id, symbol=symbol) for gene_id, symbol in zip(HUMAN_IDS, HUMAN, strict=True)]


def sample_table_rows(seed, row_count):
    table = load_gene_table("human")
    return np.random.default_rng(seed).choice(np.flatnonzero(table.symbols != ""), row_count, replace=False)


@pytest.mark.parametrize(
    ("names", "method"),
    [
        (HUMAN, "name"),
        ([f" {name}\t" for name in HUMAN], "whitespace"),
        ([name.lower() for name in HUMAN], "letter case"),
        (HUMAN_IDS, "Ensembl ID"),
        (join_names("{id}.12"), "Ensembl ID"),
        (add_prefix("GRCh38_", HUMAN_IDS), "Ensembl ID"),
        *[(join_names(template), "symbol") for template in ("{id}_{symbol}", "{symbol}_{id}.3", "{symbol} ({id})")],
        *[(add_prefix(prefix, HUMAN), "genome prefix") for prefix in ("GRCh38____", "hg19_", "GRCh38-", "human_")],
        (MOUSE, "ortholog"),
        (MOUSE_IDS, "ortholog"),
        (add_prefix("GRCm39-", MOUSE), "ortholog"),
    ],
)
def test_align_genes_renamed_genes_match_in_both_directions(names, method):
    for alignment in (align(HUMAN, names[::-1]), align(names, HUMAN[::-1])):
        assert alignment.reference_indices.tolist() == [3, 2, 1, 0]
        assert alignment.match_counts == {method: 4}


@pytest.mark.parametrize(
    ("reference", "query", "expected"),
    [
        (HUMAN_IDS, join_names("{id}.4"), [0, 1, 2, 3]),
        (HUMAN_IDS, join_names("{symbol}_{id}"), [0, 1, 2, 3]),
        (HUMAN_IDS, MOUSE_IDS, [0, 1, 2, 3]),
        (["CD3D", HUMAN_IDS[1]], ["TP53", HUMAN_IDS[0]], [1, 0]),
        (["HLA-DRA", "Y_RNA", "0610007P14Rik"], ["HLA.DRA", "Y-RNA", "X0610007P14Rik"], [0, 1, 2]),
        (HUMAN_IDS, ["HLA.DRA"], [3]),
        (["SEPTIN6", "JCHAIN", "QARS1", "EPRS1"], ["IGJ", "SEPT6", "QARS"], [1, 0, 2]),
        (["Septin6", "H2az1", "Trp53"], ["H2afz", "Sept6"], [1, 0]),
        (["Septin6", "Trp53"], ["SEPT6", "TP53"], [0, 1]),
        (["SOD2", "CD3D"], ["ENSG00000112096"], [0]),  # a retired ID
        (["CCL5", "CCL4", "TXNIP"], ["ENSG00000117289", "ENSG00000161570", "ENSG00000129277"], [2, 0, 1]),  # hg19
        (["Gzmb", "Trp53"], ["GZMB", "TP53"], [0, 1]),  # no one-to-one ortholog
        (["TMSB4Y", "TMSB4X", "TP53"], ["Tmsb4x", "Trp53"], [1, 2]),  # Ensembl alone pairs it with TMSB4Y
        (["WBGene00000001", "unc-1", "R11.2"], ["R11.2", "unc-2", "WBGene00000001"], [2, -1, 0]),
    ],
)
def test_align_genes_equivalent_names_match(reference, query, expected):
    assert get_indices(reference, query) == expected


@pytest.mark.parametrize(
    ("reference", "query", "expected"),
    [
        (["CD3D", "TP53"], ["CD3D", "cd3d", HUMAN_IDS[0]], [0, -1, -1]),
        (["SEPTIN6", "TP53"], ["SEPT6", "SEPTIN6"], [-1, 0]),
        (["ENSG00000284770"], ["SEPT6", "ENSG00000125354"], [-1, -1]),
        (["Dl", "dl"], ["DL"], [-1]),
        ([f"{HUMAN_IDS[0]}_A"], [f"{HUMAN_IDS[1]}_A"], [-1]),
        (["CD4+"], ["CD4-"], [-1]),
        (["MS4A1", "PTPRC", "CD4"], ["CD20", "CD45", "CD4"], [-1, -1, 2]),
        (["CD4", "CD14"], ["ADT_CD4", "ADT_CD14"], [-1, -1]),
        (["H2-Aa", "H2-Ab1"], ["Aa", "Ab1"], [-1, -1]),
        (["chr1_100_200", "chr1_300_400"], ["chr2_100_200", "chr2_300_400"], [-1, -1]),
        (["CD3D", "", None, " "], ["", None, " ", "CD3D"], [-1, -1, -1, 0]),
        ([], ["CD3D"], [-1]),
        (["CD3D"], [], []),
    ],
)
def test_align_genes_different_genes_stay_unmatched(reference, query, expected):
    assert get_indices(reference, query) == expected


def test_align_genes_identical_indexes_give_identity():
    names = ["A", "A", "", None]
    alignment = align(names, names, np.array([0, 1, 2, 3]))
    assert alignment.reference_indices.tolist() == [0, 1, 2, 3]
    assert alignment.match_counts == {"name": 4}


def test_align_genes_numbered_features_keep_their_prefix():
    numbers = [str(number) for number in range(1000)]
    assert align(add_prefix("gene_", numbers), add_prefix("peak_", numbers)).match_counts == {}


def test_align_genes_arbitrary_prefix_of_many_genes_is_removed():
    symbols = load_gene_table("human").symbols[sample_table_rows(0, 1000)]
    assert align(symbols, add_prefix("Custom-2020-A_", symbols)).match_counts == {"genome prefix": 1000}


@pytest.mark.parametrize(
    "barnyard", [add_prefix("GRCh38_", HUMAN[:3]) + add_prefix("mm10___", MOUSE), HUMAN_IDS[:3] + MOUSE_IDS]
)
def test_align_genes_barnyard_data_matches_only_the_same_species(barnyard):
    assert get_indices(HUMAN, barnyard) == [0, 1, 2, -1, -1, -1, -1]
    assert get_indices(MOUSE, barnyard) == [-1, -1, -1, 0, 1, 2, 3]
    assert get_indices(barnyard, MOUSE) == [3, 4, 5, 6]
    assert get_indices(barnyard, add_prefix("GRCm39_", MOUSE[:2]) + add_prefix("hg19___", HUMAN[:2])) == [3, 4, 0, 1]


def test_align_genes_other_species_prefers_ortholog_to_letter_case():
    assert get_indices(["GSTM5", "GSTM3", "TP53"], ["Gstm5", "Trp53"]) == [1, 2]
    assert get_indices(["GSTM5", "CD3D", "TP53"], ["Gstm5", "Trp53"]) == [-1, 2]


def test_align_genes_upper_case_mouse_query_matches_by_letter_case():
    assert align(MOUSE, [name.upper() for name in MOUSE]).match_counts == {"letter case": 4}


@pytest.mark.parametrize(
    ("reference", "query", "expected"),
    [
        (["B", "A"], ["A", "A", "B"], [1, 1, 0]),
        (["A", "B", "A"], ["A", "A"], [0, 2]),
        (["A", "B", "A"], ["A"], [2]),
        (["A", "B", "A"], ["A", "A", "A"], [2, 2, 2]),
        (["A", "B", "A"], ["A", "a"], [2, -1]),
        (["GNLY", "B"], ["GNLY-1", "GNLY", "GNLY.2"], [0, 0, 0]),
        (["GNLY", "B"], ["GNLY-1", "B"], [-1, 1]),
        (["GNLY", "B", "GNLY"], ["GNLY-1", "GNLY"], [2, 0]),
        (["GNLY", "B", "GNLY-1"], ["GNLY", "GNLY"], [0, 2]),
        (["GNLY", "B", "GNLY-1"], ["GNLY.1", "GNLY"], [2, 0]),
        ([HUMAN_IDS[0], HUMAN_IDS[1]], ["CD3D", "CD3D-1"], [0, 0]),
        (
            ["NKX2", "H1", "RP11-34P13"],
            ["NKX2", "NKX2-1", "H1", "H1-1", "RP11-34P13", "RP11-34P13.7"],
            [0, -1, 1, -1, 2, -1],
        ),
    ],
)
def test_align_genes_repeated_names_are_paired_or_merged(reference, query, expected):
    assert get_indices(reference, query, np.arange(len(reference))) == expected


def test_align_genes_repeated_reference_without_abundances_uses_first():
    alignment = align(["B", "A", "A"], ["A", "A", "A"])
    assert alignment.reference_indices.tolist() == [1, 1, 1]
    assert alignment.match_counts == {"name": 1}


@pytest.mark.parametrize("prefix", ["", "GRCh38_"])
def test_align_genes_nearly_complete_names_load_no_table(monkeypatch, prefix):
    symbols = list(load_gene_table("human").symbols[sample_table_rows(0, 1000)])
    for module in (gene_tables, genomes):
        monkeypatch.setattr(module, "load_gene_table", lambda species: pytest.fail(f"loaded the {species} table"))
    assert get_indices(symbols, add_prefix(prefix, [*symbols[:300], "EGFP"])) == [*range(300), -1]


@pytest.mark.parametrize("seed", range(5))
def test_align_genes_random_spellings_match_own_gene_in_any_order(seed):
    rng = np.random.default_rng(seed)
    table = load_gene_table("human")
    rows = sample_table_rows(seed, 1500)
    templates = ["{symbol}", "{lower}", "ENSG{id:011}", "ENSG{id:011}.7", "ENSG{id:011}_{symbol}"]

    def spell_genes(gene_rows):
        return [
            rng.choice(templates).format(symbol=symbol, lower=symbol.lower(), id=int(number))
            for symbol, number in zip(table.symbols[gene_rows], table.ids[gene_rows], strict=True)
        ]

    reference_rows = rows[:1000]
    query_rows = rng.permutation(rows[500:])
    reference = pd.Index(spell_genes(reference_rows))
    query = pd.Index(add_prefix("hg19_", spell_genes(query_rows)))
    alignment = align_genes(reference, query)
    np.testing.assert_array_equal(alignment.reference_indices, pd.Index(reference_rows).get_indexer(query_rows))
    assert sum(alignment.match_counts.values()) == 500

    reference_order = rng.permutation(len(reference))
    query_order = rng.permutation(len(query))
    permuted = align_genes(reference[reference_order], query[query_order])
    restored_indices = np.append(reference_order, -1)[permuted.reference_indices]
    np.testing.assert_array_equal(restored_indices, alignment.reference_indices[query_order])
    assert permuted.match_counts == alignment.match_counts


def test_load_gene_table_orthologs_are_one_to_one():
    human_keys, mouse_keys = (sorted(filter(None, load_gene_table(name).ortholog_keys)) for name in ("human", "mouse"))
    assert human_keys == mouse_keys
    assert len(set(human_keys)) == len(human_keys) > 17_000
