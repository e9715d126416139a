"""The interfaces and the specification of a method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from sctopoprop._core.features import CellFeatures, GraphSpec
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.cross_validation import OutOfFoldScores
from sctopoprop._core.preprocessing.pca import PCAParams
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class Direction:
    """At most one source of direction for the transitions."""

    time: FloatVector | None = None  # in [0, 1], or NaN
    transition_matrix: CSRMatrix | None = None  # row-stochastic


@dataclass(frozen=True, eq=False)
class MethodOutputs:
    """The method-specific parts of the stored results."""

    selected_params: Mapping[str, Any] = field(default_factory=dict)
    transition_matrix: CSRMatrix | None = None
    eigenpairs: Eigenpairs | None = None


@dataclass(frozen=True)
class TemperaturePrior:
    """A log-normal prior on the temperature that calibrates a method's scores. The default is weak."""

    temperature: Chosen[float] = 1.0
    unvalidated_temperature: Chosen[float] = 1.0  # used when no label can be held out
    log_std: Chosen[float] = 2.0
    outlier_likelihood: Chosen[float] = 0.0  # added to each label's likelihood, which limits the effect of wrong ones
    set_temperature_factor: Chosen[float] = 1.0  # prediction sets allow for a temperature that much higher


class FittedClassifier(Protocol):
    """A method fitted to one set of labels."""

    def decision_function(self, cell_indices: IndexArray | None = None) -> FloatMatrix:
        """Return a score per cell and class, for all cells by default. A row with no positive score has no label."""

    def compute_attributions(self, cell_index: int, class_index: int) -> FloatVector:
        """Return the contribution of each training label to one score. They sum to that score."""

    def build_inductive_scorer(self, scores: FloatMatrix, embedding: FloatMatrix, metric: str) -> NystromScorer:
        """Extend `scores`, the decision function of all cells, to new cells in the space of `embedding`."""


class Classifier(Protocol):
    """A method bound to the features of some cells. `fit` does not modify it, so folds can run in threads."""

    @property
    def transition_matrix(self) -> CSRMatrix: ...

    def fit(self, labels: TrainingLabels) -> FittedClassifier: ...

    def with_transition_matrix(self, transition_matrix: CSRMatrix) -> Classifier: ...

    def get_outputs(self) -> MethodOutputs: ...


@dataclass(frozen=True, eq=False)
class MethodSpec:
    """The description of a method, which is the only interface to it outside this package."""

    name: str
    description: str  # a noun phrase for the methods paragraph of the report
    params_class: type  # a frozen dataclass; an option such as `alpha` sets the field of that name
    build: Callable[[CellFeatures, Any, Direction, TrainingLabels], Classifier]
    graph: GraphSpec
    embedding_recipe: PCAParams = PCAParams()
    supports_time: bool = True
    # Estimates hyperparameters by cross-validation, and returns the out-of-fold scores under them.
    tune: Callable[[Any, TrainingLabels], tuple[Classifier, OutOfFoldScores]] | None = None
    # Quickly estimates which of some cells get one class, from an embedding, labels, the class, the cells and a seed.
    estimate_members: Callable[[Any, TrainingLabels, int, IndexArray, int], BoolMask] | None = None
    drops_suspect_labels: bool = False
    adapts_to_query: bool = False  # the default of `tl.predict`
    temperature_prior: TemperaturePrior = TemperaturePrior()
