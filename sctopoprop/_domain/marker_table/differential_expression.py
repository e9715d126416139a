"""Select the markers of each cell type from the records of a differential expression table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sctopoprop._domain.gene_catalog import remove_ribo_mito_genes
from sctopoprop._domain.marker_table.headers import STATISTIC_PATTERNS
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.params import Chosen

MIN_P_VALUE = 1e-300  # smaller ones are written as 0
RANDOM_AUC = 0.5


@dataclass(frozen=True)
class TopGeneParams:
    max_p_value: Chosen[float] = 0.05
    max_positive_genes: Chosen[int] = 20
    max_negative_genes: Chosen[int] = 5
    max_log_fold_change: Chosen[float] = 4.0  # a larger one depends on the pseudocount more than on the gene
    min_fraction_difference: Chosen[float] = 0.01  # a gene that every cell expresses can still differ in its level


def select_top_genes(records: pd.DataFrame, params: TopGeneParams = TopGeneParams()) -> pd.DataFrame:
    """Keep the top significant genes of each tested cell type, with the sign of their effect.

    Every type gets the same maximum count, so that a type with many significant genes has no advantage.
    """
    if not records.columns.isin(STATISTIC_PATTERNS).any():
        return records
    records = records.reset_index(drop=True)
    statistics = records.reindex(columns=list(STATISTIC_PATTERNS)).astype(float)
    types = pd.Series(pd.factorize(records["type"], use_na_sentinel=False)[0])
    is_tested = _is_any_in_type(statistics.notna().any(axis="columns"), types)
    statistics["log_fold_change"] = _get_log_fold_changes(statistics)
    directions = _compute_directions(statistics)
    is_positive = (directions.fillna(1) > 0) & (records["weight"] > 0)
    is_negative = (directions < 0) | (records["weight"] < 0)

    p_values = statistics["adjusted_p_value" if statistics["adjusted_p_value"].notna().any() else "p_value"]
    is_significant = (p_values <= params.max_p_value) | ~_is_any_in_type(p_values.notna(), types)
    informative_genes = remove_ribo_mito_genes(records["gene"].unique().tolist())
    is_informative = records["gene"].isin(informative_genes) & (records["gene"] != "")
    is_candidate = is_significant & is_informative
    # A rare type can have no significant gene, and would otherwise be lost.
    is_fallback = is_positive & is_informative & ~_is_any_in_type(is_positive & is_candidate, types)
    if is_fallback.any():
        cell_types = format_examples(records.loc[is_fallback, "type"].unique())
        logger.warning("No upregulated gene is significant for %s. Using the top genes regardless.", cell_types)

    # Without a direction, a small p-value can be that of a downregulated gene, so the table's order decides.
    priorities = _compute_priorities(statistics, params).where(directions.notna(), 0)
    specificities = _compute_specificities(statistics["log_fold_change"].where(is_positive & is_candidate), records)
    ranking = pd.DataFrame({"type": types, "priority": priorities * specificities})
    positives = _select_top_rows(ranking[is_positive & is_candidate | is_fallback], params.max_positive_genes)
    # Downregulated genes that are positive markers of another type are the most discriminative, so they come first.
    ranking.insert(1, "marks_other_type", records["gene"].isin(records.loc[positives, "gene"]))
    negatives = _select_top_rows(ranking[is_negative & is_candidate], params.max_negative_genes)

    records = records.assign(weight=records["weight"].mask(is_negative, -records["weight"].abs()))
    selected = records[~is_tested | records.index.isin(positives.union(negatives))]
    logger.info("Selected %d of %d rows of the differential expression table as markers.", len(selected), len(records))
    return selected


def _is_any_in_type(mask: pd.Series, types: pd.Series) -> pd.Series:
    return mask.groupby(types).transform("any")


def _get_log_fold_changes(statistics: pd.DataFrame) -> pd.Series:
    """Return the log fold changes, or else log2 of the fold changes. These are used unchanged if any is negative."""
    fold_changes = statistics["fold_change"]
    if not (fold_changes < 0).any():
        fold_changes = np.log2(fold_changes.clip(lower=np.finfo(float).tiny))
    return statistics["log_fold_change"].fillna(fold_changes)


def _compute_directions(statistics: pd.DataFrame) -> pd.Series:
    """Return the sign of the first effect size of each row. scanpy's fold changes are NaN on scaled data."""
    effects = statistics["log_fold_change"].fillna(statistics["score"]).fillna(statistics["auc"] - RANDOM_AUC)
    return np.sign(effects.fillna(statistics["fraction_in"] - statistics["fraction_out"]))


def _compute_priorities(statistics: pd.DataFrame, params: TopGeneParams) -> pd.Series:
    """Return the capped fold change times the best available measure of how many cells show it.

    Either factor alone fails: the largest fold changes are of rarely detected genes, and the smallest p-values of
    genes that all cells express.
    """
    p_values = statistics["p_value"].fillna(statistics["adjusted_p_value"])
    measures = (
        (statistics["fraction_in"] - statistics["fraction_out"]).abs().clip(lower=params.min_fraction_difference),
        (statistics["auc"] - RANDOM_AUC).abs(),
        statistics["score"].abs(),
        -ndtri(p_values.clip(MIN_P_VALUE, 1) / 2),
    )
    fold_changes = statistics["log_fold_change"].abs()
    separations = next((measure for measure in measures if measure.notna().any()), None)
    if separations is None:
        return fold_changes
    return separations * fold_changes.clip(upper=params.max_log_fold_change).fillna(1)


def _compute_specificities(log_fold_changes: pd.Series, records: pd.DataFrame) -> pd.Series:
    """Return each log fold change as a fraction of the gene's largest one in any type, or 1 if it is missing."""
    return (log_fold_changes / log_fold_changes.groupby(records["gene"]).transform("max")).fillna(1)


def _select_top_rows(ranking: pd.DataFrame, max_count: int) -> pd.Index:
    """Return the first rows of each type in descending order of all other columns. Ties keep their order."""
    keys = list(ranking.columns.drop("type"))
    return ranking.sort_values(keys, ascending=False, kind="stable").groupby("type").head(max_count).index
