import pandas as pd
import pytest

from sctopoprop import DataWarning, InputError
from sctopoprop.io import read_markers, read_parents

EXPECTED_ROWS = [["T cell", "CD3D", 1], ["T cell", "CD3E", 1], ["B cell", "CD19", 1]]


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(writer, sheet_name=title, header=False, index=False)
    return path


def read_marker_rows(path, **options):
    return read_markers(path, **options).to_numpy().tolist()


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".json", '{"T cell": ["CD3D", "CD3E"], "B cell": {"CD19": 1}}'),
        (".gmt", "T cell\t\tCD3D\tCD3E\t\n\nB cell\tfrom blood\tCD19\n"),
        (".csv", "source,target,weight\nT cell,CD3D,1\nT cell,CD3E,1\nB cell,CD19,1"),
        (".csv", ",group,names\n0,T cell,CD3D\n1,T cell,CD3E\n2,B cell,CD19"),
        (".txt", '"cluster" "gene"\n"1" "T cell" "CD3D"\n"2" "T cell" "CD3E"\n"3" "B cell" "CD19"'),
        (".csv", '"";"avg_log2FC";"cluster";"gene"\n1;2,5;T cell;CD3D\n2;1e-02;T cell;CD3E\n3;1,5;B cell;CD19'),
        (".csv", "Markers\n\nCell Type;Genes\nT cell;CD3D, CD3E\nB cell;CD19"),
        (".csv", 'type,genes\nT\N{NO-BREAK SPACE}cell,"CD3D\nCD3E"\nB cell,CD19\nB cell,#N/A'),
        (".csv", "T cell,CD3D\nT cell,CD3E\nB cell,CD19"),
        (".csv", "CD3D,T cell\nCD3E,T cell\nCD19,B cell"),
        (".csv", "Zelltyp;Gen\nT cell;CD3D\nT cell;CD3E\nB cell;CD19"),
        (".csv", "cell_type,gene\nT cell,CD3D\n,CD3E\nB cell,CD19"),
        (".csv", "My markers\n\nT cell,B cell\nCD3D,CD19\nCD3E,NA"),
        (".csv", ",T cell,B cell\n0,CD3D,CD19\n1,CD3E,"),
        (".csv", "T cell,B cell,notes\nCD3D,CD19,checked\nCD3E,,checked"),
        (".csv", "NK cell,T cell,B cell\n,CD3D,CD19\n,CD3E,"),
        (".csv", "rank,T cell,B cell\n1,CD3D,CD19\n2,CD3E,"),
        (".csv", "T cell markers,B cell markers\nCD3D,CD19\nCD3E,"),
        (".txt", '"T cell" "B cell"\n"1" "CD3D" "CD19"\n"2" "CD3E" NA'),
        (".csv", "T cell,CD3D,CD3E\nB cell,CD19"),
        (".csv", "cell_type,markers\nT cell,CD3D,CD3E\nB cell,CD19"),
        (".csv", "cell_type,markers,,\nT cell,CD3D,CD3E,\nB cell,CD19,,"),
        (".csv", "cell_type,marker 1,marker 2\nT cell,CD3D,CD3E\nB cell,CD19,"),
        (".csv", '"","V1","V2"\nT cell,CD3D,CD3E\nB cell,CD19,NA'),
        (".csv", "gene,T cell,B cell,other\nCD3D,1,0,0\nCD3E,1,0,0\nCD19,0,1,0"),
        (".csv", "cell type,T cell,B cell\nCD3D,x,-\nCD3E,x,\nCD19,,x"),
        (".csv", "T cell,B cell,gene\nTRUE,FALSE,CD3D\nTRUE,FALSE,CD3E\nFALSE,TRUE,CD19"),
        (".csv", ",CD3D,CD3E,CD19\nT cell,1,1,0\nB cell,0,0,1"),
        (".txt", '"T cell" "B cell"\n"CD3D" 1 0\n"CD3E" 1 0\n"CD19" 0 1'),
        (".txt", "My markers\nT cell: CD3D, CD3E\nB cell: CD19"),
        (".txt", ">T cell\r\nexpressed: CD3D,\r\nCD3E # comment\r\n\r\n> B cell\r\nexpressed: CD19"),
        (".yaml", "version: 2\ncell_types:\n  T cell: [CD3D, CD3E]\n  B cell: CD19"),
        (".yml", "- name: T cell\n  markers: [CD3D, CD3E]\n- name: B cell\n  markers: [CD19]"),
    ],
)
def test_read_markers_common_layouts_give_same_rows(tmp_path, suffix, text):
    assert read_marker_rows(write_file(tmp_path / f"markers{suffix}", text)) == EXPECTED_ROWS


