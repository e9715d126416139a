"""Descriptions of the parameters that several public functions share."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from textwrap import fill

SHARED_PARAMETERS = {
    "adata": "The annotated data matrix. It can be in memory, backed or lazy.",
    "labels": "The name of an obs column that is missing for unlabelled cells, or a mapping or Series from cell name "
    "to cell type. With `groupby`, the keys are cluster names.",
    "method": '`"auto"`, or one of the published methods `"pagerank"` and `"stdd"`.',
    "time_key": "The obs column of time or pseudotime: numbers, dates or an ordered categorical. Edges of a cell with "
    "a non-finite time are undirected.",
    "root": "A cell (name or row index) or a labelled cell type from which diffusion pseudotime is computed. "
    "An alternative to `time_key`.",
    "transitions_key": "The obsp key of a precomputed transition matrix, such as one from RNA velocity. "
    "An alternative to `time_key`.",
    "coverage": "The target fraction of cells whose prediction set contains their true cell type.",
    "max_error": "The estimated fraction of the `confident` cells that may be wrong.",
    "calibrate": "Apply temperature scaling, fitted by cross-validation on the labels. If `False`, the published "
    "methods return their published probabilities.",
    "find_unknown": "Leave cells unassigned if they match no labelled cell type (open-set detection).",
    "ensemble": "The number of refits on subsampled labels and a bootstrapped graph from which "
    '`obs["stp_stability"]` is computed.',
    "seeds_key": 'An obs column of weak labels, such as `"stp_seeds"`, that fills in cells which `labels` omits.',
    "unlabelled": "The label values that mean unlabelled, in any letter case. Missing and blank values always do.",
    "batch_key": "The obs column of samples or batches, or a list of such columns. Batch correction is applied to "
    "`X_pca` or to the computed embedding, never to an integrated one.",
    "groupby": "The obs column of clusters. `labels` then maps clusters to cell types, which are used as weak labels.",
    "parents": "A mapping from fine to coarse cell type. A cell with a coarse label is assigned one of its subtypes. "
    '`"ontology"` relates the types by the Cell Ontology instead, and changes no label.',
    "tissue": "The tissue of the sample, as a name or an Uberon ID, or a list of them. It resolves the cell type names "
    'that depend on it, such as "beta".',
    "term_ids": "Cell Ontology IDs by cell type, which override all others: a mapping, a Series or the table of "
    '`ontology.resolve_terms`. `"unknown"` gives a type no term. It requires the `ontology` extra.',
    "within": "The obs column of a coarser annotation. Each of its types that contains finer labels is processed "
    "separately, on its own embedding if the data have genes. The uncertainty of a stored result carries over.",
    "mask_obs": "The cells to use: a boolean array, or the name of a boolean obs column.",
    "mask_var": "The genes to use: a boolean array, or the name of a boolean var column.",
    "use_rep": 'The obsm key of the embedding, or `"X"` to compute one by PCA. By default, the representation of the '
    "neighbour graph in `uns`, then `X_pca`, then a computed one.",
    "n_pcs": "The number of leading columns of the embedding to use, or of principal components to compute (50).",
    "layer": 'The expression matrix: a layer name, `"X"` or `"raw"`. By default `X`, or the counts if `X` is scaled.',
    "assay": 'What the matrix measures, which selects its preprocessing: `"rna"`, `"panel"` (imaging counts), `"atac"` '
    'or `"intensity"` (cytometry, antibodies). By default it is detected, and logged.',
    "protein_key": "The obsm key of antibody counts, which are used together with the RNA. Features of the type "
    "`Antibody Capture` need no key.",
    "gene_symbols": "The var column of gene names to use instead of `var_names`.",
    "gene_panel": "Genes of your choice, as a list or as a mapping from cell type to list. Each adds a column "
    "`panel_GENE` with the fraction of positive cells.",
    "show_ribo_mito": "Include ribosomal and mitochondrial genes in the ranked gene lists.",
    "split_types": "The types of `within` to select from. By default those that contain a finer label, or else those "
    "that have a subtype in `parents`, or else all.",
    "neighbors_key": 'A precomputed neighbour graph: a key of `uns` (`"neighbors"` for scanpy\'s) or of `obsp`.',
    "n_neighbors": 'The number of nearest neighbours, excluding the cell itself: 15 by default, or 20 for `"stdd"`.',
    "metric": "The distance metric of the neighbour search. By default cosine for a centred embedding of at least ten "
    "dimensions, and Euclidean otherwise. Any metric of pynndescent is accepted.",
    "alpha": 'The diffusion weight of the published methods: 0.85 for `"pagerank"` and 0.9 for `"stdd"`.',
    "beta": 'The strength of the bias of transitions towards later cells; negative for earlier cells. `"stdd"` uses 1, '
    'and `"auto"` selects it by leave-one-out cross-validation.',
    "tau": "The time difference, as a fraction of the time range, at which the bias saturates (0.2).",
    "eps": 'The weight of the transition matrix against the identity in the transport operator of `"stdd"` (0.6).',
    "n_modes": 'The number of eigenvectors of the normalised adjacency matrix that `"stdd"` keeps (80).',
    "sample_key": "The obs column of samples, which are the biological replicates.",
    "condition_key": "The obs column of conditions. Cells without one are excluded.",
    "baseline": "The condition that the others are compared with. By default the first category.",
    "pair_key": "The obs column of donors that were sampled in several conditions, for a paired test. It can be "
    "`sample_key`.",
    "prob_columns": "Write one obs column of probabilities per cell type. By default, only for up to 50 types.",
    "key_added": "The prefix of the keys under which results are stored.",
    "key": "The `key_added` of the stored results.",
    "rng": "A seed or a `numpy.random.Generator`. `None` draws a new seed.",
    "n_jobs": "The number of threads. By default, all cores. The result does not depend on it.",
    "device": 'A PyTorch device, such as `"cuda"` or `"mps"`. It requires the `gpu` extra.',
    "basis": "The obsm key of the 2-D coordinates, with or without `X_`. By default a stored UMAP or other "
    "2-D embedding. Without one, a UMAP is computed and not stored.",
    "ax": "One matplotlib Axes per panel. If fewer are given, only the first panels are drawn.",
    "show": "Show the figure. By default it is shown unless `ax` is given.",
}
SECTION_START = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)
PARAMETER_ENTRY = re.compile(r"^(\w+)\n((?: {4}.*\n?)+)", re.MULTILINE)
PARAMETERS_HEADER = "Parameters\n----------\n"


def document_parameters[Documented: Callable[..., object]](function: Documented) -> Documented:
    """Complete the numpydoc Parameters section of a function or class from `SHARED_PARAMETERS`, in signature order.

    An entry in the docstring takes precedence. A parameter that is described in neither raises `KeyError`.
    """
    if function.__doc__ is None:  # python -OO
        return function
    summary, *sections = SECTION_START.split(inspect.cleandoc(function.__doc__))
    parameter_section = sections.pop(0) if sections and sections[0].startswith(PARAMETERS_HEADER) else ""
    descriptions = dict(PARAMETER_ENTRY.findall(parameter_section))
    entries = []
    for name in inspect.signature(function).parameters:
        if name != "self":
            text = descriptions.get(name) or _format_shared_parameter(name)
            entries.append(f"{name}\n{text.rstrip()}")
    parts = [summary, PARAMETERS_HEADER + "\n".join(entries), *sections]
    function.__doc__ = "\n\n".join(part.rstrip() for part in parts)
    return function


@cache
def _format_shared_parameter(name: str) -> str:
    return fill(SHARED_PARAMETERS[name], 116, initial_indent="    ", subsequent_indent="    ")
