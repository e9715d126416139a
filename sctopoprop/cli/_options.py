"""The options, each declared once with its commands. An omitted option keeps the default of the Python function."""

import re
from argparse import ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from sctopoprop._anndata.keys import DEFAULT_KEY

TRAINING_COMMANDS = ("annotate", "fit")
METHOD_COMMANDS = (*TRAINING_COMMANDS, "label")
LABEL_COMMANDS = (*METHOD_COMMANDS, "suggest")
ANNOTATING_COMMANDS = ("annotate", "predict")
RESULT_COMMANDS = (*ANNOTATING_COMMANDS, "conformal")
DATA_COMMANDS = (*LABEL_COMMANDS, "predict")
LABEL_FILE_COMMANDS = (*LABEL_COMMANDS, "conformal")
WRITING_COMMANDS = (*ANNOTATING_COMMANDS, "label")
ALL_COMMANDS = (*DATA_COMMANDS, "conformal", "demo", "benchmark")

# Literal copies, because importing their definitions would slow down `--help`.
METHOD_CHOICES = ("auto", "pagerank", "stdd")
ASSAY_CHOICES = ("rna", "panel", "atac", "intensity")
SAMPLER_CHOICES = ("auto", "stdd")
FORMAT_CHOICES = ("table", "loupe", "cellxgene")
MARKER_LAYOUT_CHOICES = ("long", "columns", "rows", "sheets")
FIGURE_FORMAT_CHOICES = ("png", "pdf", "svg")
MATCH_CHOICES = ("good", "partial")  # from the best

MARKER_SET_NAMES_PATTERN = re.compile(r"[\w-]+(, *[\w-]+)*")


def parse_path(text: str) -> Path:
    try:
        return Path(text).expanduser()
    except RuntimeError:  # "~name" with no such user
        raise ArgumentTypeError(f"cannot determine the home directory of {text!r}") from None


def parse_parents(text: str) -> Path | str:
    return text if text == "ontology" else parse_path(text)


def parse_markers(text: str) -> Path | list[str]:
    """Return the names of built-in sets, unless `text` has a suffix or a directory, or a file has that name."""
    path = parse_path(text)
    if path.is_file() or not MARKER_SET_NAMES_PATTERN.fullmatch(text):
        return path
    return text.casefold().replace(",", " ").split()


def parse_term_assignment(text: str) -> tuple[str, str]:
    cell_type, _, term_id = text.rpartition("=")
    if not cell_type or not term_id:
        raise ArgumentTypeError(f"expected TYPE=ID, such as NK=CL:0000623, got {text!r}")
    return cell_type, term_id


class OptionSpec:
    """A flag, the commands that accept it, and its keyword arguments for `add_argument`."""

    def __init__(self, flag: str, commands: tuple[str, ...], metavar: str | None, help: str, **settings: Any) -> None:
        self.flag = flag
        self.commands = commands
        self.parameter: str = settings.pop("dest", flag.removeprefix("--").replace("-", "_"))
        self.settings = {"dest": self.parameter, "help": help, "default": None, **settings}
        if metavar is not None:
            self.settings["metavar"] = metavar
        if "nargs" in settings:
            self.settings["action"] = "extend"