@pytest.mark.parametrize(
    "text",
    [
        "T,CD3D,+\nT,CD19,-\nB,CD19,+",
        "T,CD3D,positive\nT,CD19,negative\nB,CD19,positive",
        "T,CD3D,1\nT,CD19,-1\nB,CD19,1",
        "T,CD3D+,CD19-\nB,CD19+",
        "gene,T,B\nCD3D,+,\nCD19,-,+",
    ],
)
def test_read_markers_signs_without_sign_header_are_kept(tmp_path, text):
    expected = [["T", "CD3D", 1], ["T", "CD19", -1], ["B", "CD19", 1]]
    assert read_marker_rows(write_file(tmp_path / "markers.csv", text)) == expected


def test_read_markers_ragged_rows_are_not_split_at_spaces(tmp_path):
    path = write_file(tmp_path / "markers.csv", "T cell,CD3D,CD3E\nB cell,CD19\nNK cell,GNLY,NKG7,KLRD1")
    assert list(read_markers(path)["type"]) == ["T cell"] * 2 + ["B cell"] + ["NK cell"] * 3


@pytest.mark.parametrize(
    ("text", "options", "expected_message"),
    [
        ("glia,neuron\nrepo,elav\ngcm,", {"layout": "columns"}, "layout='columns' if they are 'glia', 'neuron'"),
        ("glia,repo,gcm\nneuron,elav,", {"layout": "rows"}, "layout='rows' if they are 'glia', 'neuron'"),
        (",glia,neuron\nrepo,1,0\ngcm,1,0\nelav,0,1", {"layout": "columns"}, "layout='columns'"),
        (",repo,gcm,elav\nglia,1,1,0\nneuron,0,0,1", {"layout": "rows"}, "layout='rows'"),
        ("glia,repo\nglia,gcm\nneuron,elav", {"layout": "long"}, "header"),
        ("repo,glia\ngcm,glia\nelav,neuron", {"type_column": "2", "gene_column": "1"}, "`type_column`"),
        ("gene,a,b\nrepo,glia,x1\ngcm,glia,x2\nelav,neuron,x1", {"type_column": "A"}, "'a', 'b'.*`type_column`"),
        ("type,a,b\nglia,repo,u\nglia,gcm,v\nneuron,elav,w", {"gene_column": "a"}, "'a', 'b'.*`gene_column`"),
        ("gene,source\nrepo,glia\ngcm,glia\nelav,neuron", {"type_column": "source"}, "'source'.*`type_column`"),
        (
            "type,gene,a,b\nglia,repo,up,down\nglia,gcm,up,up\nneuron,elav,up,down",
            {"weight_column": "a"},
            "'a', 'b'.*`weight_column`",
        ),
    ],
)
def test_read_markers_ambiguous_table_requires_option(tmp_path, text, options, expected_message):
    path = write_file(tmp_path / "markers.csv", text)
    with pytest.raises(InputError, match=expected_message):
        read_markers(path)
    assert read_marker_rows(path, **options) == [["glia", "repo", 1], ["glia", "gcm", 1], ["neuron", "elav", 1]]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"layout": "wide"}, "`layout` must be one of"),
        ({"layout": "sheets"}, "requires an xlsx workbook"),
        ({"gene_column": "symbol"}, "gene_column='symbol' must match exactly one of the columns 'type', 'gene'"),
    ],
)
def test_read_markers_invalid_option_raises(tmp_path, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_markers(write_file(tmp_path / "markers.csv", "type,gene\nT,CD3D"), **options)


def test_read_markers_garnett_has_signs_and_parents(tmp_path):
    lines = [
        ">T",
        "expressed: CD3D",
        "not expressed: CD19",
        "references: https://example.org/a,",
        "https://example.org/b",
        ">Naive T",
        "subtype of: T",
        ">CD4 T",
        "expressed between: CD4 2 10",
        "expressed below: CD8A 1, CD8B 0.5",
        "subtype of: Naive T",
        "sample: blood",
    ]
    table = read_markers(write_file(tmp_path / "markers.txt", "\n".join(lines)))
    assert table.fillna("").to_numpy().tolist() == [
        ["T", "CD3D", 1, ""],
        ["T", "CD19", -1, ""],
        ["CD4 T", "CD4", 1, "T"],
        ["CD4 T", "CD8A", -1, "T"],
        ["CD4 T", "CD8B", -1, "T"],
    ]


def test_read_markers_yaml_scalars_stay_text(tmp_path):
    path = write_file(tmp_path / "markers.yaml", "1_1: [NO, 010]\non: {y: 2}")
    assert read_marker_rows(path) == [["1_1", "NO", 1], ["1_1", "010", 1], ["on", "y", 2]]


def test_read_markers_cellmarker1_has_term_ids_and_no_brackets(tmp_path):
    lines = [
        "speciesType\ttissueType\tcellType\tcellName\tCellOntologyID\tcellMarker\tgeneSymbol\tgeneID",
        "Human\tBlood\tNormal cell\tT cell\tCL_0000084\tCD3\t[CD3D, CD3E]\t[915, 916]",
        "Human\tBlood\tNormal cell\tB cell\tNA\tCD19, B220\tCD19, NA\t930, NA",
        "Mouse\tBlood\tNormal cell\tNK cell\tCL_0000623\tNcr1\tNcr1\t17086",
    ]
    table = read_markers(write_file(tmp_path / "markers.txt", "\n".join(lines)), species="human")
    assert table[["type", "gene", "weight"]].to_numpy().tolist() == EXPECTED_ROWS
    assert list(table["term_id"].fillna("")) == ["CL:0000084", "CL:0000084", ""]


@pytest.mark.parametrize(
    ("t_cell_rows", "b_cell_rows"),
    [
        ([("CD3D",), ("CD3E",)], [("CD19",)]),
        ([("Gene",), ("CD3D",), ("CD3E",)], [("Gene",), ("CD19",)]),
        ([("Table 1",), ("Top hits",), ("CD3D",), ("CD3E",)], [("Table 2",), ("CD19",)]),
        ([("gene", "notes"), ("CD3D", "TCR"), ("CD3E", "")], [("gene", "notes"), ("CD19", "")]),
        (
            [("", "avg_log2FC", "p_val_adj"), ("CD3D", 2, 0), ("CD3E", 2, 0), ("ACTB", 0.1, 1)],
            [("", "avg_log2FC", "p_val_adj"), ("CD19", 3, 0)],
        ),
        (
            [("cluster", "gene", "logFC"), (0, "CD3D", 2), (0, "CD3E", 1)],
            [("cluster", "gene", "logFC"), (1, "CD19", 3)],
        ),
    ],
)
def test_read_markers_sheet_per_type_reads_all_sheets(tmp_path, t_cell_rows, b_cell_rows):
    notes = [("Column", "Meaning"), ("gene", "The symbol"), ("logFC", "The effect")]
    sheets = {"README": notes, "T cell": t_cell_rows, "B cell": b_cell_rows, "NK": [("gene", "ensembl_id")]}
    assert read_marker_rows(write_workbook(tmp_path / "markers.xlsx", **sheets)) == EXPECTED_ROWS


def test_read_markers_sheet_layout_keeps_unrecognized_genes(tmp_path):
    path = write_workbook(tmp_path / "markers.xlsx", glia=[("repo",), ("gcm",)], neuron=[("gene",), ("elav",)])
    expected = [["glia", "repo", 1], ["glia", "gcm", 1], ["neuron", "elav", 1]]
    assert read_marker_rows(path, layout="sheets") == expected


def test_read_markers_workbook_matrix_after_notes_is_selected(tmp_path):
    matrix = [("", "T cell", "B cell"), ("CD3D", 1, 0), ("CD3E", 1, 0), ("CD19", 0, 1)]
    path = write_workbook(tmp_path / "markers.xlsx", notes=[("Source", "An atlas")], matrix=matrix)
    assert read_marker_rows(path) == EXPECTED_ROWS


def test_read_markers_panglaodb_is_filtered_by_species_and_tissue(tmp_path):
    lines = [
        "species\tofficial gene symbol\tcell type\torgan",
        "Mm Hs\tCD3D\tT cell\tBlood",
        "Hs\tCD3E\tT cell\tBlood",
        "Mm\tLY6D\tB cell\tBlood",
        "Mm Hs\tCD19\tB cell\tBlood",
        "Hs\tALB\tHepatocyte\tLiver",
    ]
    path = write_file(tmp_path / "markers.tsv", "\n".join(lines))
    assert read_marker_rows(path, species="human", tissue="blood") == EXPECTED_ROWS


def test_read_markers_cellmarker_uses_cell_name_and_symbol(tmp_path):
    rows = [("Human", cell_type, gene) for cell_type, gene, _ in EXPECTED_ROWS * 2]
    rows += [("Mouse", "NK", "Ncr1"), ("Human", "NK", None)]
    table = pd.DataFrame(rows, columns=["species", "cell_name", "Symbol"])
    table = table.assign(cell_type="Normal cell", tissue_type="Blood", marker="x")
    path = tmp_path / "markers.xlsx"
    table.to_excel(path, index=False)
    assert read_marker_rows(path, species="Hs", tissue="Blood") == EXPECTED_ROWS


def test_read_markers_sctype_has_negative_markers(tmp_path):
    rows = [
        ("tissueType", "cellName", "geneSymbolmore1", "geneSymbolmore2"),
        ("Blood", "T cell", "CD3D,CD3E", None),
        ("Blood", "B cell", "CD19", "CD3D"),
        ("Liver", "Hepatocyte", "ALB", None),
    ]
    path = write_workbook(tmp_path / "markers.xlsx", markers=rows)
    assert read_marker_rows(path, tissue="Blood") == [*EXPECTED_ROWS, ["B cell", "CD3D", -1]]


def test_read_markers_second_marker_sheet_is_named_in_warning(tmp_path):
    path = write_workbook(
        tmp_path / "markers.xlsx",
        notes=[("Source", "PanglaoDB")],
        blood=[("type", "gene"), ("T cell", "CD3D")],
        liver=[("type", "gene"), ("Hepatocyte", "ALB")],
    )
    with pytest.warns(DataWarning, match=r"ignoring the sheets 'liver'\. Select one with `sheet`"):
        assert read_marker_rows(path) == [["T cell", "CD3D", 1]]
    assert read_marker_rows(path, sheet="liver") == [["Hepatocyte", "ALB", 1]]


def test_read_markers_date_as_gene_warns(tmp_path):
    path = write_file(tmp_path / "markers.csv", "type,gene\nT,nan\nT,2-Sep\nT,NA")
    with pytest.warns(DataWarning, match="2-Sep"):
        assert list(read_markers(path)["gene"]) == ["nan", "2-Sep"]


def test_read_markers_gmt_set_without_genes_warns(tmp_path):
    path = write_file(tmp_path / "markers.gmt", "T cell\tblood\tCD3D\nB cell\tCD19")
    with pytest.warns(DataWarning, match="without genes.*'B cell'"):
        assert read_marker_rows(path) == [["T cell", "CD3D", 1]]


@pytest.mark.parametrize(
    ("suffix", "text", "expected_message"),
    [
        (".csv", "gene\nCD3D\nCD19", "requires a cell type column"),
        (".csv", "cluster,gene,logFC\nT,CD3D,2\nT,CD19,(3)", "'logFC' must be numeric"),
        (".csv", "", "no data rows"),
        (".txt", ">T\nCD3E\nexpressed: CD3D", "Line 2 requires a Garnett descriptor"),
        (".yaml", "T: [CD3D", "Not valid YAML"),
        (".yaml", "T: [CD3D]\nT: [CD2]", "'T' are repeated"),
        (".yaml", "a: &a {b: *a}", "exceeds the limit"),
        (".yaml", "", "no genes"),
        (".json", '{"T": ["CD3D"], "T": ["CD2"]}', "'T' are repeated"),
        (".csv", "type,gene\nT, naive,CD3D\nB,CD19", "row 2.*quotation marks"),
        (".gmt", "T x CD3D", "tabs"),
        (".json", "{", "JSON"),
        (".json", '{"T": [["CD3D"]]}', "list of genes"),
    ],
)
def test_read_markers_invalid_file_raises(tmp_path, suffix, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_markers(write_file(tmp_path / f"markers{suffix}", text))


@pytest.mark.parametrize(
    "text",
    [
        "CD4 T,T\nB,L",
        "Hierarchy\nfine;coarse\nCD4 T;T\nB;L\nL;",
        "parent,child\nT,CD4 T\nL,B",
        '"","fine","coarse"\n"1","CD4 T","T"\n"2","B","L"\n"3","L",NA',
        "fine,coarse,notes\nCD4\N{NO-BREAK SPACE}T,T,checked\nB,L,\nL,#N/A,",
    ],
)
def test_read_parents_common_layouts_give_same_mapping(tmp_path, text):
    assert read_parents(write_file(tmp_path / "parents.csv", text)) == {"CD4 T": "T", "B": "L"}


def test_read_parents_workbook_selects_sheet_by_header(tmp_path):
    path = write_workbook(tmp_path / "parents.xlsx", first=[("NKT", "T")], second=[("fine", "coarse"), ("CD4 T", "T")])
    assert read_parents(path) == {"CD4 T": "T"}
    assert read_parents(path, sheet="first") == {"NKT": "T"}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("NKT,T\nNKT,NK", "more than one parent for 'NKT'"),
        ("CD4 T,T,lymphocyte", "requires two columns.*got 3"),
        ("fine,coarse\nCD4 T,", "no row with both"),
    ],
)
def test_read_parents_invalid_file_raises(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_parents(write_file(tmp_path / "parents.csv", text))
