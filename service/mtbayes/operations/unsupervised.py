"""What clustering and reduction do before and after their fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.operations.saving import save_model
from mtbayes.operations.unsupervised_rows import Columns
from mtbayes.schemas.unsupervised import DominantColumn, ScalingReply, UnsupervisedRequest
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Table
from mtbayes.unsupervised.geometry import column_variances, plane_of
from mtbayes.unsupervised.scaling import Scaling, with_scaling
from mtbayes.unsupervised.ties import Categories

TAG = "Clustering and reduction"
DOMINANT_SHARE = 0.9


@dataclass(frozen=True)
class Prepared:
    """A request's rows as a method sees them."""

    request: UnsupervisedRequest
    workspace: Workspace
    table: Table
    encoding: Encoding
    rows: Floats  # (N, D) scaled and filled; sparse if the method takes that
    order: Ints  # (N,) the caller's number for each of those rows
    columns: Columns | None  # None if the rows only stand in for a matrix between samples
    matrix: Floats | None = None  # (N, N) that matrix
    similarities: bool = False  # whether it holds similarities, not distances

    @property
    def scaling(self) -> Scaling:
        """Return the way between the caller's units and every column of `rows`."""
        return self.columns.scaling.widened(self.rows.shape[1]) if self.columns else Scaling()

    @cached_property
    def categories(self) -> Categories:
        """Return which columns of the dense `rows` hold categories, or act as one."""
        assert self.columns is not None
        known, wide = self.columns.units.categories, self.columns.scaling.wide
        if wide is None:
            return known
        steps = np.ptp(self.rows[:, len(known.steps) :], axis=0) * wide.lone_axes(self.columns.parts)
        return Categories(np.append(known.steps, steps), known.count)

    @cached_property
    def variances(self) -> Floats:
        return column_variances(self.rows)

    def save(self, method: str, model: Scaling, n_clusters: int = 0) -> None:
        assert self.columns is not None
        parameters = with_scaling(model, self.columns.scaling)
        classes = range(n_clusters)
        save_model(
            self.workspace, self.request.fingerprint, method, self.encoding, parameters, classes=classes
        )

    def shared_fields(self, method: str, converged: bool, warnings: list[str]) -> dict[str, Any]:
        """Those of `UnsupervisedReply`."""
        dominant, names, scaling = None, None, None
        if columns := self.columns:
            names, index = columns.names(), int(self.variances.argmax())
            share = float(self.variances[index] / (self.variances.sum() or np.inf))
            dominant = DominantColumn(index, names[index] if names else None, share)
            if share > DOMINANT_SHARE and len(self.variances) > 1 and self.request.scale == "none":
                advice = 'If the columns are in different units, set scale to "auto" or "standard".'
                warnings = [*warnings, f"Column {index} holds {share:.0%} of the variance. {advice}"]
            units = columns.units
            scaling = ScalingReply(units.applied, columns.account(), units.scaling.offset, units.scaling.unit)
        if not converged:
            warnings = [*warnings, "The method reached its limit of iterations before it converged."]
        return {
            "method": method,
            "converged": converged,
            "warnings": warnings,
            "scaling": scaling,
            "dominant_column": dominant,
            "columns": names,
            "ids": self.table.ids.cells() if self.table.ids else None,
            "model_id": self.request.fingerprint if self.request.save else None,
        }


def in_the_plane(rows: Floats, names: list[str] | None) -> tuple[Floats, list[str]]:
    """Points to draw, and the names of their axes."""
    if rows.shape[1] <= 2:
        return rows, names or ["column 0", "column 1"]
    return plane_of(rows), ["first principal axis", "second principal axis"]
