"""Seeded tables with and without clusters, shared by the benchmark and the tests."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn import datasets

from mtbayes.arrays import Floats, Ints

N_ROWS = 400
BUNDLED = ("wine", "iris", "breast_cancer", "digits")  # with scikit-learn
Rng = np.random.Generator


def _correlated(rng: Rng) -> Floats:
    return rng.normal(size=(N_ROWS, 10)) @ rng.normal(size=(10, 10))


def _duplicated(rows: Floats, rng: Rng) -> Floats:
    return rows[rng.integers(len(rows), size=N_ROWS)]


NOISES: dict[str, Callable[[Rng], Floats]] = {
    "square": lambda rng: rng.random((N_ROWS, 2)),
    "strip": lambda rng: rng.random((N_ROWS, 2)) * [10, 1],
    "correlated": _correlated,
    "500 dimensions": lambda rng: rng.normal(size=(N_ROWS, 500)),
    "rounded": lambda rng: np.round(rng.normal(size=(N_ROWS, 2)) * 1.5),
    "Likert": lambda rng: rng.integers(1, 6, (N_ROWS, 5)).astype(float),
    "log-normal": lambda rng: rng.lognormal(size=(N_ROWS, 3)),
    "Student t": lambda rng: rng.standard_t(3, (N_ROWS, 3)),
    "binary": lambda rng: rng.integers(0, 2, (N_ROWS, 8)).astype(float),
    "duplicated": lambda rng: _duplicated(rng.normal(size=(N_ROWS // 5, 3)), rng),
    "duplicated integers": lambda rng: _duplicated(rng.integers(0, 10, (N_ROWS // 5, 3)).astype(float), rng),
}


def blobs(rng: Rng, centres: list[list[float]], sizes: list[int]) -> tuple[Floats, Ints]:
    """Round clusters with a standard deviation of 1."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.array(centres)[labels] + rng.normal(size=(len(labels), len(centres[0]))), labels


