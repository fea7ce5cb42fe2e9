"""What the reply of a fit says of each task."""

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.classify.decisions import Outcomes
from mtbayes.classify.expectation import Expectation
from mtbayes.classify.fit import Fit, PaperModel
from mtbayes.classify.training import UNLABELED
from mtbayes.errors import quoted
from mtbayes.operations.training import Training
from mtbayes.schemas.fitting import ExpectedClass, FittedTask, LearnerShare

_BARELY_BETTER = 0.9  # of the baseline
_LABELED_ONLY = (
    "Rows like the labelled ones that were sent. If those were not a random sample, send the task's "
    "unlabelled rows too."
)
_ALL_ROWS = "Rows like all those sent for this task, however the labelled ones were picked."


def task_report(fit: Fit, task: int, expected: Expectation, training: Training) -> FittedTask:
    labels, outcomes = training.rows.labels[training.rows.tasks == task], expected.outcomes
    counts = np.bincount(labels[labels != UNLABELED], minlength=len(training.classes))
    n_labeled, shares = int(counts.sum()), fit.learners[task] if fit.learners else {"paper": 1.0}
    notes = [_basis(fit, task, counts, training), _slight_gain(outcomes) if fit.learnable[task] else None]
    return FittedTask(
        name=training.tasks[task],
        n_labeled=n_labeled,
        n_unlabeled=len(labels) - n_labeled,
        expected_error=float(fit.error.expected[task]),
        expected_error_interval=[float(fit.error.low[task]), float(fit.error.high[task])],
        expected_error_alone=float(fit.error_alone[task]),
        baseline_error=outcomes.baseline_error,
        expected_auc=expected.auc,
        expected_cost=outcomes.cost,
        classes=list(map(ExpectedClass, training.classes, outcomes.recall, outcomes.precision)),
        speaks_for=_LABELED_ONLY if n_labeled == len(labels) else _ALL_ROWS,
        bayes_risk=None if isinstance(fit.paper_model, str) else float(fit.paper_model.bayes_risk[task]),
        learnable=bool(fit.learnable[task]),
        up_to_label_swap=bool(fit.up_to_label_swap[task]),
        note=" ".join(filter(None, notes)) or None,
        learners=[LearnerShare(*item) for item in shares.items()],
    )


def _slight_gain(outcomes: Outcomes) -> str | None:
    if outcomes.cost < _BARELY_BETTER * outcomes.baseline_cost:
        return None
    if outcomes.cost != outcomes.error:
        return (
            f"The model barely beats the baseline of always naming one class: it costs {outcomes.cost:.3g} a "
            f"row, against {outcomes.baseline_cost:.3g}."
        )
    return (
        f"The model barely beats the baseline of always naming the largest class: {outcomes.error:.1%} "
        f"error, against {outcomes.baseline_error:.1%}. If a rarer class matters more, give `miss_costs`."
    )


def _basis(fit: Fit, task: int, counts: Ints, training: Training) -> str | None:
    """Say what a task's figures rest on, where that is not plain."""
    if not fit.learnable[task]:
        more = "labels" if counts.any() else "rows or some labels"
        return f"No signal shows above the noise, so the model may only guess. More {more} might show one."
    if fit.up_to_label_swap[task]:
        return "No label says which class is which, so they are found only up to a swap."
    if not counts.any():
        assumption = (
            "positively correlated with them" if training.known.correlation is None else "correlated as given"
        )
        return (
            "This task has no label of its own. It is classified through the other tasks, on the assumption "
            f"that its classes are {assumption}, which its rows cannot confirm."
        )
    if absent := [label for label, count in zip(training.classes, counts, strict=True) if not count]:
        return (
            f"This task has no label of {quoted(*absent)}. What the model knows of that comes from the other "
            "tasks, and the expected error cannot check it."
        )
    if isinstance(fit.paper_model, PaperModel) and fit.paper_model.label_noise[task] > 0:
        return (
            f"About {fit.paper_model.label_noise[task]:.0%} of this task's labels are taken to be wrong. The "
            "errors are against the true classes; against labels like these, more mistakes will be counted."
        )
    return None
