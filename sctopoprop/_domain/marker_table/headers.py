"""The column names and keys of marker tables, in the form that `normalize_column_name` returns."""

import re

# In order of precedence. For example, CellMarker's cell type is in cell_name, not in cell_type.
SPECIFIC_TYPE_HEADERS = ("cellname", "celltype", "celltypes", "celltypename")
# These also name other things, such as the type of a marker.
GENERIC_TYPE_HEADERS = (
    *("type", "group", "cluster", "label", "annotation", "identity", "ident", "population", "cellgroup"),
    *("clusters", "clustername", "clusterid", "seuratclusters", "leiden", "louvain"),
)
TYPE_HEADERS = (*SPECIFIC_TYPE_HEADERS, *GENERIC_TYPE_HEADERS)
TYPE_WORD_PATTERN = re.compile(r"cell|label|cluster|annot|ident|population|subtype|lineage|leiden|louvain")
CLUSTER_WORD_PATTERN = re.compile(r"cluster|leiden|louvain")
DECOUPLER_TYPE_HEADER = "source"  # in other tables, a citation
DECOUPLER_GENE_HEADER = "target"

GENE_HEADERS = (
    *("gene", "symbol", "officialgenesymbol", "genesymbol", DECOUPLER_GENE_HEADER, "names"),
    *("genes", "marker", "markers", "genename", "markergene", "markergenes"),
    *("symbols", "genesymbols", "genenames", "geneshortname", "hgncsymbol", "mgisymbol", "genelist"),
    *("featurename", "feature", "features"),
    *("ensemblgeneid", "ensemblid", "ensembl", "geneid", "geneids", "featureid"),
)
_GENE_WORDS = r"(?:marker|gene)s?(?:genes?)?"
_POSITIVE_WORDS = r"positives?|pos|up|upregulated|expressed"
_NEGATIVE_WORDS = r"negatives?|neg|down|downregulated|notexpressed|absent|anti|excluded?|exclusion"
POSITIVE_GENES_PATTERN = re.compile(rf"(?:{_GENE_WORDS})?(?:{_POSITIVE_WORDS})(?:{_GENE_WORDS})?|genesymbolmore1")
NEGATIVE_GENES_PATTERN = re.compile(rf"(?:{_GENE_WORDS})?(?:{_NEGATIVE_WORDS})(?:{_GENE_WORDS})?|genesymbolmore2")
NUMBERED_GENES_PATTERN = re.compile(rf"{_GENE_WORDS}\d+")

WEIGHT_PATTERN = re.compile(r"(?:marker|gene)?weights?")
SIGN_PATTERN = re.compile(r"(?:marker|expression)?(?:sign|direction|polarity)|regulation")
# These have signs only if all their values are signs.
EXPRESSION_LEVEL_PATTERN = re.compile(r"expression(?:level)?|level")

ATTRIBUTE_HEADERS = {
    "parent": ("parent", "parents", "parenttype", "parentcelltype", "parentlabel", "subtypeof", "coarse", "coarsetype"),
    "term_id": (
        *("termid", "clid", "cl", "cellontology", "cellontologyid", "cellontologyterm", "cellontologytermid"),
        *("celltypeontologytermid", "celltypeontologyid", "ontology", "ontologyid", "ontologytermid"),
    ),
    "species": ("species", "speciestype", "organism"),
    "tissue": ("tissuetype", "tissue", "organ", "tissueclass"),
}
# Free text about a gene or a row, which is never the cell type.
COMMENT_PATTERN = re.compile(
    r".*(?:source|reference|citation|comment|note|remark|description|evidence|alias|synonym)(?:e?s)?"
    r"|(?:gene|protein)?functions?|refs?|pmid|doi|url|paper|publication|database|biotype|(?:gene|feature|marker)(?:bio)?type"
)

# The columns of scanpy, Seurat, presto, Cell Ranger, Loupe, scran, edgeR, DESeq2 and limma.
_P_VALUE = r"(?:p|pval|pvalue)s?"
STATISTIC_PATTERNS = {
    "log_fold_change": re.compile(r"(?:avg|average|mean|summary)?(?:log(?:2|10)?(?:fc|foldchanges?)|l2?fc)|avgdiff"),
    "fold_change": re.compile(r"(?:avg|average|mean)?foldchanges?"),
    "adjusted_p_value": re.compile(rf"{_P_VALUE}adj(?:ust|usted)?|adj(?:usted)?{_P_VALUE}|fdr|qval(?:ue)?s?"),
    "p_value": re.compile(r"(?:pval|pvalue)s?"),
    "score": re.compile(r"z?scores?|stat"),
    "auc": re.compile(r"(?:my|mean)?auc"),
    "fraction_in": re.compile(r"pct(?:1|in|nzgroup)|pts"),
    "fraction_out": re.compile(r"pct(?:2|out|nzreference)|ptsrest"),
}


def normalize_column_name(name: object) -> str:
    """Return a column name in lower case, without whitespace and punctuation."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


def normalize_header(name: object) -> str:
    """Like `normalize_column_name`, but a trailing sign, as in "markers (-)", becomes a word."""
    sign = re.search(r"([+\N{MINUS SIGN}-])\)?\s*$", str(name))
    suffix = "" if sign is None else "positive" if sign[1] == "+" else "negative"
    return normalize_column_name(name) + suffix


def get_list_sign(header: str) -> int:
    """Return 1 or -1 for the header of a list of positive or negative markers, and otherwise 0."""
    return bool(POSITIVE_GENES_PATTERN.fullmatch(header)) - bool(NEGATIVE_GENES_PATTERN.fullmatch(header))


def get_statistic_name(header: str) -> str | None:
    """Return the key of `STATISTIC_PATTERNS` that matches a header, or None."""
    return next((name for name, pattern in STATISTIC_PATTERNS.items() if pattern.fullmatch(header)), None)


def get_attribute_name(header: str) -> str | None:
    """Return the key of `ATTRIBUTE_HEADERS` that lists a header, or None."""
    return next((name for name, headers in ATTRIBUTE_HEADERS.items() if header in headers), None)


def is_gene_header(header: str) -> bool:
    return header in GENE_HEADERS or get_list_sign(header) != 0


def is_annotation_header(header: str) -> bool:
    """Return whether a header is that of an attribute or a comment."""
    return get_attribute_name(header) is not None or COMMENT_PATTERN.fullmatch(header) is not None
