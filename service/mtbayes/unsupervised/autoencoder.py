"""An auto-encoder: a network trained to give back its input through a narrow middle layer."""

from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats
from mtbayes.unsupervised.limits import require_affordable, require_components
from mtbayes.unsupervised.reduction import Reducer, Reduction

LEARNING_RATE = 4e-3
PATIENCE_STEPS = 800  # training stops once this many steps, and 10 epochs, gain less than TOLERANCE
TOLERANCE = 0.01
NEGLIGIBLE_LOSS = 1e-3  # the rows have a variance of 1


@dataclass(frozen=True)
class Autoencoder(Reducer):
    """From (x - offset) / unit - mean, the four layers in order, with tanh after all but the last.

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
        hidden = np.tanh(_affine(rows - self.mean, self.encoder_hidden))
        return np.tanh(_affine(hidden, self.encoder_output))

    def decode(self, codes: Floats) -> Floats:
        return _affine(np.tanh(_affine(codes, self.decoder_hidden)), self.decoder_output) + self.mean


def _affine(rows: Floats, layer: Floats) -> Floats:
    result: Floats = rows @ layer[:-1] + layer[-1]
    return result


def fit_autoencoder(
    rows: Floats, n_components: int, *, hidden_units: int = 64, max_iterations: int = 1000, seed: int = 0
) -> Reduction:
    """Minimise the squared error with Adam, for at most `max_iterations` passes over the rows."""
    from sklearn.neural_network import MLPRegressor

    require_components(n_components, min(rows.shape[1], hidden_units), "the columns or the hidden units")
    require_affordable(
        "an auto-encoder",
        cells=max(rows.shape) * hidden_units,
        operations=6 * len(rows) * (rows.shape[1] + n_components + 50) * hidden_units * 100,
        advice="Send fewer rows, or use fewer hidden units.",
    )
    mean, unit = rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean())
    inputs = ((rows - mean) / unit).astype(np.float32)
    targets = inputs if inputs.shape[1] > 1 else inputs[:, 0]
    batch = min(len(rows), int(np.clip(len(rows) // 10, 32, 200)))
    patience = max(10, PATIENCE_STEPS * batch // len(rows))
    network = MLPRegressor(
        hidden_layer_sizes=(hidden_units, n_components, hidden_units),
        activation="tanh",
        batch_size=batch,
        learning_rate_init=LEARNING_RATE,
        random_state=np.random.RandomState(seed),  # a number would repeat the same shuffle at every pass
    )
    converged = False
    for epoch in range(max_iterations):
        progress.checkpoint(epoch / max_iterations)
        losses = network.partial_fit(inputs, targets).loss_curve_
        stalled = epoch >= patience and min(losses[-patience:]) > (1 - TOLERANCE) * min(losses[:-patience])
        if converged := bool(stalled or losses[-1] < NEGLIGIBLE_LOSS):
            break

    layers = [
        np.vstack(layer, dtype=float) for layer in zip(network.coefs_, network.intercepts_, strict=True)
    ]
    layers[0][:-1] /= unit
    layers[-1] *= unit
    model = Autoencoder(mean, *layers)
    return Reduction(model, model.encode(rows), converged)
