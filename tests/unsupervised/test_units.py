import numpy as np
import pytest

from benchmarks import shapes
from mtbayes.unsupervised.units import choose_units

RNG = np.random.default_rng(0)
EMBEDDINGS = RNG.normal(size=(300, 100)) / np.sqrt(np.arange(1, 101))


@pytest.mark.parametrize(
    "rows",
    [
        shapes.real("digits")[0],
        EMBEDDINGS,
        RNG.poisson(np.geomspace(0.01, 30, 60), (300, 60)),
        RNG.poisson(np.geomspace(5, 500, 12), (300, 12)),
        shapes.blobs(RNG, [[0, 0], [7, 0], [60, 0]], [80] * 3)[0] + [500_000, 4_000_000],
        shapes.moons(RNG)[0],
    ],
    ids=["pixels", "embeddings", "words", "large counts", "coordinates", "moons"],
)
def test_columns_in_one_unit_keep_their_geometry(rows):
    units = choose_units(rows.astype(float), "auto")
    assert (units.applied, set(units.scaling.unit)) == ("none", {1})


@pytest.mark.parametrize("whole", [False, True])
def test_measurements_in_different_units_are_standardised(whole):
    rows = RNG.normal([40, 170, 30_000, 5] * 3, [12, 9, 8_000, 1] * 3, (300, 12))
    rows = rows.round() if whole else rows
    np.testing.assert_allclose(choose_units(rows, "auto").scaling.unit, rows.std(axis=0))


def test_a_sum_of_money_is_no_count():
    rows = np.column_stack([RNG.poisson(2, (300, 9)), RNG.integers(9000, size=300) * (RNG.random(300) < 0.5)])
    assert choose_units(rows.astype(float), "auto").applied == "standard"


def test_a_stray_cell_does_not_set_its_columns_unit():
    rows = RNG.normal(size=(200, 2)) * [1, 1000]
    rows[7, 0] = 1e9
    np.testing.assert_allclose(choose_units(rows, "auto").scaling.unit, [1, 1000], rtol=0.15)


def test_a_price_beside_an_embedding_is_shrunk_to_match():
    rows = np.column_stack([EMBEDDINGS, RNG.lognormal(8, 1, 300)])
    scaled = choose_units(rows, "auto").scaling.scale(rows)
    np.testing.assert_allclose(scaled[:, :100].std(axis=0), EMBEDDINGS.std(axis=0))
    assert 0.1 < scaled[:, 100].std() < 1


def test_a_vector_keeps_its_geometry_and_weighs_as_much_as_the_rest():
    rows = np.column_stack([RNG.normal(size=(300, 3)) * [1, 50, 2000], EMBEDDINGS])
    scaling = choose_units(rows, "auto", blocks=[np.arange(3, 103)]).scaling
    assert len(set(scaling.unit[3:])) == 1
    assert scaling.scale(rows)[:, 3:].var(axis=0).sum() == pytest.approx(3)


def test_a_rare_category_is_as_far_from_the_others_as_a_common_one():
    levels = np.eye(3)[RNG.choice(3, 1000, p=[0.6, 0.39, 0.01])]
    rows = np.column_stack([RNG.normal(size=(1000, 2)) * [1, 500], RNG.random(1000) < 0.02, levels])
    scaling = choose_units(rows, "auto", levels=[3]).scaling
    first, *others = scaling.scale(np.array([[0, 0, 0, 1, 0, 0], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 1.0]]))
    assert np.linalg.norm(others - first, axis=1) == pytest.approx(1)
