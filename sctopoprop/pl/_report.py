"""The sections of the HTML report."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
from anndata import AnnData

from sctopoprop import get
from sctopoprop._anndata.format_v1 import PROPAGATE_TOOL, decode_replay_config
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.match_summary import format_reference_match
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, create_config
from sctopoprop._domain.reference_match import MatchStatus
from sctopoprop._domain.result import CellStatus
from sctopoprop._pipeline.group_summary import CONFINED_PREFIX, describe_confined_populations
from sctopoprop._pipeline.suggestion import create_suggestion_request
from sctopoprop._session.assessment import HEADLINES, Assessment, WarningParams, join_names
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._session.composition import SIGNIFICANCE_LEVEL
from sctopoprop._session.study_design import get_dataset_name, resolve_study_design
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop._utils.typing import FilePath
from sctopoprop.pl._html import render_details, render_figure, render_list, render_page, render_paragraph, render_table
from sctopoprop.pl._report_figures import Plot, list_figures
from sctopoprop.pl._report_methods import format_methods_paragraph, format_run_details
from sctopoprop.pl._suggestions import suggestions as plot_suggestions

N_SUGGESTIONS = 15
SUGGESTION_COLUMNS = ["reason", "guess", "probability", "stands_for", "proposed_name", "genes", "symbols"]
STATUS_DEFINITIONS = {
    CellStatus.GIVEN: "A given cell has an input label.",
    CellStatus.UNKNOWN: "An unknown cell matches no labelled type.",
    CellStatus.LOW_QUALITY: "A cell of low quality has too few counts to be assigned.",
    CellStatus.DOUBLET: "A doublet expresses the specific genes of two cell types. It keeps its label.",
}


@document_parameters
def report(
    adata: AnnData,
    path: FilePath,
    *,
    name: str | None = None,
    sample_key: str | None = None,
    condition_key: str | None = None,
    baseline: object = None,
    pair_key: str | None = None,
    batch_key: BatchKey = None,
    key: str = DEFAULT_KEY,
    suggestions: pd.DataFrame | None = None,
) -> None:
    """Write a report of an annotation as one HTML file, which needs no network.

    It starts with a verdict, the warnings, and what was not checked. See :doc:`/report`.

    Parameters
    ----------
    path
        The output file. It is replaced atomically.
    name
        The name of the data set. By default `uns["title"]`, or else the name of a backed file, or that of `path`.
    sample_key
        The obs column of samples. By default one with a usual name, such as `sample` or `donor`.
    condition_key
        The obs column of conditions. By default one with a usual name, such as `condition` or `treatment`.
    pair_key
        The obs column of donors, for a paired test. By default `sample_key`, if a sample has several conditions.
    batch_key
        The obs columns whose mixing is checked. By default those of the annotation, or else `batch`, or `sample_key`.
    suggestions
        A result of :func:`~sctopoprop.tl.suggest`. By default the suggestions are computed from the labels and
        options of the annotation.

    Returns
    -------
    `None`. The report is written to `path`, and nothing to `adata`.

    Examples
    --------
    >>> import tempfile
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     stp.pl.report(adata, f"{directory}/report.html", name="Simulated lineage")
    """
    stored = StoredAnnotation(adata, key)
    if batch_key is None:
        batch_key = stored.batch_keys
    design = resolve_study_design(adata, sample_key, condition_key, baseline, pair_key, batch_key)
    write_report(Assessment(stored, design), path, name or get_dataset_name(adata, path), suggestions)


def write_report(assessment: Assessment, path: FilePath, name: str, suggestions: pd.DataFrame | None = None) -> None:
    stored = assessment.stored
    with write_atomically(path) as temporary_path:
        figures = list_figures(assessment)
        sections = {
            "Summary": _render_summary(assessment),
            "Annotation": _render_annotation(assessment, figures),
            "Cell types": _render_cell_types(assessment, figures),
            "Composition": _render_composition(assessment, figures),
            "Fates": _render_fates(figures),
            "Batch mixing": _render_batch_mixing(assessment),
            "Unknown populations": _render_unknown_populations(assessment, figures),
            "Suspect labels": _render_suspect_labels(assessment),
            "Methods": render_paragraph(format_methods_paragraph(assessment))
            + render_details("Parameters and versions", render_paragraph(format_run_details(stored))),
            "Labelling suggestions": _render_suggestions(stored, suggestions),
        }
        temporary_path.write_text(render_page(str(name), sections), encoding="utf-8")


def _render_summary(assessment: Assessment) -> str:
    html = render_paragraph(HEADLINES[assessment.verdict], css_class=f"verdict {assessment.verdict}")
    html += render_list("Warnings", assessment.warnings)
    findings = [assessment.describe_statuses()]
    if assessment.reference_match.get("status") == MatchStatus.GOOD:
        findings.append(format_reference_match(assessment.reference_match))
    if not isinstance(assessment.comparison, str):
        findings.append(_describe_changes(assessment.comparison.table))
    return html + render_list("Results", findings) + render_list("Not checked", assessment.limitations)


def _describe_changes(table: pd.DataFrame) -> str:
    changes = table[table["p_adjusted"] < SIGNIFICANCE_LEVEL].sort_values("p_value")
    level = f"adjusted p < {SIGNIFICANCE_LEVEL:g}"
    if table["p_value"].isna().all():
        return "No cell type has enough cells per sample for a comparison of conditions."
    if changes.empty:
        return f"No cell type differs significantly in abundance between the conditions ({level})."
    descriptions = [
        f"{row.type} ({2 ** abs(row.log2_fold_change):.1f}-fold {'higher' if row.log2_fold_change > 0 else 'lower'} "
        f"in {row.condition})"
        for row in changes.itertuples()
    ]
    return f"Significant changes in abundance ({level}): {join_names(descriptions)}."


def _render_annotation(assessment: Assessment, figures: Mapping[str, Plot]) -> str:
    text = "A cell is ambiguous if its prediction set contains several cell types"
    if (error_control := assessment.stored.error_control) is not None:
        text += f", or if its estimated error probability is too high for max_error={error_control.max_error:g}"
    definitions = [definition for status, definition in STATUS_DEFINITIONS.items() if assessment.status_counts[status]]
    figure = render_figure("Cell types and confidence", figures["annotation"])
    return figure + render_paragraph(" ".join([f"{text}.", *definitions]))


def _render_cell_types(assessment: Assessment, figures: Mapping[str, Plot]) -> str:
    stored = assessment.stored
    table = render_table(get.summary(stored.adata, key=stored.keys.label).join(assessment.type_markers))
    if "markers" not in figures:
        return (
            render_paragraph("No marker genes are shown, because that requires expression values and two types.")
            + table
        )
    text = "These genes were selected from the annotation. Compare them with what is known of each cell type."
    return render_paragraph(text) + render_figure("Marker genes by cell type", figures["markers"]) + table


def _render_composition(assessment: Assessment, figures: Mapping[str, Plot]) -> str:
    if "composition" not in figures:
        return render_paragraph("No composition is shown, because no obs column of samples was given or found.")
    html = render_figure("Composition of each sample", figures["composition"])
    comparison = assessment.comparison
    if isinstance(comparison, str):
        return html + render_paragraph(comparison)
    table = render_table(comparison.table.sort_values("p_value", kind="stable").set_index("type"))
    return (
        html
        + render_paragraph(
            f"The baseline is {comparison.conditions.categories[0]}. {_describe_changes(comparison.table)}"
        )
        + render_figure("Composition by condition", figures["composition_changes"])
        + render_details("All tests", table)
    )


def _render_fates(figures: Mapping[str, Plot]) -> str:
    if "fate_probabilities" not in figures:
        return ""
    text = "Each panel shows the probability that a directed random walk from a cell ends in that terminal state."
    return render_paragraph(text) + render_figure("Fate probabilities along time", figures["fate_probabilities"])


def _render_batch_mixing(assessment: Assessment) -> str:
    table = assessment.batch_mixing
    if isinstance(table, str):
        return render_paragraph(table)
    text = (
        f"The score is about 1 if a cell type's batches overlap in the embedding {table.attrs['embedding']}, and 0 "
        f"if they are separate. A score below {WarningParams.min_mixing_score:g} gives a warning. A type is tested "
        "only if it has enough cells in two batches. "
    )
    medians = ", ".join(f"{scores.median():.2f} by {name}" for name, scores in table.dropna(axis=1, how="all").items())
    scores = table.dropna(how="all").rename(columns="score by {}".format)
    return render_paragraph(f"{text}The median score is {medians}.") + render_table(scores)


def _render_unknown_populations(assessment: Assessment, figures: Mapping[str, Plot]) -> str:
    stored = assessment.stored
    populations = get.unknown_populations(stored.adata, key=stored.keys.label)
    if "novelty" not in figures:
        text = "No unknown population was detected. The test can miss one, especially if it is near a labelled type."
        return render_paragraph(assessment.skipped_search_reason or text)
    text = (
        "These populations match no labelled cell type. "
        "Each may be a novel cell type, or an artefact such as doublets or damaged cells."
    )
    paragraphs = "".join(map(render_paragraph, [text, *describe_confined_populations(populations)]))
    table = populations.drop(columns=populations.filter(regex=f"^{CONFINED_PREFIX}|^proposal_markers$").columns)
    return paragraphs + render_table(table) + render_figure("Novelty scores", figures["novelty"])


def _render_suspect_labels(assessment: Assessment) -> str:
    n_validated = len(assessment.label_error_scores)
    if not n_validated:
        return render_paragraph("No input label was cross-validated.")
    suspect_labels = get.doubtful_labels(assessment.stored.adata, key=assessment.stored.keys.label)
    if suspect_labels.empty:
        return render_paragraph(f"None of the {n_validated:,} cross-validated labels is suspect.")
    text = "These labels have a high label error score: cross-validation assigns them a low probability."
    return render_paragraph(text) + render_table(suspect_labels)


def _render_suggestions(stored: StoredAnnotation, table: pd.DataFrame | None) -> str:
    adata = stored.adata
    if table is None:
        if stored.metadata["tool"] != PROPAGATE_TOOL:
            return render_paragraph("These cells were annotated by a fitted model, which new labels do not change.")
        try:
            table = _compute_suggestions(stored)
        except InputError as error:  # for example, the data were subset after the annotation
            return render_paragraph(f"Suggestions could not be computed. {error}")
    if table.empty:
        return render_paragraph("There are no unlabelled candidates.")
    text = "Suggestions are sorted by priority."
    if table.attrs.get("settled"):
        text = "More labels are unlikely to change the annotation substantially."
    ranked_table = table.filter(SUGGESTION_COLUMNS).reset_index().set_axis(pd.RangeIndex(1, len(table) + 1, name="#"))
    if "guess" in ranked_table:
        ranked_table["probability"] = ranked_table["probability"].where(ranked_table["guess"] != "")
    html = render_paragraph(text) + render_table(ranked_table)
    has_unique_names = adata.obs_names[adata.obs_names.isin(table.index)].is_unique
    if table.attrs.get("groupby") or has_unique_names:
        html += render_figure(
            "Suggestions on the embedding", partial(plot_suggestions, adata, table, key=stored.keys.label)
        )
    return html


def _compute_suggestions(stored: StoredAnnotation) -> pd.DataFrame:
    """Compute what `tl.suggest` returns for the training labels and the data options of the annotation."""
    run_config = decode_replay_config(stored.metadata)
    config = replace(create_config(rng=run_config.seed), data=run_config.data, graph=run_config.graph)
    pipeline = BoundPipeline(stored.adata, config)
    pipeline.set_labels(stored.read_training_labels())
    with pipeline.context:
        return pipeline.suggest(create_suggestion_request(config.data, N_SUGGESTIONS))
