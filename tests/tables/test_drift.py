"""Warnings on simulated rows: seldom for those like the training rows, and by name for those that are not."""

import numpy as np
import pytest

from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Coded, Table

NAMES = ["age", "income", "debt", "flag", "reading"]


def draw(n_rows, seed, tasks=None):
    """One small task lies apart from the others in age."""
    rng = np.random.default_rng(seed)
    tasks = (rng.random(n_rows) < 0.02).astype(int) if tasks is None else np.full(n_rows, tasks)
    numbers = [
        rng.normal(35 + 45 * tasks, 5),
        rng.lognormal(8, 1, n_rows),
        rng.exponential(500, n_rows) * (rng.random(n_rows) < 0.3),
        rng.random(n_rows) < 0.1,
        np.where(rng.random(n_rows) < 0.2, np.nan, rng.standard_t(3, n_rows)),
    ]
    return Table(
        np.column_stack(numbers),
        NAMES,
        {"shop": Coded.of([f"s{code}" for code in rng.zipf(2.5, n_rows)])},
        tasks=Coded(["large", "small"], tasks),
        fill=True,
        dates={"day": 1.7e9 * (1 + seed) + 1e7 * rng.random(n_rows)},
        texts={"note": np.full(n_rows, "all is well", object)},
    )


ENCODING = Encoding.learn(draw(1500, 0))


def warnings(table):
    return " ".join(ENCODING.warnings(ENCODING.features(table)))


@pytest.mark.parametrize("n_rows", [1, 5, 100, 2000])
def test_ordinary_rows_of_any_task_and_later_dates_are_seldom_warned_of(n_rows):
    warned = [bool(warnings(draw(n_rows, seed, [None, 0, 1][seed % 3]))) for seed in range(1, 201)]
    assert np.mean(warned) <= 0.01


@pytest.mark.parametrize(("name", "factor"), [*((name, 12) for name in NAMES), ("age", 1 / 12)])
def test_a_column_in_another_unit_is_named_alone(name, factor):
    for seed in range(1, 11):
        table = draw(100, seed)
        table.features[:, NAMES.index(name)] *= factor
        assert warnings(table).startswith(f"Column '{name}' is far")
        assert warnings(table).count("Column") == 1


@pytest.mark.parametrize("odd", [slice(None, None, 10), slice(-2000, None)], ids=["periodic", "last"])
def test_a_tenth_of_many_rows_outside_the_bulk_is_counted_exactly(odd):
    rng = np.random.default_rng(0)
    encoding, rows = Encoding.learn(Table(rng.normal(size=(1000, 3)))), rng.uniform(-1, 1, (20_000, 3))
    assert not encoding.warnings(encoding.features(Table(rows)))
    rows[odd, 1] = 6
    [warning] = encoding.warnings(encoding.features(Table(rows)))
    assert "2,000 of 20,000 rows" in warning


def test_one_row_is_enough():
    table = draw(1, 1)
    table.features[0] = [12 * 35, np.nan, 0, 0, np.nan]
    table.texts["note"][0] = ""
    found = warnings(table)
    assert all(part in found for part in ("'age' is far", "'income' is empty", "'note' is empty"))
    assert "reading" not in found


def test_zeros_do_not_hide_the_one_cell_that_shows_another_unit():
    table = draw(10, 1)
    table.features[:, NAMES.index("flag")] = [12] + [0] * 9
    assert warnings(table).startswith("Column 'flag' is far from its usual values in 1 of 10")


def test_new_categories_and_gaps_count_once_they_are_most_of_the_rows():
    table = draw(50, 1)
    table.categories["shop"] = Coded.of([f"new{row}" for row in range(50)])
    table.features[:, 4] = table.features[:2, 1] = np.nan
    found = warnings(table)
    assert "'shop' has a category that training never saw in 50 of 50" in found
    assert "'reading' is empty in 50 of 50" in found
    assert "income" not in found


def test_wide_counts_are_seldom_warned_of_and_many_columns_make_few_sentences():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-3, 1.5, 2000) * rng.gamma(1, 1, (500, 2000))).astype(float)
    encoding = Encoding.learn(Table(counts[:200]))
    rows = encoding.features(Table(counts[200:]))
    assert np.mean([bool(encoding.warnings(rows[at : at + 1])) for at in range(300)]) <= 0.01
    assert encoding.warnings(rows) == []
    assert len(encoding.warnings(encoding.features(Table(counts[200:] + 1e4)))) == 6
