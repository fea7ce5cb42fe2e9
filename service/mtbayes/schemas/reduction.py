"""/reduce and /transform."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from mtbayes.schemas.base import FloatMatrix, FloatVector, Id, Reply, Request, Whole, examples
from mtbayes.schemas.rows import RowIds, Rows
from mtbayes.schemas.unsupervised import (
    EXAMPLE_ROWS,
    Iterations,
    NamedColumn,
    UnsupervisedReply,
    UnsupervisedRequest,
)

EXAMPLE_REDUCER_ID = "example-reduction"  # every server has it


class ReductionMethod(Request):
    """The fields other than `name` are the arguments of the method's fit."""

    centred: ClassVar[bool] = True  # whether scaling may subtract the means
    takes_sparse_rows: ClassVar[bool] = False

    n_components: Annotated[int, Field(ge=1), Whole] = 2


class Pca(ReductionMethod):
    """The orthogonal directions that keep the most variance."""

    takes_sparse_rows = True

    name: Literal["pca"]


class DictionaryLearning(ReductionMethod):
    """Atoms, possibly more than the columns, of which each row uses a few."""

    name: Literal["dictionary"]
    sparsity: Annotated[float, Field(ge=1e-4, lt=1)] = 0.1
    """The lasso's penalty, as a share of a typical row's length. Raise it to remove more noise."""
    max_iterations: Iterations = 400


class Nmf(ReductionMethod):
    """Non-negative parts that add up to each row."""

    centred = False
    takes_sparse_rows = True

    name: Literal["nmf"]
    loss: Literal["auto", "squared", "kullback_leibler"] = "auto"
    """`auto` is `kullback_leibler` for text and counts, and `squared` for anything else."""
    max_iterations: Iterations = 1000


class AutoencoderNetwork(ReductionMethod):
    """A small network, which follows curves that a plane cannot."""

    name: Literal["autoencoder"]
    hidden_units: Annotated[int, Field(ge=1, le=2048), Whole] = 64
    max_iterations: Iterations = 1000
    """Passes over the rows."""


class ReduceRequest(UnsupervisedRequest):
    model_config = examples(
        {"features": EXAMPLE_ROWS, "method": {"name": "pca", "n_components": 1}, "save": True}
    )

    method: Annotated[Pca | DictionaryLearning | Nmf | AutoencoderNetwork, Field(discriminator="name")]


@dataclass
class TopColumn(NamedColumn):
    weight: float
    """Its entry in the component."""


@dataclass
class ReduceReply(UnsupervisedReply):
    reconstruction_error: float
    """The mean squared error of a cell after a round trip, in the units after scaling."""
    relative_error: float
    """The same, over the mean variance of the columns: 0 keeps all, and 1 no more than the means do."""
    completion_error: float | None
    """With `save`: the mean squared error of `complete` on hidden cells of held-out rows, over that of the
    columns' means."""
    loss: Literal["squared", "kullback_leibler"]
    """What the method minimised."""
    explained_variance_ratio: FloatVector | None
    """Of each component, for PCA."""
    components: FloatMatrix | None
    """One a row, in the units after scaling. An auto-encoder has none."""
    top_columns: list[list[TopColumn]] | None
    """For each component, the caller's columns or words that mark it most."""
    embedding: FloatMatrix
    """A row per sample, a column per component."""


class TransformRequest(Rows):
    model_config = examples({"model_id": EXAMPLE_REDUCER_ID, "features": [[0.5, 0.2], [6.5, 3.9]]})

    model_id: Id
    inverse: bool = False
    """The rows are codes: turn them back into features."""
    denoise: bool = False
    """Go to codes and back, which leaves out what the model does not explain."""
    complete: bool = False
    """Fill the null cells, and leave the others as they are."""

    @model_validator(mode="after")
    def _one_direction(self) -> Self:
        if self.inverse + self.denoise + self.complete > 1:
            raise ValueError("give only one of inverse, denoise and complete")
        return self


@dataclass
class TransformReply(Reply):
    features: FloatMatrix
    """Codes; or, with `inverse`, `denoise` or `complete`, rows in the caller's units."""
    columns: list[str] | None
    ids: RowIds
    completion_error: float | None
    """With `complete`, as in the reply of /reduce."""
    warnings: list[str]
    model_id: str
    """The model that answered: its id, also when an alias was asked for."""
