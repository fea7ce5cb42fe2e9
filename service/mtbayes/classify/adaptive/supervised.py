"""The fit of the tasks that have labels, on those labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.advice import advise, gather_experts
from mtbayes.classify.adaptive.averaging import Regression, average
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel, calibrate
from mtbayes.classify.adaptive.candidates import Advice, candidates_alone, candidates_with_advice
from mtbayes.classify.adaptive.class_means import midpoint, midpoint_error, with_borrowed_classes
from mtbayes.classify.adaptive.error import error_rate
from mtbayes.classify.adaptive.ridge import RidgePath, ridge_path
from mtbayes.classify.adaptive.shares import class_shares, shrink_shares

_HINT_LABELS = 50  # what the larger tasks say of the ridge counts as this many labels, at most
_USEFUL = 0.03  # the share of its labels' variance that a task must explain to have a say in the ridge


@dataclass(frozen=True)
class Guidance:
    """All that one task takes from the others."""

    shares: Floats  # (K,)
    advice: Advice | None
    ridge_hint: Floats  # (L,)
    midpoints: Floats  # (S, D), of the tasks that it may learn from
    midpoint_noise: Floats  # (S,)


@dataclass(frozen=True)
class SupervisedFit:
    path: RidgePath  # with any borrowed rows after the task's own
    guidance: Guidance
    model: TaskModel
    held_out: HeldOut
    error_alone: float


def fit_supervised(paths: list[RidgePath], correlation: Floats | None) -> Iterator[tuple[int, SupervisedFit]]:
    """Each task alone, then each again with the others' advice. Yields (task, fit), the largest first."""
    shares = class_shares(np.array([path.counts for path in paths]))
    alone = [average(path, candidates_alone(path)) for path in paths]
    experts = gather_experts(paths, alone, shares)
    quality = np.array([_explained_share(path, fit) for path, fit in zip(paths, alone, strict=True)])
    midpoints, midpoint_noise = (np.array(part) for part in zip(*map(midpoint, paths), strict=True))
    complete = np.array([path.counts.all() for path in paths])

    hints: list[Floats] = []
    for task in sorted(range(len(paths)), key=lambda t: -paths[t].n_rows):
        path = paths[task]
        related = np.arange(len(paths)) != task
        if correlation is not None:
            related &= correlation[task] != 0
        donors = related if correlation is None else related & (correlation[task] > 0)
        borrowed = with_borrowed_classes(path, [paths[t] for t in np.flatnonzero(donors)], quality[donors])
        full_path = path if borrowed is None else ridge_path(*borrowed, len(path.counts))
        full_shares = (
            shares[task] if borrowed is None else shrink_shares(full_path.counts, shares.mean(axis=0))
        )
        guidance = Guidance(
            shares=full_shares,
            advice=advise(experts, task, full_shares, correlation),
            ridge_hint=np.sum(hints, axis=0) / max(len(hints), 1),
            midpoints=midpoints[related & complete],
            midpoint_noise=midpoint_noise[related & complete],
        )
        regression = regress(full_path, guidance)
        if quality[task] > _USEFUL:
            hints.append(regression.ridge_merit * min(0.5, _HINT_LABELS / len(regression.held_out)))
        model, held_out = finish(full_path, regression, guidance)
        missed = 1 - path.n_rows / full_path.n_rows  # alone, it would never name a class that it lacks
        error_alone = missed + (1 - missed) * error_rate(calibrate(path, alone[task], shares[task])[1])
        yield task, SupervisedFit(full_path, guidance, model, held_out, error_alone)


def regress(path: RidgePath, guidance: Guidance) -> Regression:
    advice = guidance.advice
    candidates = candidates_alone(path) if advice is None else candidates_with_advice(path, advice)
    return average(path, candidates, advice, guidance.ridge_hint)


def finish(path: RidgePath, regression: Regression, guidance: Guidance) -> tuple[TaskModel, HeldOut]:
    model, held_out = calibrate(path, regression, guidance.shares)
    if not len(guidance.midpoints):
        return model, held_out
    shift = midpoint_error(path, regression, guidance.midpoints, guidance.midpoint_noise)
    return TaskModel(model.weights, model.intercepts - shift @ model.weights), held_out


def _explained_share(path: RidgePath, regression: Regression) -> float:
    """Of the labels' variance, by the held-out scores; a little above zero at the least."""
    explained = np.sum(regression.held_out.T * path.targets) / (np.sum(path.targets**2) + 1e-9)
    return max(float(explained), 1e-3)
