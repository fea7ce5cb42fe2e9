"""NMF under the Kullback-Leibler loss, which takes each cell for a Poisson count. Its parts are topics.

The updates are Lee and Seung's, over the filled cells alone. scikit-learn's take several times as long, and
the process that answers single rows cannot spare the time to load it.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Sparse
from mtbayes.unsupervised.limits import require_affordable
from mtbayes.unsupervised.nmf import fit_nmf, require_non_negative
from mtbayes.unsupervised.reduction import Reducer, Reduction

TOLERANCE = 3e-4  # on the relative fall of the loss in CHECK_EVERY updates
CHECK_EVERY = 10
STARTING_ITERATIONS = 20
ENCODING_UPDATES = 60
BLOCK_CELLS = 2**17
TINY = 1e-12  # keeps every entry positive, as one of 0 could never grow again


@dataclass(frozen=True)
class Topics(Reducer):
    """The codes of x are the c >= 0 under which x / unit is likeliest as Poisson counts of c @ components."""

    components: Floats  # (K, D), each adding up to 1

    @property
    def n_components(self) -> int:
        return len(self.components)

    def encode(self, rows: Floats | Sparse) -> Floats:
        require_non_negative(rows)
        counts, columns = _as_sparse(rows), np.ascontiguousarray(self.components.T)
        codes = np.ones((counts.shape[0], self.n_components))
        for _ in range(ENCODING_UPDATES):
            codes *= _ratios(counts, codes, columns) @ columns
        return codes

    def decode(self, codes: Floats) -> Floats:
        return codes @ self.components


def fit_topics(
    rows: Floats | Sparse, n_components: int, *, max_iterations: int = 1000, seed: int = 0
) -> Reduction:
    """Start from a rough fit of the squared error. The most used topic comes first."""
    require_non_negative(rows)
    require_affordable(
        "NMF", cells=n_components * rows.shape[1], operations=0, advice="Ask for fewer components."
    )
    counts = _as_sparse(rows)
    used = np.union1d(counts.indices, range(min(n_components, counts.shape[1])))  # many columns may be empty
    counts = counts[:, used]
    start = fit_nmf(counts, n_components, max_iterations=STARTING_ITERATIONS, seed=seed, start="nndsvd")
    assert start.components is not None
    unit = counts.data.mean()  # so that single precision serves for any data
    counts = (counts / unit).astype(np.float32)
    codes, columns = (
        np.ascontiguousarray(factor + 0.1 * factor.mean(), np.float32)
        for factor in (start.embedding / unit, start.components.T)
    )
    loss, converged = np.inf, False
    for iteration in range(1, max_iterations + 1):
        progress.checkpoint(iteration / max_iterations)
        codes = codes * (_ratios(counts, codes, columns) @ columns) / columns.sum(axis=0) + TINY
        ratios = _ratios(counts, codes, columns)
        columns = columns * (ratios.T @ codes) / codes.sum(axis=0) + TINY
        if iteration % CHECK_EVERY == 0:
            # After an update the totals of the counts and of their means agree, which leaves this term.
            previous, loss = loss, float(np.sum(counts.data * np.log(ratios.data + TINY), dtype=float))
            if converged := previous - loss <= TOLERANCE * abs(loss):
                break
    sizes = columns.sum(axis=0, dtype=float)
    order = np.argsort(-codes.sum(axis=0) * sizes)
    components = np.zeros((n_components, rows.shape[1]))
    components[:, used] = (columns / sizes).T[order]
    model = Topics(components)
    return Reduction(model, model.encode(rows), converged, model.components)


def relevance(topics: Floats, codes: Floats) -> Floats:
    """(K, D): how much each column adds to a topic's divergence from the mean. Common words add little."""
    overall = codes.sum(axis=0) @ topics / codes.sum()
    return np.asarray(topics * np.log((topics + TINY) / (overall + TINY)))


def _as_sparse(rows: Floats | Sparse) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array(rows, dtype=float)


def _ratios(counts: Sparse, codes: Floats, columns: Floats) -> Sparse:
    """Return each filled cell over its mean, which is codes @ columns.T."""
    progress.checkpoint()
    rows = np.repeat(np.arange(len(codes)), np.diff(counts.indptr))
    means, step = np.empty(len(rows), codes.dtype), max(1024, BLOCK_CELLS // codes.shape[1])
    for block in (slice(at, at + step) for at in range(0, len(rows), step)):
        factors = codes.take(rows[block], axis=0), columns.take(counts.indices[block], axis=0)
        np.einsum("ij,ij->i", *factors, out=means[block])
    means += np.finfo(means.dtype).tiny ** 0.5
    return type(counts)((counts.data / means, counts.indices, counts.indptr), counts.shape)