def tilted(rng: Rng, n_clusters: int = 2) -> tuple[Floats, Ints]:
    """Clusters eight times as long as wide, side by side 6 deviations apart, at a random angle."""
    rows, labels = blobs(rng, [[0, 6 * i] for i in range(n_clusters)], [N_ROWS // n_clusters] * n_clusters)
    return rows * [8, 1] @ np.linalg.qr(rng.normal(size=(2, 2)))[0], labels


def rings(rng: Rng, n_rows: int = N_ROWS) -> tuple[Floats, Ints]:
    return datasets.make_circles(n_rows, factor=0.5, noise=0.05, random_state=rng.integers(2**31))


def moons(rng: Rng, n_rows: int = N_ROWS) -> tuple[Floats, Ints]:
    return datasets.make_moons(n_rows, noise=0.06, random_state=rng.integers(2**31))


def real(name: str, rng: Rng | None = None) -> tuple[Floats, Ints]:
    """iris, wine (standardised) or digits; with `rng`, up to N_ROWS of the rows in random order."""
    rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "wine":
        rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    kept = slice(None) if rng is None else rng.permutation(len(rows))[:N_ROWS]
    return rows[kept], labels[kept]


def penguins() -> pd.DataFrame:
    """The Palmer penguins, collected by Kristen Gorman and the Palmer Station LTER, and given out as CC0."""
    return pd.read_csv(Path(__file__).parent.parent / "examples/penguins.csv").rename(
        columns={"species": "label"}
    )


def familiar_tables() -> dict[str, pd.DataFrame]:
    """Five real tables of measurements in their own units, each with a column `label`."""
    loaded = {name: getattr(datasets, f"load_{name}")(as_frame=True) for name in BUNDLED}
    tables = {name: one.data.assign(label=one.target) for name, one in loaded.items()}
    return {"penguins": penguins().drop(columns=["island", "sex"]), **tables}


def with_category(rows: Floats, rng: Rng) -> dict:
    """The fields of a request for these rows beside a coin flip, or a weekday drawn at random."""
    values = rng.integers(rng.choice([2, 7]), size=len(rows)).astype(str).tolist()
    return {"features": rows.tolist(), "categories": [{"name": "chance", "values": values}]}


def with_holes(rows: Floats, rng: Rng) -> dict:
    """Likewise, with half of the columns missing in 30% of the rows, or else with 15% of the cells."""
    together = np.outer(rng.random(len(rows)) < 0.3, np.arange(rows.shape[1]) % 2)
    missing = together if rng.random() < 0.5 else rng.random(rows.shape) < 0.15
    return {"features": np.where(missing, None, rows).tolist()}


TOPICS = [
    ["goal", "match", "team", "coach", "score", "league", "season", "striker"],
    ["oven", "flour", "butter", "bake", "dough", "sugar", "recipe", "whisk"],
    ["bond", "yield", "bank", "loan", "shares", "market", "profit", "rate"],
]


def texts(rng: Rng, n_rows: int = 150) -> tuple[list[str], Ints]:
    """Each has five words of one topic among about ten that any might have."""
    labels, common = np.arange(n_rows) % 3, ["the", "the", "the", "a", "of", "and", "was", "to", "in", "very"]
    drawn = ([*rng.choice(TOPICS[label], 5), *rng.choice(common, rng.integers(7, 14))] for label in labels)
    return [" ".join(rng.permutation(words)) for words in drawn], labels


def counts(rng: Rng, n_rows: int = 150, n_columns: int = 600) -> tuple[Ints, Ints]:
    """Bags of words of three topics, in lengths that differ tenfold."""
    labels, topics = np.arange(n_rows) % 3, rng.dirichlet(np.full(n_columns, 0.1), 3)
    return rng.poisson(rng.uniform(20, 200, (n_rows, 1)) * (topics[labels] + topics.mean(axis=0)) / 2), labels


def as_sparse(rows: Floats) -> dict:
    """The field of a request that sends these rows as sparse ones."""
    matrix = csr_array(rows)
    arrays = {name: getattr(matrix, name).tolist() for name in ("data", "indices", "indptr")}
    return {"sparse": arrays | {"n_columns": rows.shape[1]}}


# Each signal, with the method that it is meant for.
SIGNALS: dict[str, tuple[str, Callable[[Rng], tuple[Floats, Ints]]]] = {
    "two blobs 4 sd apart": ("kmeans", lambda rng: blobs(rng, [[0, 0], [4, 0]], [200, 200])),
    "three blobs": ("kmeans", lambda rng: blobs(rng, [[0, 0], [5, 0], [2.5, 4.3]], [134, 133, 133])),
    "90/10 split at 8 sd": ("kmeans", lambda rng: blobs(rng, [[0, 0], [8, 0]], [360, 40])),
    "iris": ("kmeans", lambda rng: real("iris", rng)),
    "standardised wine": ("kmeans", lambda rng: real("wine", rng)),
    "digits": ("kmeans", lambda rng: real("digits", rng)),
    "rings": ("spectral", rings),
    "moons": ("spectral", moons),
    "two tilted clusters": ("gaussian_mixture", tilted),
    "three tilted clusters": ("gaussian_mixture", lambda rng: tilted(rng, 3)),
}


def sparse_mixtures(
    rng: Rng, n_rows: int, n_columns: int, n_atoms: int, n_used: int = 3
) -> tuple[Floats, Floats]:
    """Rows that each mix `n_used` of the unit atoms, with a little noise; and those atoms."""
    atoms = rng.normal(size=(n_atoms, n_columns))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    used = rng.random((n_rows, n_atoms)).argsort(axis=1) < n_used
    return (used * rng.normal(size=used.shape)) @ atoms + 0.01 * rng.normal(size=(n_rows, n_columns)), atoms


def share_recovered(planted: Floats, learned: Floats) -> float:
    """The share of planted atoms that have a learned one within a cosine of 0.99."""
    directions = learned / np.linalg.norm(learned, axis=1, keepdims=True)
    return float(np.mean(np.abs(planted @ directions.T).max(axis=1) > 0.99))
