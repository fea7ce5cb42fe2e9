"""What clustering and reduction do before and after their fit."""

from dataclasses import dataclass
from typing import Any

from mtbayes.arrays import Floats
from mtbayes.operations.rows import table_to_fit
from mtbayes.operations.saving import save_model
from mtbayes.schemas.unsupervised import DominantColumn, UnsupervisedRequest
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Table
from mtbayes.unsupervised.geometry import plane_of
from mtbayes.unsupervised.scaling import Scaling, column_variances, fit_scaling, with_scaling

TAG = "Clustering and reduction"
DOMINANT_SHARE = 0.9


@dataclass(frozen=True)
class Prepared:
    """A request's rows as a method sees them."""

    request: UnsupervisedRequest
    workspace: Workspace
    table: Table
    encoding: Encoding
    scaling: Scaling
    rows: Floats  # (N, D) scaled
    variances: Floats | None  # (D,) of `rows`; None if those only stand in for a matrix between samples
    matrix: Floats | None = None  # (N, N) that matrix
    similarities: bool = False  # whether it holds similarities, not distances

    def save(self, method: str, model: Scaling, n_clusters: int = 0) -> None:
        if self.request.save:
            parameters = with_scaling(model, self.scaling)
            classes = range(n_clusters)
            save_model(
                self.workspace, self.request.fingerprint, method, self.encoding, parameters, classes=classes
            )

    def shared_fields(self, method: str, converged: bool, warnings: list[str]) -> dict[str, Any]:
        """Those of `UnsupervisedReply`."""
        dominant, names = None, None
        if self.variances is not None:
            names, index = self.encoding.feature_names, int(self.variances.argmax())
            share = float(self.variances[index] / self.variances.sum())
            dominant = DominantColumn(index, names[index] if names else None, share)
            if share > DOMINANT_SHARE and len(self.variances) > 1 and self.request.scale == "none":
                advice = 'If the columns are in different units, set scale to "standard".'
                warnings = [*warnings, f"Column {index} holds {share:.0%} of the variance. {advice}"]
        if not converged:
            warnings = [*warnings, "The method reached its limit of iterations before it converged."]
        return {
            "method": method,
            "converged": converged,
            "warnings": warnings,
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


def prepare_features(request: UnsupervisedRequest, workspace: Workspace, *, centre: bool = True) -> Prepared:
    table = table_to_fit(request, workspace)
    encoding = Encoding.learn(table)
    features = encoding.apply(table)
    scaling = fit_scaling(features, standard=request.scale == "standard", centre=centre)
    rows = scaling.scale(features)
    return Prepared(request, workspace, table, encoding, scaling, rows, column_variances(rows))
