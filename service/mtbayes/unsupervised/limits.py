"""Sizes past which a method is refused, before the memory or the time is spent."""

from mtbayes.errors import TooLarge, UnsuitableData

MAX_CLUSTERS = 200
MAX_DENSE_ROWS = 5_000  # an N x N matrix: 200 MB, of which a few copies are made
MAX_PAIRWISE_ROWS = 15_000  # half such a matrix, once: 900 MB
MAX_CELLS = 50_000_000  # any other working array: 400 MB
MAX_OPERATIONS = 2e12  # multiplications in a typical run: minutes on one core


def require_at_most(size: float, limit: float, what: str, advice: str) -> None:
    if size > limit:
        raise TooLarge(f"{what} is {size:,.0f}, and the limit is {limit:,.0f}. {advice}")


def require_affordable(method: str, *, cells: float, operations: float, advice: str) -> None:
    """`cells` is the size of the method's largest array, and `operations` that of a typical run."""
    require_at_most(cells, MAX_CELLS, f"The number of cells that {method} would hold", advice)
    require_at_most(operations, MAX_OPERATIONS, f"The number of operations that {method} would take", advice)


def require_components(n_components: int, available: int, what: str) -> None:
    if n_components > available:
        raise UnsuitableData(
            f"n_components is {n_components}, more than {what} ({available}). Ask for fewer."
        )
