"""Looking past labels that mislead.

The first run takes the labels at their word, unless told their noise. Many wrong ones make the classes look
closer than they are, and the iteration may then stall, as it does when a rare class has no label. Where the
rows hint at either, it runs again: with the label noise estimated, and from the principal components.
"""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.assumptions import chance_of_subgroups, follows_model, labeled_noise_is_isotropic
from mtbayes.classify.paper.classes import second_moment
from mtbayes.classify.paper.groups import Groups
from mtbayes.classify.paper.label_noise import ScoreMixture, looks_surprising, losses_by_counts
from mtbayes.classify.paper.message_passing import (
    Outcome,
    Posterior,
    beliefs_from_labels,
    held_out_losses,
    held_out_scores,
    infer_means,
)
from mtbayes.classify.paper.orientation import best_names, oriented_run, oriented_start
from mtbayes.classify.paper.rows import ScaledRows
from mtbayes.classify.paper.spectral import Spike, facing_the_classes, further_spike_p_value, top_spike
from mtbayes.theory.problem import useless_noise
from mtbayes.theory.simplex import corners

# The log-likelihood ratio for wrong labels that makes them worth a run, and the one that keeps that run.
_HINT, _PROOF = 1.0, 5.0
_FEWEST_LABELS = 8
_FEWEST_ROWS = 100  # with fewer, the tests of the model cannot tell wrong labels from classes of other shapes
_FAINT_VARIANCE = 0.5  # that the classes add to the scores, whose noise has variance 1
_WELL_AIMED = 0.5  # the squared cosine of W with the class mean
_SPIKE_LEVEL, _SPIKE_SURPLUS = 0.05, 1.3
_FURTHER_SPIKE_LEVEL = 0.002
_LIKELY_SUBGROUPS = 0.8
_QUICK_STEPS = 12  # of Lanczos iteration: enough for a spike that is worth a run
_SLACK, _STANDARD_ERRORS = 1.0, 2.0  # on the total log loss of the held-out labels
_CREDIBLE_NOISE = 0.8  # of the noise that makes labels useless; more than this needs strong support


def reconsidered(
    tasks: list[ScaledRows], groups: Groups, first: Outcome, learning: Bools, rng: np.random.Generator
) -> tuple[list[ScaledRows], Outcome]:
    """Return the tasks, with their labels doubted where wrong ones are proved, and the run to keep."""
    if groups.blind.all():
        return tasks, first
    # A run whose means ran away has found nothing that the labels alone do not show.
    so_far = (
        infer_means(tasks, groups.correlation, beliefs_from_labels(tasks))
        if np.isinf(first.change)
        else first.posterior
    )
    spikes = _overlooked_spikes(tasks, so_far, rng)
    hint = _HINT + np.log(len(tasks))
    doubted = np.array(
        [
            _noise_can_be_estimated(rows) and (t in spikes or _hints_at_wrong_labels(rows, so_far, t, hint))
            for t, rows in enumerate(tasks)
        ]
    )
    if not ((spikes or doubted.any()) and labeled_noise_is_isotropic(tasks)):
        return tasks, first
    # Rows in more groups than there are classes also go against their labels, and those labels are right.
    for t in np.flatnonzero(doubted).tolist():
        if further_spike_p_value(tasks[t], rng) < _FURTHER_SPIKE_LEVEL:
            return tasks, first
    while True:
        doubting = [
            replace(rows, labels_doubted=True) if doubt else rows
            for rows, doubt in zip(tasks, doubted, strict=True)
        ]
        spikes = {t: spike for t, spike in spikes.items() if learning[t] and len(doubting[t].soft_rows)}
        if not (spikes or doubted.any()):
            return tasks, first
        start = oriented_start(doubting, groups, so_far.beliefs, spikes)
        second = oriented_run(doubting, groups, start, learning)
        if not (second.settled and follows_model(doubting, second.posterior, learning)):
            return tasks, first
        proved = np.array(
            [doubt and _is_proved(doubting[t], second.posterior, t) for t, doubt in enumerate(doubted)]
        )
        if (proved == doubted).all():
            refuted = _plainly_worse(_losses(doubting, second.posterior), _losses(tasks, so_far))
            return (tasks, first) if refuted else (doubting, second.after(first))
        doubted = proved