# fmt: off
OPTION_GROUPS = {
    "labels": [
        OptionSpec("--labels", LABEL_COMMANDS, "FILE|COLUMN", "label file, filled suggestion sheet, or obs column"),
        OptionSpec("--label-column", LABEL_FILE_COMMANDS, "NAME", "column of labels in the label file",
                   dest="column"),
        OptionSpec("--label-sheet", LABEL_FILE_COMMANDS, "NAME", "worksheet of an xlsx label file"),
        OptionSpec("--cell-column", LABEL_FILE_COMMANDS, "NAME", "column of cell or cluster names in the file"),
        OptionSpec("--unlabelled", LABEL_FILE_COMMANDS, "TEXT",
                   "values that mean unlabelled (default: 'unknown', 'unassigned', -1 and similar)", nargs="*"),
        OptionSpec("--groupby", LABEL_COMMANDS, "COLUMN",
                   "obs column of clusters; labels and suggestions then refer to clusters"),
        OptionSpec("--parents", LABEL_COMMANDS, "FILE|ontology",
                   "table of cell types and their parent types, or the Cell Ontology", type=parse_parents),
        OptionSpec("--term-id", METHOD_COMMANDS, "TYPE=ID", "Cell Ontology ID of a cell type; repeat it for several",
                   dest="term_ids", type=parse_term_assignment, action="append"),
        OptionSpec("--parent-sheet", LABEL_COMMANDS, "NAME", "worksheet of an xlsx parent file"),
        OptionSpec("--within", (*TRAINING_COMMANDS, "suggest"), "COLUMN",
                   "obs column of a coarser annotation to subdivide"),
        OptionSpec("--split-types", ("suggest",), "NAME",
                   "types of --within to select from (default: those with finer labels)", nargs="+"),
        OptionSpec("--markers", LABEL_COMMANDS, "FILE|SET[,SET]|auto",
                   "marker file, built-in sets such as human_immune, or auto for the sets that fit",
                   type=parse_markers),
        OptionSpec("--marker-sheet", LABEL_COMMANDS, "NAME", "worksheet of an xlsx marker file"),
        OptionSpec("--marker-layout", LABEL_COMMANDS, None, "where the marker table has its types (default: detected)",
                   dest="layout", choices=MARKER_LAYOUT_CHOICES),
        OptionSpec("--marker-type-column", LABEL_COMMANDS, "NAME", "column of cell types in the marker table",
                   dest="type_column"),
        OptionSpec("--marker-gene-column", LABEL_COMMANDS, "NAME", "column of genes in the marker table",
                   dest="gene_column"),
        OptionSpec("--marker-weight-column", LABEL_COMMANDS, "NAME", "column of weights or signs in the marker table",
                   dest="weight_column"),
        OptionSpec("--species", LABEL_COMMANDS, "NAME", "use only the markers of this species"),
        OptionSpec("--tissue", LABEL_COMMANDS, "NAME",
                   "tissues whose markers to use, and in which --parents ontology resolves names", nargs="+"),
    ],
    "cells and genes": [
        OptionSpec("--use-rep", DATA_COMMANDS, "KEY", "obsm key of the embedding, or X to compute a PCA"),
        OptionSpec("--layer", DATA_COMMANDS, "KEY", "expression matrix: a layer, X or raw"),
        OptionSpec("--gene-symbols", DATA_COMMANDS, "COLUMN", "var column of gene symbols"),
        OptionSpec("--assay", LABEL_COMMANDS, None, "what the matrix measures (default: detected)",
                   choices=ASSAY_CHOICES),
        OptionSpec("--protein-key", DATA_COMMANDS, "KEY", "obsm key of antibody counts"),
        OptionSpec("--batch-key", DATA_COMMANDS, "COLUMN",
                   "obs column of samples or batches, for batch correction; repeat it for several", action="append"),
        OptionSpec("--mask-obs", DATA_COMMANDS, "COLUMN", "boolean obs column that selects cells"),
        OptionSpec("--mask-var", LABEL_COMMANDS, "COLUMN", "boolean var column that selects genes"),
        OptionSpec("--n-pcs", LABEL_COMMANDS, "N", "number of principal components", type=int),
        OptionSpec("--neighbors-key", LABEL_COMMANDS, "KEY", "uns key of a neighbour graph; scanpy's is 'neighbors'"),
        OptionSpec("--n-neighbors", LABEL_COMMANDS, "N", "number of nearest neighbours", type=int),
        OptionSpec("--metric", LABEL_COMMANDS, "NAME", "distance metric, such as cosine or euclidean"),
    ],
    "method": [
        OptionSpec("--method", METHOD_COMMANDS, None, "classifier (default: auto)", choices=METHOD_CHOICES),
        OptionSpec("--adapt", ("predict",), None,
                   "adapt the model to the query, or label each cell independently (default: the model's; 'auto' "
                   "models adapt)", action=BooleanOptionalAction),
        OptionSpec("--cell-types", ("predict",), "NAME", "limit the model to these of its cell types", nargs="+"),
        OptionSpec("--sampler", ("suggest",), None, "active learning strategy (default: auto)",
                   choices=SAMPLER_CHOICES),
        OptionSpec("--time-key", METHOD_COMMANDS, "COLUMN", "obs column of time or pseudotime"),
        OptionSpec("--root", METHOD_COMMANDS, "NAME", "root cell or cell type of a trajectory; replaces --time-key"),
        OptionSpec("--transitions-key", METHOD_COMMANDS, "KEY",
                   "obsp key of a transition matrix; replaces --time-key"),
        OptionSpec("--coverage", (*METHOD_COMMANDS, "predict", "conformal"), "FRACTION",
                   "target coverage of the prediction sets, such as 0.9", type=float),
        OptionSpec("--per-class", ("conformal",), None, "guarantee the coverage for each cell type",
                   action="store_true"),
        OptionSpec("--max-error", WRITING_COMMANDS, "FRACTION",
                   "estimated fraction of the confident cells that may be wrong (default: 0.05)", type=float),
        OptionSpec("--no-calibrate", METHOD_COMMANDS, None, "do not calibrate the probabilities",
                   dest="calibrate", action="store_false"),
        OptionSpec("--no-unknown", WRITING_COMMANDS, None, "do not detect unknown populations",
                   dest="find_unknown", action="store_false"),
        OptionSpec("--ensemble", ("annotate",), "N", "estimate label stability from N runs", type=int),
        OptionSpec("--alpha", METHOD_COMMANDS, "X", "pagerank and stdd: propagation strength", type=float),
        OptionSpec("--beta", METHOD_COMMANDS, "X", "weight of the time bias", type=float),
        OptionSpec("--tau", METHOD_COMMANDS, "X", "time difference at which the time bias saturates", type=float),
        OptionSpec("--eps", METHOD_COMMANDS, "X", "stdd: weight of one transport step", type=float),
        OptionSpec("--n-modes", METHOD_COMMANDS, "N", "stdd: number of eigenvectors", type=int),
    ],
    "results": [
        OptionSpec("--format", RESULT_COMMANDS, None, "layout of the .csv and .tsv outputs (default: table)",
                   choices=FORMAT_CHOICES),
        OptionSpec("--key-added", (*WRITING_COMMANDS, "conformal"), "KEY", "key of the results (default: %(default)s)",
                   default=DEFAULT_KEY),
        OptionSpec("--prob-columns", WRITING_COMMANDS, None,
                   "write an obs column of probabilities per cell type, even for more than 50 types",
                   action="store_true"),
        OptionSpec("--no-umap", ("annotate",), None, "do not store a UMAP for data that have no 2-D embedding",
                   dest="umap", action="store_false"),
        OptionSpec("--fates", ("annotate",), None, "also compute fate probabilities; requires a direction",
                   action="store_true"),
        OptionSpec("--terminal-states", ("annotate",), "TYPE", "cell types for --fates (default: found from the data)",
                   nargs="+"),
        OptionSpec("--gene-panel", ("suggest",), "GENE", "add the fraction of positive cells for each of these genes",
                   nargs="+"),
        OptionSpec("--show-ribo-mito", ("suggest",), None, "also list ribosomal and mitochondrial genes",
                   action="store_true"),
        OptionSpec("--require-match", ANNOTATING_COMMANDS, None,
                   "after writing the outputs, exit with status 3 if the model or the markers match worse than this",
                   choices=MATCH_CHOICES),
    ],
    "summaries": [
        OptionSpec("--report", RESULT_COMMANDS, "FILE.html", "write an HTML report",
                   dest="reports", type=parse_path, action="append"),
        OptionSpec("--summary", RESULT_COMMANDS, "FILE.json", "write the verdict, the counts and the checks as JSON",
                   type=parse_path),
        OptionSpec("--figures", RESULT_COMMANDS, "DIR", "write each figure of the report as a file", type=parse_path),
        OptionSpec("--figure-format", RESULT_COMMANDS, None, "format of --figures (default: png)",
                   choices=FIGURE_FORMAT_CHOICES),
        OptionSpec("--composition", RESULT_COMMANDS, "FILE.csv", "write each sample's fraction of each cell type",
                   type=parse_path),
        OptionSpec("--comparison", RESULT_COMMANDS, "FILE.csv", "write the test of each cell type between conditions",
                   type=parse_path),
        OptionSpec("--sample-key", RESULT_COMMANDS, "COLUMN", "obs column of samples (default: detected)"),
        OptionSpec("--condition-key", RESULT_COMMANDS, "COLUMN", "obs column of conditions (default: detected)"),
        OptionSpec("--baseline", RESULT_COMMANDS, "NAME", "condition to compare with (default: the first)"),
        OptionSpec("--pair-key", RESULT_COMMANDS, "COLUMN", "obs column of donors, for a paired test"),
        OptionSpec("--name", RESULT_COMMANDS, "TEXT", "name of the data set (default: its title or file name)"),
    ],
    "app": [
        OptionSpec("--model", ("label",), "MODEL", "start from the prediction of this model", type=parse_path),
        OptionSpec("--port", ("label",), "N", "port of the server (default: a free one)", type=int),
        OptionSpec("--host", ("label",), "ADDRESS", "address to listen on, unencrypted (default: 127.0.0.1)"),
        OptionSpec("--no-browser", ("label",), None, "only print the URL", dest="open_browser", action="store_false"),
    ],
    "benchmark": [
        OptionSpec("--size", ("benchmark",), None, "preset for the numbers of seeds and cells (default: quick)",
                   choices=("quick", "full")),
        OptionSpec("--data", ("benchmark",), "FILE", "additional labelled data sets", nargs="+", type=parse_path),
        OptionSpec("--truth", ("benchmark",), "COLUMN", "obs column of true cell types in --data (default: cell_type)"),
        OptionSpec("--speed", ("benchmark",), None, "measure time and memory instead of accuracy", action="store_true"),
        OptionSpec("--cells", ("benchmark",), "N", "numbers of cells for --speed", dest="sizes", nargs="+", type=int),
        OptionSpec("--cases", ("benchmark",), "NAME", "cases to run for --speed (default: all)", nargs="+"),
        OptionSpec("--uncapped", ("benchmark",), None, "with --speed, run other tools and slow cases at every size",
                   dest="capped", action="store_false"),
        OptionSpec("--cross-study", ("benchmark",), "FILE", "run only the reference mapping tasks of this JSON file",
                   type=parse_path),
        OptionSpec("--celltypist-python", ("benchmark",), "FILE",
                   "with --cross-study, the interpreter of an environment that has CellTypist", type=parse_path),
    ],
    "execution": [
        OptionSpec("--seed", (*DATA_COMMANDS, "benchmark"), "N", "random seed (default: 0)", dest="rng", type=int),
        OptionSpec("--n-jobs", DATA_COMMANDS, "N", "maximum number of threads (default: all cores)", type=int),
        OptionSpec("--device", DATA_COMMANDS, "NAME", "PyTorch device, such as cuda"),
        OptionSpec("--scheduler", DATA_COMMANDS, "ADDRESS", "address of a Dask scheduler"),
        OptionSpec("--quiet", ALL_COMMANDS, None, "log only warnings and errors", action="store_true"),
    ],
}
# fmt: on

OPTIONS = [option for options in OPTION_GROUPS.values() for option in options]
FLAG_BY_PARAMETER = {"n": "-n", "seed": "--seed", "calibration": "--calibration", "model_output": "--model-output"}
FLAG_BY_PARAMETER |= {option.parameter: option.flag for option in OPTIONS}
NEGATIVE_FLAG_BY_PARAMETER = {
    option.parameter: option.flag.replace("--", "--no-")
    for option in OPTIONS
    if option.settings.get("action") is BooleanOptionalAction
}
MARKER_FILE_PARAMETERS = ("species", "marker_sheet", "layout", "type_column", "gene_column", "weight_column")
# Each key requires the option that is its value.
OPTION_DEPENDENCIES = {
    **dict.fromkeys(MARKER_FILE_PARAMETERS, "markers"),
    "require_match": "markers",
    "terminal_states": "fates",
    "model_output": "model",
    "split_types": "within",
    "column": "labels",
    "cell_column": "labels",
    "label_sheet": "labels",
    "parent_sheet": "parents",
    "truth": "data",
    "celltypist_python": "cross_study",
    "sizes": "speed",
    "cases": "speed",
    "capped": "speed",
}
