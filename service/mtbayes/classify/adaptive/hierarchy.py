"""Logistic regressions that scatter around a common one, for tables with few columns.

Least squares wastes labels where classes are sharply parted, rare, ordered or skewed, and its advice cannot
say "this task is the same as that one". Here each task's likelihood is summed up as a Gaussian, and the
others' Gaussians give its prior: one for each degree of kinship, from identical to unrelated.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel
from mtbayes.classify.adaptive.logistic import LogisticFit, Priors, contrasts_of, fit_logistic
from mtbayes.classify.adaptive.ridge import RidgePath

_MAX_PARAMETERS, _MAX_CLASSES = 128, 12
# The spread of the logits that a task may have before any other is heard.
_SHARPNESS = np.array([0.5, 1.5, 4.0, 12.0, 36.0])
_SHARPNESS_LOG_ODDS = np.array([-1.0, 0.0, 0.0, -1.0, -2.5])
# Kinships. The variance of a task's weights around the common ones, over that of the weights themselves;
# and whether its intercept is its own.
_SCATTER = np.array([0.001, 0.01, 0.06, 0.3])
_OWN_INTERCEPT = np.array([0.0, 1.0, 1.0, 1.0])
_LOG_ODDS = np.array([1.0, 0.0, 0.0, -0.5, -3.0, -1.5])  # then two more: opposed, and unrelated
_LIKE_OPPOSED, _OPPOSED, _UNRELATED = 2, -2, -1
_INTERCEPT_VARIANCE, _SAME_INTERCEPT_VARIANCE = 0.5, 0.005
_SHORT_OF_ROWS, _LEAD_ROWS_PER_PARAMETER = 200, 30
_MAX_HINT = 2.0  # in nats, what the kinship among the other tasks says of this one's
_MAX_SHIFT = 10.0  # in row lengths; tasks further apart share no intercept anyway


@dataclass(frozen=True)
class Frame:
    """One task's priors, which are on (row - centre) / unit."""

    centre: Floats  # (D,)
    unit: float
    priors: Priors

    def fit(self, centred: Floats, labels: Ints, n_classes: int) -> LogisticFit:
        return fit_logistic(centred / self.unit, labels, n_classes, self.priors)

    def model(self, fit: LogisticFit) -> TaskModel:
        weights = fit.model.weights / self.unit
        return TaskModel(weights, fit.model.intercepts - self.centre @ weights)


@dataclass(frozen=True)
class Opinion:
    """What logistic regression makes of one task."""

    model: TaskModel
    held_out: HeldOut
    frame: Frame


@dataclass(frozen=True)
class _Message:
    """What one task says of the common parameters, for each of G kinships."""

    precision: Floats  # (G, P, P)
    pull: Floats  # (G, P), the precision times the mean
    votes: Floats  # (G,), the log evidence of each kinship


def is_narrow(dimension: int, n_classes: int) -> bool:
    return n_classes <= _MAX_CLASSES and (n_classes - 1) * (dimension + 1) <= _MAX_PARAMETERS


