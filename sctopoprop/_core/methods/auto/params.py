"""The constants of the default method."""

from dataclasses import dataclass

from sctopoprop._utils.params import Chosen, Published


@dataclass(frozen=True)
class AutoParams:
    # Sizes that bound the cost of a fit.
    min_sample_size: Chosen[int] = 4000  # cells in self-training
    sample_size_per_class: Chosen[int] = 50
    max_sample_size: Chosen[int] = 20_000
    max_support_points: Chosen[int] = 600
    # Five labels of each class are support points, up to this total. Above it, the time is linear in the classes.
    max_class_support_points: Chosen[int] = 1000
    max_regression_labels: Chosen[int] = 15_000
    max_stacking_labels: Chosen[int] = 1000
    max_reference_cells: Chosen[int] = 20_000  # in a model

    # Gaussian process regression on the labels.
    length_scale: Chosen[float] = 6.0
    noise_variance: Chosen[float] = 0.015
    weak_noise_factor: Chosen[float] = 6.0
    imbalance_exponent: Chosen[float] = 0.75  # of a class's relative label count, in the noise of its labels

    # Self-training.
    n_metric_rounds: Chosen[int] = 2
    discriminant_axis_gain: Chosen[float] = 3.0
    norm_exponent: Chosen[float] = 0.75  # 1 would give cosine geometry, which loses one dimension
    logit_scale: Chosen[float] = 7.0  # converts regression outputs to logits
    n_prior_iterations: Chosen[int] = 2  # of EM for the class priors
    prior_pseudocount: Chosen[float] = 0.15  # as a fraction of the mean class size

    # The weights of LDA's log-likelihood and of the log class priors. Pseudo-labels overstate both.
    likelihood_weight: Chosen[float] = 0.3
    prior_weight: Chosen[float] = 0.6

    # Stacking's prior for LDA, logistic regression, LDA corrected at the labels, and kernel regression.
    expert_weights: Chosen[tuple[float, ...]] = (0.3, 0.1, 0.5, 0.1)
    neighbor_weight: Chosen[float] = 0.5  # of the neighbors' scores, against a cell's own
    stacking_prior_precision: Chosen[float] = 2.0

    # The preview skips a cell if the LDA logit of the class is this far below its highest one.
    max_preview_logit_gap: Chosen[float] = 4

    # The direction. `beta=None` selects among the candidates.
    beta: Chosen[float | None] = None
    tau: Published[float] = 0.2  # in the STDD paper
    candidate_betas: Chosen[tuple[float, ...]] = (-2.0, -1.0, 1.0, 2.0)
    candidate_transition_weights: Chosen[tuple[float, ...]] = (0.5, 1.0)
    min_direction_labels: Chosen[int] = 10
    min_standard_errors: Chosen[float] = 2.0  # by which a direction must improve on none
