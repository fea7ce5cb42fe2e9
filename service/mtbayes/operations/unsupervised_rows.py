"""From a table to the rows that an unsupervised method sees, in its fit and for a saved model alike."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.errors import UnsuitableData
from mtbayes.features import Features
from mtbayes.operations.legend import Legend
from mtbayes.tables.encoding import Encoding
from mtbayes.unsupervised.clustering import Assigner
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.geometry import canonical_order, column_variances
from mtbayes.unsupervised.scaling import CONSTANT_DATA, LARGEST_VALUE, Scaling, require_moderate
from mtbayes.unsupervised.ties import Categories
from mtbayes.unsupervised.units import Scale, Units, choose_units
from mtbayes.unsupervised.wide import WideColumns


@dataclass(frozen=True)
class Needs:
    """What a method asks of its rows."""

    centred: bool = True  # whether scaling may subtract the means
    sparse: bool = False  # whether it takes sparse rows, and needs no latent axes
    counts: bool = False  # whether it models counts, so that they must stay as they are


@dataclass(frozen=True)
class Columns:
    """The caller's columns, and what was done to them."""

    cells: Floats  # (N, D) the dense ones in the caller's units, with NaN
    parts: list[Sparse]  # the sparse ones, and the counts of words
    legend: Legend
    units: Units
    scaling: Scaling

    @classmethod
    def learn(
        cls, encoding: Encoding, features: Features, scale: Scale, needs: Needs, *, to_save: bool
    ) -> tuple[Self, Floats]:
        """Return the columns, with the rows as the method is to see them."""
        cells, legend = dense_cells(encoding, features, keep_missing=True), Legend.of(encoding)
        is_wide = features.sparse is not None or bool(features.texts)
        if is_wide and not (np.fmax.reduce(cells) > np.fmin.reduce(cells)).any():
            units = _unchanged(cells, needs.centred)
        else:
            units = choose_units(
                cells,
                scale,
                levels=encoding.n_levels,
                blocks=legend.blocks,
                cyclic=legend.cyclic,
                centre=needs.centred,
            )
        scaling, filled = units.scaling, cells
        if cells.size and (to_save or np.isnan(cells.min())):
            gaussian = Gaussian.fit(cells)
            scaling, filled = replace(scaling, gaussian=gaussian), gaussian.filled(cells)
        rows = scaling.scale(filled)
        if not is_wide:
            return cls(cells, [], legend, units, scaling), rows

        weighs = scale != "none"
        wide, parts = WideColumns.learn(
            features, weigh_words=weighs, weigh_counts=weighs and not needs.counts
        )
        wide = wide if needs.sparse else wide.with_axes(parts)
        if weighs and not needs.counts and (variance := float(column_variances(rows).sum())):
            wide = wide.weighing(variance, parts)
        rows = _side_by_side(rows, wide.apply(parts))
        if not column_variances(rows).sum() > 1e-20 * (rows**2).sum() / len(cells):
            raise UnsuitableData(CONSTANT_DATA)
        return cls(cells, parts, Legend.of(encoding, wide), units, replace(scaling, wide=wide)), rows

    @property
    def has_axes(self) -> bool:
        return self.scaling.wide is not None and self.scaling.wide.axes is not None

    def names(self) -> list[str] | None:
        """Return a name for each column that the method sees, if the caller named them."""
        wide = self.scaling.wide
        if wide is None or wide.axes is None:
            return self.legend.names()
        dense = Legend.of(self.legend.encoding).names()
        return None if dense is None else [*dense, *(f"latent_axis_{at}" for at in range(len(wide.axes)))]

    def account(self) -> str:
        """Say in words all that was done."""
        sentences = [self.units.reason]
        if wide := self.scaling.wide:
            if wide.vocabularies:
                sentences.append("Each text became the counts of its words.")
            if any(rarity is not None for rarity in wide.rarities):
                sentences.append("Counts in text or sparse columns were weighted by TF-IDF.")
            if wide.axes is not None:
                sentences.append(f"Words and sparse columns were projected on {len(wide.axes)} latent axes.")
            if wide.weight != 1:
                sentences.append("They weigh as much as the other columns together.")
        if self.scaling.gaussian and (n_missing := np.count_nonzero(np.isnan(self.cells))):
            sentences.append(f"Missing cells ({n_missing:,}) were filled from the rest of their rows.")
        return " ".join(filter(None, sentences))

    def with_gaps(self, rows: Floats) -> Floats:
        """Return the method's dense (N, ...) rows with NaN again where a cell was filled."""
        if self.scaling.gaussian is None:
            return rows
        missing = np.pad(np.isnan(self.cells), ((0, 0), (0, rows.shape[1] - self.cells.shape[1])))
        return np.where(missing, np.nan, rows)


def in_canonical_order(features: Features) -> Ints:
    """Return an order of the rows that does not depend on the one that they came in."""
    keys = [features.dense]
    if features.sparse is not None:
        keys.append(features.sparse @ np.random.default_rng(0).random((features.sparse.shape[1], 1)))
    keys += [
        np.array([[zlib.crc32(text.encode(errors="replace"))] for text in one], float)
        for one in features.texts
    ]
    return canonical_order(np.hstack(keys) if len(keys) > 1 else keys[0])


def dense_cells(encoding: Encoding, features: Features, *, keep_missing: bool) -> Floats:
    """Return all but the sparse columns and the texts, with a 0/1 column for each level of a category."""
    if features.sparse is not None or features.texts:
        encoding = replace(encoding, texts=[], sparse=encoding.sparse if features.sparse is None else None)
    return encoding.densified(Features(features.dense), keep_missing)


def rows_for(model: Scaling, encoding: Encoding, features: Features, *, keep_missing: bool = False) -> Floats:
    """Return new rows as a saved model's method sees them."""
    cells = dense_cells(encoding, features, keep_missing=keep_missing or model.gaussian is not None)
    require_moderate(cells)
    rows = model.scale(cells if keep_missing or model.gaussian is None else model.gaussian.filled(cells))
    rows = np.clip(rows, -LARGEST_VALUE, LARGEST_VALUE)
    return _side_by_side(rows, model.wide.apply(model.wide.parts(features))) if model.wide else rows


def place_rows(model: Assigner, encoding: Encoding, features: Features) -> tuple[Floats, list[str]]:
    """Return the (N, K) memberships of new rows in a saved model's clusters, with the warnings of drift."""
    rows = rows_for(model, encoding, features)
    far = model.are_far(rows, encoding.drift.n_rows) if encoding.drift else None
    return model.memberships(rows), encoding.warnings(features, far)


def _side_by_side(dense: Floats, wide: Floats | Sparse) -> Floats | Sparse:
    if isinstance(wide, np.ndarray):
        return np.hstack([dense, wide])
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(dense), wide], format="csr") if dense.size else wide


def _unchanged(cells: Floats, centred: bool) -> Units:
    """Return the units of dense columns that are all constant, if there are any."""
    values = np.nan_to_num(np.fmin.reduce(cells)).astype(float)
    return Units(
        Scaling(offset=values * centred, unit=np.ones(len(values))), "none", "", Categories(0 * values, 0)
    )
