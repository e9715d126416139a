"""Writes the outputs of the commands that produce an annotation."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from anndata import AnnData

from sctopoprop import io
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.match_summary import get_reference_match
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._session.assessment import Assessment
from sctopoprop._session.composition import DEFAULT_COVERAGE, count_samples, tabulate_fractions
from sctopoprop._session.registry import clear_memos
from sctopoprop._session.study_design import StudyDesign, get_dataset_name, resolve_study_design
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop._utils.logging import logger
from sctopoprop.cli._console import escape_control_characters, print_output
from sctopoprop.cli._exit_status import ReferenceMismatchError
from sctopoprop.cli._inputs import call_with_options
from sctopoprop.cli._json_summary import format_json_summary
from sctopoprop.cli._options import MATCH_CHOICES
from sctopoprop.cli._summary import print_summary
from sctopoprop.cli._validation import Output, list_summary_outputs
from sctopoprop.io._write_table import write_table


def read_study_design(adata: AnnData, args: Namespace) -> StudyDesign:
    """Check the columns that the outputs need, so that a wrong name fails before the annotation."""
    design = call_with_options(resolve_study_design, args, adata)
    if design.sample_key is None and (args.composition or args.comparison):
        raise InputError("No obs column of samples was found. Name it with `sample_key`.")
    if design.condition_key is None and args.comparison:
        raise InputError("No obs column of conditions was found. Name it with `condition_key`.")
    return design


def write_results(adata: AnnData, outputs: list[Output], design: StudyDesign, args: Namespace) -> None:
    """Write the data first, so that the annotation is kept if a summary of it fails."""
    key = args.key_added
    summary_paths = [path for path, _ in list_summary_outputs(args)]
    if not summary_paths:
        clear_memos(adata)  # writing needs memory too
    for path, kind in outputs:
        logger.info("Writing %s.", path)
        if kind == "text":
            call_with_options(io.write_labels, args, adata, path, key=key)
        else:
            io.write_data(adata, path, source=args.data, key=key)
    if summary_paths:
        logger.info("Writing %s.", format_paths(summary_paths))
        _write_summaries(Assessment(StoredAnnotation(adata, key), design), args)
    print_summary(adata, key)
    print_output(f"\nWrote {format_paths([*(path for path, _ in outputs), *summary_paths])}.")
    if getattr(args, "require_match", None) is not None:
        _check_reference_match(adata, key, args.require_match)


def format_paths(paths: Iterable[Path]) -> str:
    return ", ".join(map(escape_control_characters, paths))


def _write_summaries(assessment: Assessment, args: Namespace) -> None:
    adata = assessment.stored.adata
    name = args.name or get_dataset_name(adata, args.data)
    if args.summary:
        with write_atomically(args.summary) as temporary_path:
            temporary_path.write_text(format_json_summary(assessment, name), encoding="utf-8")
    if args.composition:
        write_table(_tabulate_composition(assessment), args.composition)
    if args.reports or args.figures:
        from sctopoprop.pl._report import write_report  # imports matplotlib
        from sctopoprop.pl._report_figures import write_figures

        for path in args.reports or []:
            write_report(assessment, path, name)
        if args.figures:
            write_figures(assessment, args.figures, args.figure_format or "png")
    if args.comparison:
        if isinstance(assessment.comparison, str):
            raise InputError(assessment.comparison)
        write_table(assessment.comparison.table, args.comparison)


def _tabulate_composition(assessment: Assessment) -> pd.DataFrame:
    """Return the table of `get.composition`. A donor with several conditions has the rows of one sample for each."""
    stored = assessment.stored
    design = assessment.design
    sample_counts = count_samples(stored.adata, stored.keys.label, str(design.sample_key), design.condition_key)
    table = tabulate_fractions(sample_counts, DEFAULT_COVERAGE, stored.config.seed)
    n_types = len(sample_counts.cell_types)
    table["sample"] = sample_counts.read_covariate(str(design.sample_key)).repeat(n_types).array
    if design.condition_key is not None:
        table.insert(1, "condition", sample_counts.read_covariate(design.condition_key).repeat(n_types).array)
    return table


def _check_reference_match(query: AnnData, key: str, required_status: str) -> None:
    status = get_reference_match(get_run_metadata(query, key))["status"]
    accepted_statuses = MATCH_CHOICES[: MATCH_CHOICES.index(required_status) + 1]
    if status not in accepted_statuses:
        raise ReferenceMismatchError(f"The reference match is {status}, but `require_match` is {required_status}.")