def logistic_opinions(paths: list[RidgePath], units: Floats, quality: Floats) -> list[Opinion]:
    """The tasks are heard in turn, the most telling first. Then those short of rows listen again."""
    n_classes = len(paths[0].counts)
    order = np.argsort(-quality * [path.n_rows for path in paths], kind="stable").tolist()
    opinions: dict[int, Opinion] = {}

    def fit(task: int, priors: Priors, unit: float) -> LogisticFit:
        path = paths[task]
        frame = Frame(path.cloud.centre, unit * units[task], priors)
        result = frame.fit(path.cloud.rows[path.cloud.audited], path.audited_labels, n_classes)
        opinions[task] = Opinion(frame.model(result), result.held_out, frame)
        return result

    first = order[0]
    length = float(np.sqrt(np.median([path.cloud.variance for path in paths] / units**2)))
    lead = fit(first, _priors_alone(_SHARPNESS**2, _SHARPNESS_LOG_ODDS, paths[first]), length)
    if len(paths) == 1:
        return [opinions[first]]

    alone = _priors_alone(np.array([max(lead.size, _SHARPNESS[0] ** 2)]), np.zeros(1), paths[first])
    shifts = [(path.cloud.centre - paths[first].cloud.centre) / length for path in paths]
    links = [_Link.of(shift, lead, alone) for shift in shifts]
    messages = {first: links[first].message(lead, 1.0, np.zeros(len(_SCATTER)))}
    total = messages[first]
    enough = {first: _LEAD_ROWS_PER_PARAMETER * alone.mean.size}  # it has heard nobody yet
    short = [t for t in order[:-1] if paths[t].n_rows < enough.get(t, _SHORT_OF_ROWS)]
    for task in order[1:] + short:
        if task in messages:
            if len(messages) == 1:
                continue
            total = _plus(total, messages.pop(task), -1)
        result = fit(task, links[task].priors(total, alone), length)
        if result.shares[_UNRELATED] < 0.5:
            sign = -1.0 if result.shares[_OPPOSED] > 0.5 else 1.0
            votes = result.log_evidence[: len(_SCATTER)] * (sign > 0)
            messages[task] = links[task].message(result, sign, votes)
            total = _plus(total, messages[task], 1)
    return [opinions[task] for task in range(len(paths))]


def _priors_alone(variances: Floats, log_odds: Floats, path: RidgePath) -> Priors:
    dimension, n_classes = path.class_sums.shape
    by_parameter = np.tile(variances[:, None] + np.eye(dimension + 1)[-1], n_classes - 1)
    identity = np.eye(by_parameter.shape[1])
    return Priors(np.zeros_like(by_parameter), identity / by_parameter[:, None], log_odds)


def _plus(total: _Message, one: _Message, sign: int) -> _Message:
    return _Message(
        total.precision + sign * one.precision, total.pull + sign * one.pull, total.votes + sign * one.votes
    )


@dataclass(frozen=True)
class _Link:
    """A task's parameters are `move` times the common ones, plus independent scatter."""

    move: Floats  # (P, P), which takes the intercepts to the task's own centre
    scatter: Floats  # (G, P), variances

    @staticmethod
    def of(shift: Floats, lead: LogisticFit, alone: Priors) -> "_Link":
        shift = shift / max(1, float(np.linalg.norm(shift)) / _MAX_SHIFT)
        contrasts = contrasts_of(len(lead.model.intercepts))
        n_free, width = contrasts.shape[1], len(shift) + 1
        move = np.eye(n_free * width)
        for start in range(0, len(move), width):
            move[start + width - 1, start : start + width - 1] = shift
        # A shift may be of the population, which moves the logits, or of the instrument, which does not.
        moved = np.mean((2 * shift @ lead.model.weights @ contrasts) ** 2)
        weights = np.outer(_SCATTER / alone.precision[0, 0, 0], np.ones(len(shift)))
        intercept = _SAME_INTERCEPT_VARIANCE + _OWN_INTERCEPT * (_INTERCEPT_VARIANCE + moved)
        return _Link(move, np.tile(np.column_stack([weights, intercept]), n_free))

    def message(self, fit: LogisticFit, sign: float, votes: Floats) -> _Message:
        point, _, gradient, curvature = (part[0] for part in fit.likelihood)
        blur = self.move.T @ np.linalg.inv(np.eye(len(point)) + curvature * self.scatter[:, None])
        return _Message(blur @ curvature @ self.move, sign * blur @ (curvature @ point + gradient), votes)

    def priors(self, others: _Message, alone: Priors) -> Priors:
        moved = self.move @ np.linalg.inv(others.precision + alone.precision)
        mean = np.matvec(moved, others.pull)
        precision = np.linalg.inv(moved @ self.move.T + self.scatter[:, None] * np.eye(len(self.move)))
        hint = np.maximum(others.votes - others.votes.max(), -_MAX_HINT)
        return Priors(
            np.vstack([mean, -mean[_LIKE_OPPOSED], alone.mean]),
            np.concatenate([precision, precision[_LIKE_OPPOSED, None], alone.precision]),
            _LOG_ODDS + np.append(hint, [0, hint[-1]]),
        )
