"""The fit of the tasks that have labels, on those labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.adaptive.advice import advise, gather_experts
from mtbayes.classify.adaptive.averaging import Regression, average, hint_from
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel, calibrate, humbled
from mtbayes.classify.adaptive.candidates import Advice, candidates_alone, candidates_with_advice
from mtbayes.classify.adaptive.class_means import midpoint, midpoint_error, with_borrowed_classes
from mtbayes.classify.adaptive.error import error_rate
from mtbayes.classify.adaptive.hierarchy import Frame, Opinion, logistic_opinions
from mtbayes.classify.adaptive.ridge import RidgePath, ridge_path
from mtbayes.classify.adaptive.shares import class_shares, shrink_shares

_MAX_SURVEYED, _LABELS_TO_NEED_NO_HINT = 24, 200
# With few labels logistic regression gains by what it shares between tasks; alone, least squares is steadier.
_LOGISTIC_LOG_ODDS, _LOGISTIC_LOG_ODDS_ALONE, _MAX_LOGISTIC_HINT = 1.0, -1.0, 1.0
_LABEL_WEIGHT = 0.25  # on the held-out log-likelihood
_AMPLE_ROWS_PER_WEIGHT = 20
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
    frame: Frame | None = None  # of the logistic regression, where there is one
    logistic_share: float = 0.0


def fit_supervised(
    paths: list[RidgePath], correlation: Floats | None, muted: Bools, narrow: bool
) -> Iterator[tuple[int, SupervisedFit]]:
    """Each task alone, then each again with the others' advice. Yields (task, fit), the largest first.

    Task t takes no advice from task s where muted[t, s]. A narrow table gets a logistic regression too.
    """
    shares = class_shares(np.array([path.counts for path in paths]))
    alone = [average(path, candidates_alone(path)) for path in paths]
    free = correlation is None and not muted.any()
    experts = gather_experts(paths, alone, shares, pool=free)
    quality = np.array([_explained_share(path, fit) for path, fit in zip(paths, alone, strict=True)])
    midpoints, midpoint_noise = (np.array(part) for part in zip(*map(midpoint, paths), strict=True))
    complete = np.array([path.counts.all() for path in paths])
    links = (1 - np.eye(len(paths))) * (1 if correlation is None else correlation)

    # Advice would add next to nothing to these tasks, and it is most of the cost of their fit.
    ample = complete & [path.n_rows >= _AMPLE_ROWS_PER_WEIGHT * path.class_sums.size for path in paths]

    def prepare(task: int) -> tuple[RidgePath, Guidance]:
        path, own_shares, donors = paths[task], shares[task], np.flatnonzero(links[task] > 0)
        if borrowed := with_borrowed_classes(path, [paths[t] for t in donors], quality[donors]):
            path = ridge_path(*borrowed, len(path.counts))
            own_shares = shrink_shares(path.counts, shares.mean(axis=0))
        landmarks = complete & (links[task] != 0)
        given = None if correlation is None else correlation[task]
        heard = (links[task] != 0) & ~muted[task]
        advice = None if ample[task] else advise(experts, task, own_shares, given, heard)
        return path, Guidance(own_shares, advice, 0.0, midpoints[landmarks], midpoint_noise[landmarks])

    # A task with few labels cannot tell which ridge suits it, and asks the others.
    by_size = sorted(range(len(paths)), key=lambda task: -paths[task].n_rows)
    prepared = {task: prepare(task) for task in by_size[:_MAX_SURVEYED] if complete[task]}
    surveyed = {task: regress(*pair) if pair[1].advice else alone[task] for task, pair in prepared.items()}
    voters = [task for task, fit in surveyed.items() if _explained_share(paths[task], fit) > _USEFUL]

    opinions = logistic_opinions(paths, experts.units, quality) if narrow and free else None
    n_labels = sum(path.n_rows for path in paths)
    lead = 0.0  # of logistic regression on the larger tasks' held-out labels, in nats
    prior = _LOGISTIC_LOG_ODDS if len(paths) > 1 else _LOGISTIC_LOG_ODDS_ALONE

    for task in by_size:
        path, guidance = prepared.pop(task) if task in prepared else prepare(task)
        if task in surveyed and path.n_rows >= _LABELS_TO_NEED_NO_HINT:
            regression = surveyed[task]
        else:
            hint = hint_from([surveyed[t] for t in voters if links[task, t]])
            guidance = replace(guidance, hint=hint)
            regression = regress(path, guidance)
        model, held_out = finish(path, regression, guidance)
        missed = 1 - paths[task].n_rows / path.n_rows  # alone, it would never name a class that it lacks
        unaided = calibrate(paths[task], alone[task], shares[task])[1] if guidance.advice else held_out
        error_alone = missed + (1 - missed) * error_rate(unaided)
        fit = SupervisedFit(path, guidance, model, held_out, error_alone)
        if opinions and path is paths[task]:
            gains = held_out.losses - opinions[task].held_out.losses
            vouched = np.clip(_LABEL_WEIGHT * lead, -_MAX_LOGISTIC_HINT, _MAX_LOGISTIC_HINT)
            fit = _blended(fit, opinions[task], gains, prior + vouched)
            lead += gains.sum()
        yield task, replace(fit, model=humbled(fit.model, path, n_labels))


def _blended(fit: SupervisedFit, opinion: Opinion, gains: Floats, prior_log_odds: float) -> SupervisedFit:
    """With the logistic regression, as far as its (A,) gains in held-out log loss speak for it."""
    log_odds = prior_log_odds + _LABEL_WEIGHT * gains.sum()
    share, without_row = float(expit(log_odds)), expit(log_odds - _LABEL_WEIGHT * gains)
    logits = fit.held_out.logits + without_row[:, None] * (opinion.held_out.logits - fit.held_out.logits)
    held_out = HeldOut(logits, fit.held_out.labels)
    return replace(
        fit,
        model=fit.model.toward(opinion.model, share),
        held_out=held_out,
        error_alone=fit.error_alone if fit.guidance.advice else error_rate(held_out),
        frame=opinion.frame,
        logistic_share=share,
    )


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
