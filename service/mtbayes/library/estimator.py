"""The service's classifier as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mtbayes.arrays import Floats
from mtbayes.engine.operation import Operation
from mtbayes.errors import UnreadableFile
from mtbayes.library.inputs import (
    as_frame,
    column_at,
    read_labels,
    refuse_leak,
    refuse_two_spellings,
    table_of_frame,
    table_of_matrix,
)
from mtbayes.library.requests import as_json, as_route_fields, as_value_errors, correlation_fields, request_of
from mtbayes.operations import fitting, importance, planning, prediction, suggestion
from mtbayes.schemas.base import to_plain
from mtbayes.schemas.datasets import UploadOptions
from mtbayes.storage.archive import Json, Kind, pack, unpack
from mtbayes.storage.datasets import Dataset
from mtbayes.storage.models import MODELS, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.table import Label, ReadOptions, Table
from mtbayes.text import embedder

T = TypeVar("T")
_ID = "0" * 32  # of the one model and the one data set that a call sees
# The model itself has the method and the costs. A file never chooses an embedder, which may be a download.
_SAVED_PARAMETERS = ("task", "correlation", "unlabeled", "classes", "unknown_task", "read_options")
_OWN_KEY = "estimator"  # in the description of a saved model


def _without_ids(reply: Any) -> Json:
    """Return a reply as plain values. Nothing is stored here, so ids would mean nothing."""
    return {key: value for key, value in to_plain(reply).items() if key not in ("model_id", "dataset_id")}


class DriftWarning(UserWarning):
    """The rows to predict are unlike those that the model was fitted on."""


class _InMemory(Workspace):
    """A workspace of one call, which holds one model and one table and stores nothing."""

    def __init__(self, model: Model | None, table: Table | None) -> None:
        self.model, self.table = model, table

    def load(self, kind: Kind[T], name: str) -> T:
        return cast(T, self.model if kind is MODELS else Dataset({}, cast(Table, self.table)))

    def save(self, kind: Kind[T], name: str, value: T) -> None:
        self.model = cast(Model, value)

    def id_in_use(self, kind: Kind[Any]) -> None:
        return None


class MultitaskClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier for each of several related tasks, which borrow from each other as far as that helps.

    X is an array, a sparse matrix, or a pandas or Polars frame, whose columns are read as a file's are: they
    may hold text, categories, dates and missing cells. In y, None or NaN marks a row with no label, and such
    rows are learnt from too. Bad input raises `ValueError`.

    Parameters
    ----------
    task : the column of X that holds each row's task, by name or position. By default it is the column
        called "task", if there is one.
    method : "adaptive" for the lowest error, "linear" for the fastest fit, or "paper".
    miss_costs : what it costs to get a row of each class wrong, such as {"late": 5}. `predict` then gives the
        label of least expected cost.
    correlation : that of the tasks, as a number or a matrix, if it is known.
    unlabeled : a label, such as -1, that also means "no label".
    classes : all the classes. It is needed only when one of them looks like "no label".
    unknown_task : "refuse" a task that was not in the fit, or let it "borrow" from the others.
    read_options : the options of an upload, such as {"text": ["title"], "ignore": ["customer"]}.
    text_model : a sentence embedder, by its name on the hub or as a folder. It needs mtbayes[text].
    random_state : the seed of every random step.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`.
    tasks_ : the names of the tasks.
    expected_error_ : the error to expect on new rows, for each task.
    expected_error_interval_ : the two ends of its 90% interval, for each task.
    report_ : all that the service would reply to the fit.
    column_types_ : the type that each named column was given.
    """

    def __init__(
        self,
        task: str | int | None = None,
        *,
        method: str = "adaptive",
        miss_costs: Mapping[Label, float] | None = None,
        correlation: ArrayLike | None = None,
        unlabeled: Label | None = None,
        classes: Sequence[Label] | None = None,
        unknown_task: str = "refuse",
        read_options: Mapping[str, Any] | None = None,
        text_model: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.task, self.method, self.miss_costs, self.correlation = task, method, miss_costs, correlation
        self.unlabeled, self.classes, self.unknown_task = unlabeled, classes, unknown_task
        self.read_options, self.text_model, self.random_state = read_options, text_model, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit every task, on the rows with a label and on those without."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = as_frame(X)
        table = self._table(X if frame is None else frame, fitting=True)
        cells, labels = read_labels(y, len(table))
        if frame is not None:
            refuse_leak(frame, y, [None if cell == self.unlabeled else cell for cell in cells])
        if self.classes is None:
            refuse_two_spellings(labels)
        if not labels.values:
            raise ValueError("Input y contains NaN or None in every row. To find classes, use /cluster.")
        workspace, seed = _InMemory(None, replace(table, labels=labels)), self.random_state
        self._run(
            fitting.fit_semi_supervised,
            workspace,
            dataset_id=_ID,
            method=self.method,
            miss_costs=self.miss_costs,
            unlabeled=self.unlabeled,
            classes=self.classes,
            seed=seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed,
            **correlation_fields(self.correlation),
        )
        return self._holding(cast(Model, workspace.model), dict(zip(labels.cells(), cells, strict=True)))

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class for each row, and warn if the rows have drifted."""
        return np.asarray(self._predict(X).probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likeliest class or, with `miss_costs`, that of least expected cost."""
        reply = self._predict(X)
        place = {label: at for at, label in enumerate(reply.classes)}
        return self.classes_[[place[label] for label in reply.labels]]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of right predictions among the rows that have a label."""
        predicted = self._predict(X).labels
        truth = read_labels(y, len(predicted))[1].cells()
        right = [one == other for one, other in zip(truth, predicted, strict=True)]
        weights = np.array([label not in (None, self.unlabeled) for label in truth], float)
        if not weights.any():
            raise ValueError("y: no row has a label to score.")
        if isinstance(truth[weights.argmax()], str) != isinstance(predicted[0], str):
            raise ValueError(f"y: its labels are not of the type of the classes, {self.classes_.tolist()}.")
        return float(np.average(right, weights=weights if sample_weight is None else weights * sample_weight))

    def importance(self) -> Json:
        """Return how much each column matters in each task, as GET /models/{id}/importance does."""
        return _without_ids(self._ask(importance.get_importance))

    def learning_curve(self, **fields: Any) -> Json:
        """Return the error to expect with more labels. The fields are those of /learning-curve."""
        return _without_ids(self._ask(planning.learning_curve, **fields))

    def plan(self, **fields: Any) -> Json:
        """Return what to collect to reach a target error. The fields are those of /plan."""
        return _without_ids(self._ask(planning.plan, **fields))

    def suggest_labels(self, X: Any = None, y: Any = None, **fields: Any) -> Json:
        """Return the positions of the rows to label next. The fields are those of /suggest-labels.

        They are picked among the fit's unlabelled rows or, given X, among those that have no label in y.
        """
        check_is_fitted(self)
        table = None if X is None else self._table(X, fitting=False)
        if table is not None and y is not None:
            table = replace(table, labels=read_labels(y, len(table))[1])
        elif table is not None and self._was_fitted_on(table):
            table = None
        return _without_ids(self._ask(suggestion.suggest_labels, table, **self._choices | fields))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file with no pickle in it, which `load` and POST /models take."""
        check_is_fitted(self)
        # So that a loaded copy reads rows, and refits, as this one does.
        parameters = {name: getattr(self, name) for name in _SAVED_PARAMETERS}
        parameters["random_state"] = self.random_state if isinstance(self.random_state, Integral) else 0
        own = orjson.loads(as_json({"parameters": parameters, "classes": self.classes_}))
        model = replace(self.model_, description=self.model_.description | {_OWN_KEY: own})
        with Path(path).open("wb") as file:
            file.writelines(pack(MODELS.to_archive(model)))

    @classmethod
    def load(cls, path: str | os.PathLike[str], **parameters: Any) -> Self:
        """Read a file from `save` or GET /models/{id}/file. Pass `text_model` if it needs an embedder."""
        with as_value_errors():
            model = MODELS.from_archive(unpack(Path(path).read_bytes()))
        if model.fit is None:
            raise ValueError("The file holds a clustering or a reduction, and no classifier.")
        own = model.description.get(_OWN_KEY, {})
        stored = {"method": model.description["method"], "task": model.encoding.role_columns.get("task")}
        stored |= own.get("parameters", {})
        if model.fit.miss_costs is not None:
            stored["miss_costs"] = dict(zip(model.classes, model.fit.miss_costs.tolist(), strict=True))
        spellings = dict(zip(model.classes, own.get("classes", ()), strict=False))
        return cls(**stored | parameters)._holding(model, spellings)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def _task(self) -> str | int | None:
        return int(self.task) if isinstance(self.task, np.integer) else self.task

    @property
    def _choices(self) -> Json:
        """Return the fields of a prediction. No costs are sent as none, or those of the fit would hold."""
        return {"unknown_task": self.unknown_task, "miss_costs": self.miss_costs or []}

    def _holding(self, model: Model, spellings: Mapping[Any, Any]) -> Self:
        """Set the fitted attributes. `spellings` has each of the model's classes as it stood in y."""
        assert model.fit is not None
        self.model_, self.report_, self.tasks_ = model, _without_ids(model.fit.reply), model.tasks
        self.classes_ = np.array([spellings.get(label, label) for label in model.classes])
        self.column_types_ = model.encoding.types
        self.expected_error_ = np.array([task["expected_error"] for task in self.report_["tasks"]])
        self.expected_error_interval_ = np.array(
            [task["expected_error_interval"] for task in self.report_["tasks"]]
        )
        return self

    def _table(self, rows: Any, fitting: bool) -> Table:
        with as_value_errors():
            if (frame := as_frame(rows)) is None:
                if self.read_options:
                    raise ValueError("read_options: they are for a frame, and X is a matrix.")
                matrix = validate_data(
                    self,
                    rows,
                    reset=fitting,
                    accept_sparse="csr",
                    dtype=[np.float64, np.float32],
                    ensure_all_finite="allow-nan",
                    ensure_min_samples=1 + fitting,
                )
                return table_of_matrix(matrix, self._task)
            if not fitting:
                table = table_of_frame(frame, self.model_.encoding.read_options)
                if not table.n_columns:
                    raise ValueError("X has none of the model's columns. One row is X[:1], not X.iloc[0].")
                return table
            self.n_features_in_, self.feature_names_in_ = frame.width, np.array(frame.columns, object)
            task = (
                frame.columns[column_at(self._task, frame.width)]
                if isinstance(self._task, int)
                else self._task
            )
            given = dict(self.read_options or {}) | ({"task": task} if task else {})
            options = request_of(UploadOptions, **given | {"file": ""})
            try:
                return table_of_frame(frame, ReadOptions(**options.as_arguments()))
            except UnreadableFile as error:
                raise ValueError(f"{error} Options for X go in read_options.") from None

    def _predict(self, rows: Any) -> Any:
        check_is_fitted(self)
        reply = self._ask(prediction.predict, self._table(rows, fitting=False), **self._choices)
        for warning in reply.warnings:
            warnings.warn(warning, DriftWarning, stacklevel=3)
        return reply

    def _was_fitted_on(self, table: Table) -> bool:
        """Tell the rows of the fit by their number, and by the probabilities of those that had no label."""
        assert self.model_.fit is not None
        inferred, tasks = self.model_.fit.inferred, self.report_["tasks"]
        if inferred is None or len(table) != sum(task["n_labeled"] + task["n_unlabeled"] for task in tasks):
            return False
        probabilities = self._ask(prediction.predict, table, **self._choices).probabilities
        return np.allclose(probabilities[inferred.rows], inferred.probabilities, atol=1e-4)

    def _ask(self, operation: Operation[Any, T], table: Table | None = None, **fields: Any) -> T:
        check_is_fitted(self)
        rows = {} if table is None else {"dataset_id": _ID}
        return self._run(operation, _InMemory(self.model_, table), model_id=_ID, **rows, **fields)

    def _run(self, operation: Operation[Any, T], workspace: Workspace, **fields: Any) -> T:
        with as_value_errors(), embedder.using(self.text_model):
            return operation.run(request_of(operation.request, **as_route_fields(fields)), workspace)
