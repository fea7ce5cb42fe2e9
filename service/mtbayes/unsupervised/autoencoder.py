"""An auto-encoder: a network trained to give back its input through a narrow middle layer.

scikit-learn's network cannot leave that layer linear, and stopping it between passes doubles its time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats
from mtbayes.unsupervised.geometry import column_variances
from mtbayes.unsupervised.limits import require_affordable, require_components
from mtbayes.unsupervised.reduction import Reducer, Reduction

LEARNING_RATES = (1e-2, 3e-3, 1e-3)  # each is used until the loss stalls
PATIENCE_STEPS = 500  # a stall is this many steps, and at least 3 passes, that gain less than TOLERANCE
TOLERANCE = 0.02
NEGLIGIBLE_LOSS = 1e-3  # the rows have a variance of 1


@dataclass(frozen=True)
class Autoencoder(Reducer):
    """From (x - offset) / unit - mean, the four layers in order, with tanh after each hidden one.

    A layer maps h to h @ layer[:-1] + layer[-1]. The codes come out of the second.
    """

    mean: Floats  # (D,)
    encoder_hidden: Floats  # (D + 1, H)
    encoder_output: Floats  # (H + 1, K)
    decoder_hidden: Floats  # (K + 1, H)
    decoder_output: Floats  # (H + 1, D)

    @property
    def n_components(self) -> int:
        return int(self.encoder_output.shape[1])

    def encode(self, rows: Floats) -> Floats:
        return _activations(rows - self.mean, [self.encoder_hidden, self.encoder_output])[-1]

    def decode(self, codes: Floats) -> Floats:
        return _activations(codes, [self.decoder_hidden, self.decoder_output])[-1] + self.mean


def fit_autoencoder(
    rows: Floats, n_components: int, *, hidden_units: int = 64, max_iterations: int = 1000, seed: int = 0
) -> Reduction:
    """Minimise the squared error, in at most `max_iterations` passes over the rows."""
    n_rows, n_columns = rows.shape
    require_components(n_components, min(n_columns, hidden_units), "the columns or the hidden units")
    require_affordable(
        "an auto-encoder",
        cells=max(n_rows, 8 * n_columns) * hidden_units,
        operations=6 * n_rows * (n_columns + n_components + 50) * hidden_units * 100,
        advice="Send fewer rows, or use fewer hidden units.",
    )
    rng = np.random.default_rng(seed)
    mean, unit = rows.mean(axis=0), np.sqrt(column_variances(rows).mean())
    layers = []
    for n_in, n_out in pairwise([n_columns, hidden_units, n_components, hidden_units, n_columns]):
        bound = np.sqrt(6 / (n_in + n_out))  # Glorot's start
        layers.append(rng.uniform(-bound, bound, (n_in + 1, n_out)).astype(np.float32))
    converged = _train(layers, ((rows - mean) / unit).astype(np.float32), max_iterations, rng)

    first, second, third, last = (layer.astype(float) for layer in layers)
    first[:-1] /= unit
    model = Autoencoder(mean, first, second, third, last * unit)
    return Reduction(model, model.encode(rows), converged)


def _activations(rows: Floats, layers: Sequence[Floats]) -> list[Floats]:
    """Return the input, then each layer's output. Every other layer, from the first, is a hidden one."""
    activations = [rows]
    for depth, layer in enumerate(layers):
        output = activations[-1] @ layer[:-1]
        output += layer[-1]
        activations.append(output if depth % 2 else np.tanh(output, out=output))
    return activations


def loss_and_gradients(rows: Floats, layers: Sequence[Floats]) -> tuple[float, list[Floats]]:
    """Return the sum of squared errors, and the gradient of half of it for each layer."""
    activations = _activations(rows, layers)
    error = activations[-1] - rows
    loss, gradients = float(np.vdot(error, error)), []
    for depth in reversed(range(len(layers))):
        gradients.append(np.vstack([activations[depth].T @ error, error.sum(axis=0)]))
        if depth:
            error = error @ layers[depth][:-1].T
        if depth % 2:
            error *= 1 - activations[depth] ** 2
    return loss, gradients[::-1]


def _train(layers: list[Floats], rows: Floats, max_passes: int, rng: np.random.Generator) -> bool:
    """Adam, in place. Returns whether the loss stalled at the smallest learning rate."""
    n_batches = max(1, len(rows) // int(np.clip(len(rows) // 10, 32, 200)))
    patience = max(3, PATIENCE_STEPS // n_batches)
    # A step moves every weight about equally, so a layer with many inputs needs shorter ones.
    paces = [min(1, 64 / len(layer)) for layer in layers]
    drifts, powers = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    rates, losses, step = list(LEARNING_RATES), [], 0
    for done in range(max_passes):
        progress.checkpoint(done / max_passes)
        total = 0.0
        for batch in np.array_split(rng.permutation(len(rows)), n_batches):
            step += 1
            loss, gradients = loss_and_gradients(rows[batch], layers)
            total += loss
            rate = rates[0] * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            for layer, gradient, drift, power, pace in zip(
                layers, gradients, drifts, powers, paces, strict=True
            ):
                drift += 0.1 * (gradient - drift)
                power += 0.001 * (gradient**2 - power)
                layer -= pace * rate * drift / (np.sqrt(power) + 1e-6)
        losses.append(total / rows.size)
        if len(losses) > patience and min(losses[-patience:]) > (1 - TOLERANCE) * min(losses[:-patience]):
            rates, losses = rates[1:], losses[-1:]
        if not rates or losses[-1] < NEGLIGIBLE_LOSS:
            return True
    return False