def _noise_can_be_estimated(rows: ScaledRows) -> bool:
    enough = rows.n_labeled >= _FEWEST_LABELS and len(rows) >= _FEWEST_ROWS
    return enough and bool(np.isnan(rows.given_label_noise))


def _overlooked_spikes(
    tasks: list[ScaledRows], posterior: Posterior, rng: np.random.Generator
) -> dict[int, Spike]:
    """Find the tasks whose rows show a stronger signal than the run found in them."""
    spikes = {}
    for t, rows in enumerate(tasks):
        shares = posterior.beliefs.shares[t]
        mean = rows.centred * shares @ rows.corners
        found = np.vdot(second_moment(shares) - np.outer(mean, mean), posterior.overlap[t]) / len(mean)
        may_change = len(rows.soft_rows) or _noise_can_be_estimated(rows)
        had_its_spike = rows.n_classes == 2 and not rows.n_labeled
        # Once W points the right way, the spread of the scores shows all that a spike would.
        astray = posterior.mean_overlap[t] < _WELL_AIMED * posterior.signal[t, t]
        if may_change and not had_its_spike and astray and found < _FAINT_VARIANCE:
            spike = top_spike([rows], rng, _QUICK_STEPS)
            shown = np.vdot(spike.means, spike.means) / len(mean) * 2 / rows.n_classes
            if spike.p_value < _SPIKE_LEVEL / len(tasks) and shown > _SPIKE_SURPLUS * found:
                spikes[t] = _named_after(facing_the_classes(spike, [rows], rng), posterior.means[t])
    return spikes


def _named_after(spike: Spike, means: Floats) -> Spike:
    """Name its classes as the first run did, which had heard the labels and the other tasks."""
    codes = corners(len(means) + 1)
    return spike.turned(codes.T @ codes[best_names(codes @ means @ spike.means.T @ codes.T)] / 2)


def _hints_at_wrong_labels(rows: ScaledRows, posterior: Posterior, task: int, enough: float) -> bool:
    seen = _scores_overlap_and_shares(rows, posterior, task)
    has_signal = posterior.mean_overlap[task] > 0
    return bool(
        has_signal and looks_surprising(rows.labels, *seen) and ScoreMixture(rows, *seen).is_noisy(enough)
    )


def _scores_overlap_and_shares(
    rows: ScaledRows, posterior: Posterior, task: int
) -> tuple[Floats, Floats, Floats]:
    return (
        held_out_scores(rows, posterior, task, slice(None)),
        posterior.overlap[task],
        posterior.beliefs.shares[task],
    )


def _is_proved(rows: ScaledRows, posterior: Posterior, task: int) -> bool:
    """Test for wrong labels. They must go with the groups found, which are otherwise not their classes."""
    losses = held_out_losses(rows, posterior, task)
    by_counts_alone = losses_by_counts(rows)
    least_noise = posterior.beliefs.label_noise[task] - 0.5 / np.sqrt(rows.n_labeled)
    if least_noise <= _CREDIBLE_NOISE * useless_noise(rows.n_classes):
        agree = not _plainly_worse(losses, by_counts_alone)
    else:
        agree = _plainly_worse(by_counts_alone, losses)
    return (
        agree
        and bool(posterior.mean_overlap[task] > 0)
        and chance_of_subgroups(rows, posterior, task) < _LIKELY_SUBGROUPS
        and ScoreMixture(rows, *_scores_overlap_and_shares(rows, posterior, task)).is_noisy(_PROOF)
    )


def _plainly_worse(losses: Floats, rival_losses: Floats) -> bool:
    excess = losses - rival_losses
    return bool(excess.sum() > _SLACK + _STANDARD_ERRORS * excess.std() * np.sqrt(len(excess)))


def _losses(tasks: list[ScaledRows], posterior: Posterior) -> Floats:
    return np.concatenate([held_out_losses(rows, posterior, t) for t, rows in enumerate(tasks)])
