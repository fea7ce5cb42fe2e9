"""The fit of the tasks that have labels, on those labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.adaptive.advice import advise, gather_experts
from mtbayes.classify.adaptive.averaging import Regression, average, hint_from
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel, calibrate
from mtbayes.classify.adaptive.candidates import Advice, candidates_alone, candidates_with_advice
from mtbayes.classify.adaptive.class_means import midpoint, midpoint_error, with_borrowed_classes
from mtbayes.classify.adaptive.error import error_rate
from mtbayes.classify.adaptive.ridge import RidgePath, ridge_path
from mtbayes.classify.adaptive.shares import class_shares, shrink_shares

_MAX_SURVEYED, _LABELS_TO_NEED_NO_HINT = 24, 200
_USEFUL = 0.03  # the share of its labels' variance that a task must explain to have a say in the ridge


@dataclass(frozen=True)
class Guidance:
    """All that one task takes from the others."""

    shares: Floats  # (K,)
    advice: Advice | None
    hint: Floats | float  # on the log prior of the candidates
    midpoints: Floats  # (S, D), of the tasks that it may learn from
    midpoint_noise: Floats  # (S,)


@dataclass(frozen=True)
class SupervisedFit:
    path: RidgePath  # with any borrowed rows after the task's own
    guidance: Guidance
    model: TaskModel
    held_out: HeldOut
    error_alone: float


def fit_supervised(
    paths: list[RidgePath], correlation: Floats | None, muted: Bools
) -> Iterator[tuple[int, SupervisedFit]]:
    """Each task alone, then each again with the others' advice. Yields (task, fit), the largest first.

    Task t takes no advice from task s where muted[t, s].
    """
    shares = class_shares(np.array([path.counts for path in paths]))
    alone = [average(path, candidates_alone(path)) for path in paths]
    experts = gather_experts(paths, alone, shares, pool=correlation is None and not muted.any())
    quality = np.array([_explained_share(path, fit) for path, fit in zip(paths, alone, strict=True)])
    midpoints, midpoint_noise = (np.array(part) for part in zip(*map(midpoint, paths), strict=True))
    complete = np.array([path.counts.all() for path in paths])
    links = (1 - np.eye(len(paths))) * (1 if correlation is None else correlation)

    def prepare(task: int) -> tuple[RidgePath, Guidance]:
        path, own_shares, donors = paths[task], shares[task], np.flatnonzero(links[task] > 0)
        if borrowed := with_borrowed_classes(path, [paths[t] for t in donors], quality[donors]):
            path = ridge_path(*borrowed, len(path.counts))
            own_shares = shrink_shares(path.counts, shares.mean(axis=0))
        landmarks = complete & (links[task] != 0)
        given = None if correlation is None else correlation[task]
        advice = advise(experts, task, own_shares, given, (links[task] != 0) & ~muted[task])
        return path, Guidance(own_shares, advice, 0.0, midpoints[landmarks], midpoint_noise[landmarks])

    # A task with few labels cannot tell which ridge suits it, and asks the others.
    by_size = sorted(range(len(paths)), key=lambda task: -paths[task].n_rows)
    surveyed = {task: regress(*prepare(task)) for task in by_size[:_MAX_SURVEYED] if complete[task]}
    voters = [task for task, fit in surveyed.items() if _explained_share(paths[task], fit) > _USEFUL]

    for task in by_size:
        path, guidance = prepare(task)
        guidance = replace(guidance, hint=hint_from([surveyed[t] for t in voters if links[task, t]]))
        settled = task in surveyed and path.n_rows >= _LABELS_TO_NEED_NO_HINT
        regression = surveyed[task] if settled else regress(path, guidance)
        model, held_out = finish(path, regression, guidance)
        missed = 1 - paths[task].n_rows / path.n_rows  # alone, it would never name a class that it lacks
        unaided = calibrate(paths[task], alone[task], shares[task])[1] if guidance.advice else held_out
        error_alone = missed + (1 - missed) * error_rate(unaided)
        yield task, SupervisedFit(path, guidance, model, held_out, error_alone)


def regress(path: RidgePath, guidance: Guidance) -> Regression:
    advice = guidance.advice
    candidates = candidates_alone(path) if advice is None else candidates_with_advice(path, advice)
    return average(path, candidates, advice, guidance.hint)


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
