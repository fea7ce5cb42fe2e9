"""The smallest eigenvalues of a graph's Laplacian: L v = lambda M v, with L = D - W.

M is D for the normalised Laplacian, whose eigenvalues are those of I - D^-1/2 W D^-1/2, and I for the plain.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.graphs import Graph

DIRECT_NODES = 400  # up to here a dense eigensolver is the fastest
SHIFT = 1e-6  # makes the Laplacian invertible, for the preconditioner only
TOLERANCE = 1e-6  # on residuals, for a Laplacian scaled to a mean diagonal of 1
MAX_ITERATIONS = 300


@dataclass(frozen=True)
class Spectrum:
    components: Ints  # (N,) the connected component of each node, from the largest to the smallest
    masses: Floats  # (N,) the diagonal of M
    values: Floats  # (E,) ascending: a 0 for each component, then the others
    vectors: Floats  # (N, E), orthonormal under M
    converged: bool


def smallest_eigenpairs(graph: Graph, count: int, *, normalized: bool, seed: int) -> Spectrum:
    """Each connected component is solved alone, since repeated zeros are what defeats iterative solvers."""
    components = _components(graph)
    degrees = graph.sum(axis=1)
    masses = np.where(degrees > 0, degrees, degrees.mean()) if normalized else np.ones(len(degrees))
    count = min(count, len(degrees))
    n_components = min(count, int(components.max()) + 1)
    rng = np.random.default_rng(seed)

    pairs: list[tuple[float, Ints, Floats]] = []
    converged = True
    for component in range(n_components):
        nodes: Ints = np.flatnonzero(components == component)
        roots = np.sqrt(masses[nodes])
        pairs.append((0.0, nodes, np.full(len(nodes), 1 / np.linalg.norm(roots))))
        if wanted := min(count - n_components, len(nodes) - 1):
            part = graph if len(nodes) == len(degrees) else graph[nodes][:, nodes]
            values, vectors, solved = _solve_connected(part, roots, wanted, rng)
            pairs += [(value, nodes, vector / roots) for value, vector in zip(values, vectors.T, strict=True)]
            converged &= solved

    pairs = sorted(pairs, key=lambda pair: pair[0])[:count]
    vectors = np.zeros((len(degrees), count))
    for column, (_, nodes, vector) in enumerate(pairs):
        vectors[nodes, column] = vector
    return Spectrum(components, masses, np.array([pair[0] for pair in pairs]), vectors, converged)


def _components(graph: Graph) -> Ints:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    _, components = connected_components(csr_array(graph > 0), directed=False)
    by_size: Ints = np.argsort(np.argsort(-np.bincount(components), kind="stable"))[components]
    return by_size


def _solve_connected(
    graph: Graph, roots: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats, bool]:
    """Find `count` eigenpairs after the first of M^-1/2 L M^-1/2, with `roots` the diagonal of M^1/2."""
    from scipy.linalg import eigh
    from scipy.sparse import diags_array, issparse
    from scipy.sparse.linalg import lobpcg

    progress.checkpoint()
    unscale = diags_array(1 / roots)
    laplacian = unscale @ (diags_array(graph.sum(axis=1)) - graph) @ unscale
    unit = laplacian.diagonal().mean()
    laplacian /= unit
    if len(roots) <= max(DIRECT_NODES, 10 * count):
        # Lifting the known first eigenvector out of the way keeps it apart from others that are nearly 0.
        lift = 3 * laplacian.diagonal().max() * np.outer(roots, roots) / (roots @ roots)
        values, vectors = eigh(laplacian + lift, subset_by_index=(0, count - 1))
        return np.maximum(values * unit, np.finfo(float).tiny), vectors, True

    approximate_inverse = (_multigrid if issparse(laplacian) else _cholesky)(laplacian, roots)

    def precondition(residuals: Floats) -> Floats:
        progress.checkpoint()
        return approximate_inverse(residuals)

    values, vectors = lobpcg(
        laplacian,
        rng.standard_normal((len(roots), count)),
        M=precondition,
        Y=roots[:, None],
        tol=TOLERANCE,
        maxiter=MAX_ITERATIONS,
        largest=False,
    )
    worst_residual = np.linalg.norm(laplacian @ vectors - vectors * values, axis=0).max()
    return np.maximum(values * unit, np.finfo(float).tiny), vectors, bool(worst_residual < 10 * TOLERANCE)


def _multigrid(laplacian: Graph, null_vector: Floats) -> Callable[[Floats], Floats]:
    from pyamg import smoothed_aggregation_solver
    from scipy.sparse import csr_array, eye_array

    shifted = csr_array(laplacian + SHIFT * eye_array(len(null_vector)))
    shifted.indices, shifted.indptr = shifted.indices.astype(np.int32), shifted.indptr.astype(np.int32)
    solver = smoothed_aggregation_solver(
        shifted,
        B=null_vector[:, None],
        smooth=("jacobi", {"weighting": "local"}),  # the default weighting draws on NumPy's global seed
        improve_candidates=None,
        presmoother=("gauss_seidel", {"sweep": "forward"}),
        postsmoother=("gauss_seidel", {"sweep": "backward"}),
        max_coarse=100,
    )
    return solver.aspreconditioner().matmat  # type: ignore[no-any-return]


def _cholesky(laplacian: Floats, _: Floats) -> Callable[[Floats], Floats]:
    from scipy.linalg import cho_factor, cho_solve

    shifted = laplacian.copy(order="F")
    shifted[np.diag_indices_from(shifted)] += SHIFT
    factor = cho_factor(shifted, overwrite_a=True, check_finite=False)
    return lambda residuals: cho_solve(factor, residuals, check_finite=False)
