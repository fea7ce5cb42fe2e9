"""/cluster."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from mtbayes.schemas.base import (
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    Reply,
    Request,
    Whole,
    examples,
)
from mtbayes.schemas.unsupervised import (
    EXAMPLE_ROWS,
    Iterations,
    NamedColumn,
    UnsupervisedReply,
    UnsupervisedRequest,
)
from mtbayes.unsupervised.agglomerative import Linkage
from mtbayes.unsupervised.choice import Verdict
from mtbayes.unsupervised.mixture import CovarianceType

Input = Literal["features", "distances", "similarities"]
Restarts = Annotated[int, Field(ge=1, le=1000), Whole]


class ClusteringMethod(Request):
    inputs: ClassVar[tuple[Input, ...]] = ("features",)
    assigns_new_rows: ClassVar[bool] = False

    n_clusters: Annotated[int, Field(ge=1), Whole] | None = None
    """Left out, it is chosen, and is 1 if the rows could be one blob of noise."""
    max_clusters: Annotated[int, Field(ge=2, le=50), Whole] = 10
    """The most that may be chosen."""


class KMeans(ClusteringMethod):
    """Round clusters of similar spread."""

    assigns_new_rows = True

    name: Literal["kmeans"]
    restarts: Restarts = 10
    max_iterations: Iterations = 300


@dataclass
class KMeansDetails(Reply):
    centers: FloatMatrix
    """In the caller's units."""
    inertia: float
    """The sum of squared distances to the nearest centre, after scaling."""


class Agglomerative(ClusteringMethod):
    """A tree of nested clusters. Asking for another cut of the same tree does not build it again."""

    inputs = ("features", "distances", "similarities")

    name: Literal["agglomerative"]
    linkage: Linkage = "ward"
    height: Annotated[float, Field(ge=0)] | None = None
    """Cut the tree at this distance, in place of `n_clusters`."""

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.height is not None and self.n_clusters is not None:
            raise ValueError("give n_clusters or height, not both")
        return self


@dataclass
class TreeDetails(Reply):
    """Merge i makes node N + i; nodes below N are the rows. Together these are SciPy's linkage matrix."""

    children: IntMatrix
    heights: FloatVector
    sizes: IntVector


class GaussianMixture(ClusteringMethod):
    """Elongated or overlapping clusters, with soft memberships."""

    assigns_new_rows = True

    name: Literal["gaussian_mixture"]
    covariance_type: CovarianceType = "full"
    restarts: Restarts = 6
    max_iterations: Iterations = 200


@dataclass
class MixtureComponent(Reply):
    """In the caller's units. The last three are null if all the covariances exceed a million cells."""

    weight: float
    mean: FloatVector
    column_variances: FloatVector
    covariance: FloatMatrix | None = None
    axis_variances: FloatVector | None = None
    """Along each principal axis, the largest first."""
    axes: FloatMatrix | None = None
    """The principal axes, one a row."""


@dataclass
class MixtureDetails(Reply):
    memberships: FloatMatrix
    """A row per sample, a column per cluster."""
    components: list[MixtureComponent]
    log_likelihood: float
    """The mean over the rows, after scaling."""
    bic: float


class Spectral(ClusteringMethod):
    """Clusters of any shape, if each is connected. With `input: similarities`, those are the graph."""

    inputs = ("features", "similarities")

    name: Literal["spectral"]
    graph: Literal["neighbors", "rbf"] = "neighbors"
    n_neighbors: Annotated[int, Field(ge=2), Whole] | None = None
    """For the neighbour graph, the row itself included. By default 12, or fewer under 48 rows."""
    weights: Literal["distance", "uniform"] = "distance"
    """Whether the long edges of the neighbour graph are lighter. `uniform` is scikit-learn's graph."""
    gamma: Annotated[float, Field(gt=0, le=1e150)] | None = None
    """For the RBF graph, whose weights are exp(-gamma distance²). By default it follows the neighbours."""
    laplacian: Literal["normalized", "plain"] = "normalized"

    @model_validator(mode="after")
    def _options_of_its_graph(self) -> Self:
        if self.gamma is not None and self.graph != "rbf":
            raise ValueError('gamma goes with graph "rbf"')
        if self.n_neighbors is not None and self.graph != "neighbors":
            raise ValueError('n_neighbors goes with graph "neighbors"')
        return self


