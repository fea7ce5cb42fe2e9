"""Drawing from the model: a data set, or whole trials of fit and test."""

import numpy as np

from mtbayes import limits
from mtbayes.classify import simulation
from mtbayes.classify.sampling import Design
from mtbayes.classify.training import TrainingSet
from mtbayes.engine.operation import operation
from mtbayes.errors import InvalidInput, TooLarge
from mtbayes.operations.datasets import store_tables
from mtbayes.operations.fitting import METHODS
from mtbayes.schemas.datasets import SampleReply, SampleRequest
from mtbayes.schemas.simulation import SimulatedTask, SimulateReply, SimulateRequest
from mtbayes.schemas.specification import Specification
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.table import Coded, Table


@operation("sample", "Data sets")
def sample(request: SampleRequest, workspace: Workspace) -> SampleReply:
    """Draw a data set from a specification, and another of fresh test rows, whose labels are all right.

    Two classes are -1 and 1, the positive one, and more are numbered from 0. Uneven classes lie around a
    random midpoint, unless `center_known` is true.
    """
    (design, projected), names = _design(request.specification), request.specification.names
    limits.check_shape(request.test_rows * len(names), design.dimension, "test_rows: the test set")
    if design.n_classes > 2:
        _check_means(design)
    drawn = design.draw(request.test_rows, request.seed)
    training, test = store_tables([_table(rows, names) for rows in (drawn.training, drawn.test)], workspace)
    return SampleReply(training.dataset_id, test.dataset_id, training, test, projected)


@operation("simulate", "Theory")
def simulate(request: SimulateRequest, workspace: Workspace) -> SimulateReply:
    """Measure how far the formula holds at a given dimension.

    Each trial draws from the specification, fits a classifier and tests it.
    """
    (design, projected), names = _design(request.specification), request.specification.names
    n_rows = int((design.n_labeled + design.n_unlabeled + request.test_rows).sum())
    if (cells := request.trials * n_rows * design.dimension) > limits.SIMULATED_CELLS:
        raise TooLarge(f"trials: they would draw {cells:,} numbers; the limit is {limits.SIMULATED_CELLS:,}.")
    _check_means(design)
    result = simulation.simulate(
        METHODS[request.method],
        design,
        trials=request.trials,
        parameters_given=request.parameters_given,
        n_test=request.test_rows,
        seed=request.seed,
    )
    columns = (
        design.n_labeled,
        design.n_unlabeled,
        result.risk,
        result.risk_message_passing,
        result.measured_error,
        result.standard_error,
    )
    return SimulateReply(list(map(SimulatedTask, names, *(column.tolist() for column in columns))), projected)


def _check_means(design: Design) -> None:
    if (n_numbers := len(design.sigma) * design.dimension * (design.n_classes - 1)) > limits.SIMULATED_MEANS:
        raise TooLarge(
            f"specification: tasks x dimension x (classes - 1) is {n_numbers:,}; "
            f"the limit is {limits.SIMULATED_MEANS:,}."
        )


def _design(specification: Specification) -> tuple[Design, bool]:
    """Round a specification to whole rows, and say whether its correlations were projected."""
    dimension = specification.dimension
    if dimension is None:
        raise InvalidInput("specification.dimension: needed to draw rows.")
    problem, projected = specification.to_problem()
    n_rows = np.rint(problem.alpha[0] * dimension)
    limits.check_shape(int(n_rows.sum()), dimension, "specification: the data set")
    if not n_rows.any():
        raise InvalidInput("specification: it has no rows at this dimension. Raise alpha or dimension.")
    # A share of labels that rounds to none would turn a labelled task into an unlabelled one.
    n_labeled = np.clip(np.rint(problem.eta[0] * n_rows), problem.eta[0] > 0, n_rows).astype(int)
    sigma = np.maximum(problem.snr[0], 1 / limits.MAGNITUDE) ** -0.5
    design = Design(
        sigma,
        problem.correlation[0],
        dimension,
        n_labeled,
        n_rows.astype(int) - n_labeled,
        problem.positive_share[0],
        problem.label_noise[0],
        specification.n_classes,
        specification.center_known,
    )
    return design, projected


def _table(rows: TrainingSet, names: list[str]) -> Table:
    present = [name if (rows.tasks == task).any() else None for task, name in enumerate(names)]
    labels = (-1, 1) if rows.n_classes == 2 else range(rows.n_classes)
    classes = [label if (rows.labels == index).any() else None for index, label in enumerate(labels)]
    return Table(
        rows.features, labels=Coded.merging(classes, rows.labels), tasks=Coded.merging(present, rows.tasks)
    )
