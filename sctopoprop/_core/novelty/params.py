"""The constants of open-set detection."""

from dataclasses import dataclass

from sctopoprop._utils.params import Chosen


@dataclass(frozen=True)
class NoveltyParams:
    sample_size: Chosen[int] = 4000
    min_squared_distance: Chosen[float] = 1e-4
    class_variance_weight: Chosen[float] = 0.5  # below 1, because a few labels estimate a variance poorly
    diffusion_alpha: Chosen[float] = 0.95
    diffusion_steps: Chosen[int] = 8
    # The median is the baseline, unless it exceeds a low quantile by this much because most cells are novel.
    baseline_quantile: Chosen[float] = 0.1
    max_median_excess: Chosen[int] = 1


@dataclass(frozen=True)
class PopulationParams:
    min_statistic: Chosen[float] = 3.2
    prior_outflow: Chosen[float] = 3.0  # in cells, so that a small node is not isolated by chance
    # A statistic is divided by this power of the highest one in unrelated nodes, which is clipped at `max_background`.
    background_exponent: Chosen[float] = 0.25
    max_background: Chosen[float] = 8.0
    max_artifact_fraction: Chosen[float] = 0.5  # of the cells of a tested node
    max_isolation: Chosen[float] = 1.5  # a segment of a thin trajectory has a low conductance too
    max_shift_score: Chosen[float] = 3.0  # in standard errors
    max_gene_factor: Chosen[float] = 2.5
    # The range of the number of labels that could have fallen in a node.
    min_label_count: Chosen[float] = 0.5
    max_label_count: Chosen[int] = 10
    max_weak_label_fraction: Chosen[float] = 0.2  # of any class, and of the labels that a node's size implies
    label_sample_size: Chosen[int] = 1000
