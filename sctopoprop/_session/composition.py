"""The uncertainty of the cell type composition of samples, and its comparison between conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.sample_counts import SampleCounts
from sctopoprop._core.uncertainty.composition import MisclassificationModel, estimate_confusion_prior
from sctopoprop._core.uncertainty.differential_abundance import (
    AbundanceParams,
    build_design,
    estimate_abundance_effects,
)
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._utils.arrays import encode_one_hot
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask

SIGNIFICANCE_LEVEL = 0.05
DEFAULT_COVERAGE = 0.9
MAX_SAMPLES = 10_000


@dataclass(frozen=True, eq=False)
class CompositionComparison:
    """The result table, and the samples behind it. The first category of `conditions` is the baseline."""

    table: pd.DataFrame
    counts: pd.DataFrame  # samples x cell types
    conditions: pd.Categorical
    pairs: pd.Categorical | None
    has_predicted_labels: bool


def count_samples(
    adata: AnnData, key: str, sample_key: str, condition_key: str | None = None, *, requires_condition: bool = False
) -> SampleCounts:
    """A value of `sample_key` with several conditions, such as a donor, gives one sample per condition."""
    samples = read_groups(adata, sample_key)
    if condition_key is None:
        return SampleCounts(adata, key, samples, f"obs[{sample_key!r}]")
    conditions = read_groups(adata, condition_key)
    samples = _split_by_condition(samples, conditions)
    if requires_condition:
        samples[conditions.isna()] = np.nan
    return SampleCounts(adata, key, samples, f"both obs[{sample_key!r}] and obs[{condition_key!r}]")


def tabulate_fractions(sample_counts: SampleCounts, coverage: float, seed: int) -> pd.DataFrame:
    """Return the long table of `get.composition`."""
    counts = sample_counts.counts
    fractions = counts / counts.sum(axis=1, keepdims=True)
    low, high = _build_misclassification_model(sample_counts).compute_fraction_intervals(coverage, seed)
    columns = {
        "n_cells": counts,
        "share": fractions,
        "low": np.minimum(low, fractions),
        "high": np.maximum(high, fractions),
    }
    index = pd.MultiIndex.from_product(
        [sample_counts.samples.categories, sample_counts.cell_types], names=["sample", "type"]
    )
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index=index).reset_index()


def _build_misclassification_model(sample_counts: SampleCounts) -> MisclassificationModel:
    labels = sample_counts.labels
    is_predicted = sample_counts.predicted_samples.codes >= 0
    stored = sample_counts.stored
    probabilities = np.empty((0, 1), np.float32) if stored is None else stored.probabilities[is_predicted]
    prior = estimate_confusion_prior(probabilities, labels.codes[is_predicted], len(labels.categories))
    return MisclassificationModel(sample_counts.counts, sample_counts.predicted_counts, prior)


def compare_conditions(
    adata: AnnData, sample_key: str, condition_key: str, baseline: object, pair_key: str | None, key: str, seed: int
) -> CompositionComparison:
    samples = read_groups(adata, sample_key)
    if len(samples.categories) > MAX_SAMPLES:
        raise InputError(
            f"obs[{sample_key!r}] has {len(samples.categories):,} values, and the limit is {MAX_SAMPLES:,}. "
            "`sample_key` must name the biological replicates, not the cells."
        )
    if pair_key is None and len(split := find_split_samples(samples, read_groups(adata, condition_key))):
        raise InputError(
            f"obs[{condition_key!r}] varies within the sample {str(split[0])!r} of obs[{sample_key!r}]. "
            f"If each is a donor that was measured in several conditions, pass pair_key={sample_key!r}."
        )
    sample_counts = count_samples(adata, key, sample_key, condition_key, requires_condition=True)
    conditions = _order_conditions(pd.Categorical(sample_counts.read_covariate(condition_key)), baseline, condition_key)
    pairs = None if pair_key is None else _read_pairs(sample_counts, pair_key, conditions)
    condition_mask = _encode_groups(conditions)
    block_mask = np.ones((len(conditions), 1), bool) if pairs is None else _encode_groups(pairs)
    _check_design(condition_mask, block_mask, sample_key, pair_key)

    is_present = sample_counts.counts.any(axis=0)
    counts = pd.DataFrame(sample_counts.counts[:, is_present], columns=sample_counts.cell_types[is_present])
    if counts.shape[1] < 2:
        raise InputError(f"A composition requires two cell types, but obs[{key!r}] has only {counts.columns[0]!r}.")
    model = _build_misclassification_model(sample_counts)
    draws = model.draw_counts(AbundanceParams().n_confusion_draws, seed)
    effects = estimate_abundance_effects(
        counts.to_numpy(float), condition_mask, block_mask, (draw[:, is_present] for draw in draws)
    )
    index = pd.MultiIndex.from_product([conditions.categories[1:], counts.columns], names=["condition", "type"])
    table = pd.DataFrame({name: values.ravel() for name, values in vars(effects).items()}, index.swaplevel())
    table = table.reset_index()
    if len(untested := table["type"][table["p_value"].isna()].unique()):
        logger.info("These cell types have too few cells per sample for a test: %s.", format_examples(untested))
    return CompositionComparison(table, counts, conditions, pairs, bool(model.predicted_counts.any()))


def find_split_samples(samples: pd.Categorical, conditions: pd.Categorical) -> pd.Index:
    """Return the samples that have cells in several conditions."""
    n_conditions = pd.Series(conditions).groupby(samples, observed=True).nunique()
    return n_conditions.index[n_conditions > 1]


def find_baseline(conditions: pd.Index, baseline: object, condition_key: str) -> int:
    index = 0 if baseline is None else get_type_indices([baseline], conditions)[0]
    if index < 0:
        raise InputError(
            f"baseline={baseline!r} is not in obs[{condition_key!r}], which has {format_examples(conditions, 20)}."
        )
    return conditions.get_loc(baseline) if baseline in conditions else index


def _split_by_condition(samples: pd.Categorical, conditions: pd.Categorical) -> pd.Categorical:
    """Return the combinations that occur, sorted by condition. A missing condition comes last."""
    condition_names = [*conditions.categories, "no value"]
    has_sample = samples.codes >= 0
    combinations = conditions.codes.astype(int) % len(condition_names) * len(samples.categories) + samples.codes
    used_combinations, used_codes = np.unique(combinations[has_sample], return_inverse=True)
    codes = np.full(len(samples), -1)
    codes[has_sample] = used_codes
    indices = (divmod(combination, len(samples.categories)) for combination in used_combinations)
    names = [f"{samples.categories[sample]} ({condition_names[condition]})" for condition, sample in indices]
    return pd.Categorical.from_codes(codes, names)


def _order_conditions(conditions: pd.Categorical, baseline: object, condition_key: str) -> pd.Categorical:
    conditions = conditions.remove_unused_categories()
    names = conditions.categories
    if len(names) < 2:
        raise InputError(f"A comparison requires two conditions, but obs[{condition_key!r}] has only {names[0]!r}.")
    index = find_baseline(names, baseline, condition_key)
    logger.info("The baseline is the condition %r.", str(names[index]))
    return conditions.reorder_categories([names[index], *names.delete(index)])


def _read_pairs(sample_counts: SampleCounts, pair_key: str, conditions: pd.Categorical) -> pd.Categorical:
    pairs = pd.Categorical(sample_counts.read_covariate(pair_key)).remove_unused_categories()
    if pairs.isna().any():
        names = format_examples(sample_counts.samples.categories[pairs.isna()])
        raise InputError(f"obs[{pair_key!r}] is missing for the samples {names}.")
    if len(unpaired := pairs.categories.difference(find_split_samples(pairs, conditions))):
        logger.warning(
            "%d of the %d values of obs[%r] have only one condition, so they do not contribute to the effects: %s.",
            len(unpaired),
            len(pairs.categories),
            pair_key,
            format_examples(unpaired),
        )
    return pairs


def _encode_groups(groups: pd.Categorical) -> BoolMask:
    return encode_one_hot(groups.codes, len(groups.categories)).astype(bool)


def _check_design(condition_mask: BoolMask, block_mask: BoolMask, sample_key: str, pair_key: str | None) -> None:
    design = build_design(condition_mask, block_mask)
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise InputError(
            f"A condition shares no value of obs[{pair_key!r}] with the baseline, so the samples are not paired. "
            "Omit `pair_key`."
        )
    if len(design) <= design.shape[1]:
        unit = "one sample per condition" if pair_key is None else f"only one pair in obs[{pair_key!r}]"
        raise InputError(
            f"A test requires replicates, but obs[{sample_key!r}] has {unit}. The cells of a sample are not replicates."
        )
