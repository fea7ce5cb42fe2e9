"""A model as it is stored."""

from dataclasses import dataclass
from functools import cached_property

from mtbayes.arrays import Arrays, Floats, Ints
from mtbayes.classify.extrapolation import papers_curve
from mtbayes.classify.fit import ErrorEstimate
from mtbayes.classify.learning_curve import LearningCurve
from mtbayes.classify.predictor.matrix_form import MatrixForm
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.stored import PREDICTOR_TYPES
from mtbayes.classify.suggestion import Shortlist
from mtbayes.classify.training import TrainingSet
from mtbayes.storage.archive import Archive, Json, Kind
from mtbayes.storage.records import flatten, rebuild
from mtbayes.tables.encoding import ENCODING_TYPES, Encoding
from mtbayes.tables.table import Label
from mtbayes.unsupervised.scaling import Scaling
from mtbayes.unsupervised.stored import UNSUPERVISED_TYPES

Parameters = Predictor | Scaling  # every model of clustering or reduction starts with its scaling


@dataclass(frozen=True)
class InferredRows:
    """The unlabelled rows of a fit."""

    rows: Ints  # (U,)
    tasks: Ints  # (U,)
    probabilities: Floats  # (U, K)
    ids: list[Label | None] | None
    shortlists: tuple[Shortlist | None, ...] = ()  # for each task, the rows that may be worth a label
    labels_sent_apart: bool = False  # so the data set of the fit, if there is one, does not hold them


@dataclass(frozen=True)
class FitRecord:
    """What a classifier keeps of its fit, for later questions."""

    reply: Json
    curve: LearningCurve
    inferred: InferredRows | None
    miss_costs: Floats | None = None  # (K,); None if every miss costs 1
    rows: TrainingSet | None = None  # a sample of the labelled ones, to measure importance on


@dataclass(frozen=True)
class Model:
    description: Json  # what a listing shows
    encoding: Encoding
    parameters: Parameters
    fit: FitRecord | None = None

    @cached_property
    def tasks(self) -> list[str]:
        return list(self.description["tasks"])

    @cached_property
    def classes(self) -> list[Label]:
        return list(self.description["classes"])


# Every dataclass that a model may hold, by the name under which it is stored.
STORED_TYPES: dict[str, type] = {
    "fit": FitRecord,
    "rows": TrainingSet,
    "curve": LearningCurve,
    "inferred": InferredRows,
    "shortlist": Shortlist,
    **ENCODING_TYPES,
    **PREDICTOR_TYPES,
    **UNSUPERVISED_TYPES,
}
_FORMAT_1_KNOTS = 600  # so that a curve is true to its formula in four digits
_PARTS = ("encoding", "parameters", "fit")


def _to_archive(model: Model) -> Archive:
    arrays: Arrays = {}
    details = {part: flatten(getattr(model, part), STORED_TYPES, arrays, part) for part in _PARTS}
    return Archive(model.description, details, arrays)


def _from_archive(archive: Archive) -> Model:
    if archive.format == 1:
        return _from_format_1(archive)
    parts = {part: rebuild(node, STORED_TYPES, archive.arrays) for part, node in archive.details.items()}
    return Model(archive.description, **parts)


def _from_format_1(archive: Archive) -> Model:
    """There, arrays were named `group/field`, and a classifier was one matrix."""
    details, arrays = archive.details, archive.arrays

    def group(name: str) -> Arrays:
        return {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}

    encoding, notes = Encoding(**details["encoding"]), details["notes"]
    if details["type"] != "classifier":
        return Model(archive.description, encoding, STORED_TYPES[details["type"]](**group("parameters")))
    predictor = MatrixForm(**group("parameters")).predictor(encoding.n_levels, encoding.fill_values)
    inferred = None
    if "unlabeled_rows" in arrays:
        rows, of_tasks, probabilities = (
            arrays[f"unlabeled_{name}"] for name in ("rows", "tasks", "probabilities")
        )
        inferred = InferredRows(rows, of_tasks, probabilities, notes["unlabeled_ids"])
    # A fit's reply then named no learners, and had no measure but the error.
    added = {
        "learners": [{"name": archive.description["method"], "share": 1.0}],
        "classes": [],
        **dict.fromkeys(["baseline_error", "expected_auc", "speaks_for"]),
    }
    tasks = [task | added | {"expected_cost": task["expected_error"]} for task in notes["fit"]["tasks"]]
    # Its curve was the parameters of the paper's formula.
    shape = group("curve")
    today = ErrorEstimate(shape.pop("expected"), shape.pop("low"), shape.pop("high"))
    curve = papers_curve(today=today, knots_below=_FORMAT_1_KNOTS, **shape)
    return Model(
        archive.description,
        encoding,
        predictor,
        FitRecord(notes["fit"] | {"tasks": tasks, "ignored_columns": []}, curve, inferred),
    )


MODELS = Kind(
    folder="models",
    missing="model_id: there is no such model. GET /models lists yours.",
    to_archive=_to_archive,
    from_archive=_from_archive,
    is_small=True,
)
