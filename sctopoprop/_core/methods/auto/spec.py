"""Connects the default method to the pipeline."""

from sctopoprop._core.features import CONNECTIVITY_GRAPH, CellFeatures
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop._core.methods.auto.direction import apply_direction
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._core.methods.auto.preview import estimate_members
from sctopoprop._core.methods.auto.stacking import stack_experts
from sctopoprop._core.methods.protocol import Direction, MethodSpec, TemperaturePrior


def build_classifier(
    features: CellFeatures, params: AutoParams, direction: Direction, labels: TrainingLabels
) -> AutoClassifier:
    classifier = AutoClassifier(features.get_smoothed_embedding(), features.seed, features.context, params)
    return apply_direction(classifier, direction, labels)


SPEC = MethodSpec(
    name="auto",
    description="an ensemble of self-trained linear discriminant analysis, logistic regression and Gaussian process "
    "regression, averaged over the cell graph",
    params_class=AutoParams,
    build=build_classifier,
    graph=CONNECTIVITY_GRAPH,
    tune=stack_experts,
    estimate_members=estimate_members,
    drops_suspect_labels=True,
    adapts_to_query=True,
    temperature_prior=TemperaturePrior(
        temperature=0.87,
        unvalidated_temperature=1.15,
        log_std=0.11,
        outlier_likelihood=0.005,
        set_temperature_factor=1.3,
    ),
)