@dataclass
class SpectralDetails(Reply):
    eigenvalues: FloatVector
    """The smallest of the Laplacian. Each connected component gives a 0."""
    n_connected_components: int
    cut_weight: float
    """Of all the edges between clusters."""
    cut_cost: float
    """The sum over clusters of the weight leaving it, over its volume (normalized) or its size (plain)."""


class ClusterRequest(UnsupervisedRequest):
    model_config = examples(
        {"features": EXAMPLE_ROWS, "method": {"name": "kmeans"}},
        {
            "features": [[0, 1, 7, 8], [1, 0, 6, 7], [7, 6, 0, 2], [8, 7, 2, 0]],
            "input": "distances",
            "method": {"name": "agglomerative", "linkage": "average", "n_clusters": 2},
        },
    )

    method: Annotated[KMeans | Agglomerative | GaussianMixture | Spectral, Field(discriminator="name")]
    input: Input = "features"
    """What the rows hold. Distances and similarities are a square, symmetric matrix between the samples."""
    picture: Literal["clusters", "dendrogram"] | None = None
    """What `Accept: image/svg+xml` draws. By default the dendrogram, if the method has one."""

    @model_validator(mode="after")
    def _suits_the_method(self) -> Self:
        method = self.method
        if self.input not in method.inputs:
            raise ValueError(f"input: {method.name} takes only {' or '.join(method.inputs)}")
        if self.input != "features" and self.scale == "standard":
            raise ValueError("scale: only features can be scaled")
        if self.save and not method.assigns_new_rows:
            raise ValueError(f"save: {method.name} cannot place new rows; use kmeans or gaussian_mixture")
        if self.picture == "dendrogram" and not isinstance(method, Agglomerative):
            raise ValueError("picture: only agglomerative has a dendrogram")
        return self


@dataclass
class StructureReply(Reply):
    p_value: float
    """Small if the rows thin out between two clusters more than one blob of noise would."""
    found: bool
    """Whether `p_value` is under 0.05. It does not confirm the number of clusters."""


@dataclass
class CandidateReply(Reply):
    n_clusters: int
    score: float
    """The highest is chosen, unless the rows could be one blob. Only differences mean anything."""
    silhouette: float
    n_valleys: int
    """How many borders between neighbouring clusters have a clear valley, of `n_clusters` - 1 at most."""
    p_value: float
    """Of the structure test, had this number been given."""
    verdict: Verdict
    """Whether there is a valley at every border, at some, or at none."""


@dataclass
class Trait(NamedColumn):
    mean: float
    """In the cluster, in the caller's units. For a category or a word, the share of rows that have it."""
    mean_elsewhere: float
    effect: float
    """The difference of the two, in deviations of the column."""


@dataclass
class Profile(Reply):
    typical_row: int | None
    """The row nearest to the cluster's mean, from 0. Null if the cluster is empty."""
    traits: list[Trait]
    """The columns that set it apart from all other rows, the strongest first."""


@dataclass
class ClusterReply(UnsupervisedReply):
    """Of the last four fields, the one named after the method is set."""

    n_clusters: int
    structure: StructureReply
    candidates: list[CandidateReply]
    """Every number of clusters that was tried, if none was given."""
    profiles: list[Profile]
    """One for each cluster."""
    sizes: IntVector
    labels: IntVector
    """The clusters are numbered in the order in which they first appear."""
    kmeans: KMeansDetails | None = None
    agglomerative: TreeDetails | None = None
    gaussian_mixture: MixtureDetails | None = None
    spectral: SpectralDetails | None = None
