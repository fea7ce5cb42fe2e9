"""What a fit gives."""

from dataclasses import dataclass

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.predictor.predictor import Predictor


@dataclass(frozen=True)
class ErrorEstimate:
    """The error to expect on new rows of each task, with its 90% interval. Shapes are (T,)."""

    expected: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class PaperModel:
    """The paper's model as it describes the data, and its Bayes risk."""

    snr: Floats  # (T,)
    correlation: Floats  # (T, T)
    positive_share: Floats  # (T,), of the second of two classes; 0.5 where they are even, or more than two
    label_noise: Floats  # (T,)
    center_known: bool  # whether the fit took 0 for the midpoint of uneven classes
    bayes_risk: Floats  # (T,), for the training set's own counts of rows and labels
    risk_guessing: Floats  # (T,), of always naming the largest class


@dataclass(frozen=True)
class Iteration:
    """How the use of unlabelled rows went."""

    rounds: int
    converged: bool


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows, each with the probabilities that it gets from a fit that did not see its label."""

    rows: Ints  # (A,), positions in the training set
    probabilities: Floats  # (A, K)


@dataclass(frozen=True)
class Fit:
    classifier: Classifier | Predictor
    error: ErrorEstimate
    error_alone: Floats  # (T,), expected had each task been fitted on its own rows only
    correlation: Floats  # (T, T), as given or estimated
    paper_model: PaperModel | str  # or the reason why that model does not describe the data
    learnable: Bools  # (T,), false where the rows show no signal
    up_to_label_swap: Bools  # (T,), true where nothing tells which class is which
    held_out: HeldOut
    iteration: Iteration | None = None  # None when every row is labelled
    # (U, K), for the unlabelled rows in their order; None when there are none
    inferred_probabilities: Floats | None = None
    learners: list[dict[str, float]] | None = None  # each task's share of each; None for the paper's alone
