"""From a fit request to what the numerical methods take."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats, Ints
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import InvalidInput, TooLarge, UnsuitableData, quoted
from mtbayes.features import Features
from mtbayes.operations.rows import labels_of, table_to_fit, tasks_of
from mtbayes.schemas.fitting import FitRequest, TaskRows
from mtbayes.schemas.specification import check_classes, correlation_matrices
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.inference import likely_labels
from mtbayes.tables.labels import like_no_label, without
from mtbayes.tables.table import Coded, Label, Table, spelling
from mtbayes.tables.values import checked_tasks

_NAMELESS_CLASSES: list[Label] = [0, 1]


@dataclass(frozen=True)
class Training:
    rows: TrainingSet
    known: KnownParameters
    correlation_projected: bool
    encoding: Encoding
    tasks: list[str]
    classes: list[Label]
    ids: Coded | None
    ignored_columns: list[str]


def prepare(request: FitRequest, workspace: Workspace) -> Training:
    table = _with_tasks_and_labels(table_to_fit(request, workspace), request)
    if table.labels is None and not getattr(request, "unsupervised", False):
        raise _no_column_of_labels(table)
    tasks = tasks_of(table)
    n_tasks = len(tasks.values)
    classes, labels = _classes(labels_of(table), request)
    encoding, encoded = Encoding.learn_with_rows(table)
    width = encoding.n_features if request.method == "paper" else encoding.n_continuous
    limits.check_shape(n_tasks * len(classes), width, "The dense model, a row per task and class,")

    request.check_correlation(n_tasks)
    correlation, projected = None, False
    if request.correlation is not None or request.correlation_matrix is not None:
        [correlation], [projected] = correlation_matrices([request], n_tasks, [""])
    # The paper's method takes dense numbers only. The others get missing cells and categories as such.
    rows, n_levels = (
        (Features(encoding.densified(encoded)), ())
        if request.method == "paper"
        else (encoded, encoding.n_levels)
    )
    codes = tasks.codes.astype(np.intp)
    return Training(
        TrainingSet(rows.dense, labels, codes, len(classes), n_tasks, n_levels, rows.sparse, rows.texts),
        _known(request, correlation, len(classes)),
        bool(projected),
        encoding,
        [str(name) for name in tasks.values],
        classes,
        table.ids,
        list(table.identifiers),
    )


def _known(request: FitRequest, correlation: Floats | None, n_classes: int) -> KnownParameters:
    tasks = request.tasks or []
    for position, task in enumerate(tasks):
        check_classes(task.positive_share, task.label_noise, n_classes, position)

    def given(field: str) -> Floats | None:
        values = np.array([getattr(task, field) for task in tasks], float)
        return None if np.isnan(values).all() else values

    shares = given("positive_share") if n_classes == 2 else None
    return KnownParameters(given("sigma"), correlation, given("label_noise"), shares, request.center_known)


def _with_tasks_and_labels(table: Table, request: FitRequest) -> Table:
    """Put what the request says of them in place of the table's own columns."""
    if request.dataset_id is None and not request.n_rows:
        return _of_tasks_sent_apart(table, request.tasks or [])
    for field in ("labels", "row_tasks"):
        if (values := getattr(request, field)) is not None and len(values) != len(table):
            raise InvalidInput(f"{field} has {len(values)} values for {len(table)} rows.")
    tasks = (
        checked_tasks(Coded.of(request.row_tasks), "row_tasks[{}]".format)
        if request.row_tasks
        else table.tasks
    )
    labels = Coded.of(request.labels) if request.labels else table.labels
    return _in_the_order_of_tasks(replace(table, tasks=tasks, labels=labels), request)


def _of_tasks_sent_apart(table: Table, tasks: list[TaskRows]) -> Table:
    cells, start = labels_of(table).cells(), 0  # records may hold their own
    for task in tasks:
        if task.labels:
            cells[start : start + task.n_rows] = task.labels
        start += task.n_rows
    if len(set(map(type, cells)) - {type(None)}) > 1:
        raise InvalidInput("tasks: the labels must be of one type in every task: text, integers or booleans.")
    codes = np.repeat(np.arange(len(tasks)), [task.n_rows for task in tasks])
    return replace(table, labels=Coded.of(cells), tasks=Coded([str(task.name) for task in tasks], codes))


def _no_column_of_labels(table: Table) -> UnsuitableData:
    likely = likely_labels(table)
    return UnsuitableData(
        "labels: no row has one, and no column is called 'label'. "
        + f"The likeliest columns are {quoted(*likely)}. " * bool(likely)
        + "Upload the file with label=that name, or send `labels`. To fit with no labels, use "
        "/fit-semi-supervised with unsupervised: true."
    )


def _in_the_order_of_tasks(table: Table, request: FitRequest) -> Table:
    if request.tasks is None:
        return table
    stored = tasks_of(table)
    names: list[Label] = [str(task.name) for task in request.tasks]
    if set(names) != set(stored.values):
        raise InvalidInput(f"tasks: name each of the rows' tasks: {quoted(*stored.values)}.")
    return replace(table, tasks=Coded(names, np.array([names.index(n) for n in stored.values])[stored.codes]))


def _classes(labels: Coded, request: FitRequest) -> tuple[list[Label], Ints]:
    """The sorted classes, and each row's index among them."""
    if request.unlabeled is not None:
        labels = without(labels, request.unlabeled)
    doubtful = like_no_label(labels.values)
    if request.classes is None:
        if doubtful:
            raise UnsuitableData(
                f"labels: {quoted(doubtful[0])} looks like 'no label'. If it is, pass it as `unlabeled`; "
                "if it is a class, list all the classes in `classes`."
            )
        classes = sorted(labels.values) or _NAMELESS_CLASSES
    else:
        classes = sorted(Coded.of(request.classes).values)
        if len(classes) < len(request.classes):
            raise InvalidInput("classes: each must be given once, and none may be null or blank.")
    if len(classes) > limits.CLASSES:
        raise TooLarge(f"labels: there are {len(classes):,} classes; the limit is {limits.CLASSES}.")
    if len(classes) < 2:
        raise UnsuitableData("labels: they are all the same. A classifier needs two classes or more.")
    return classes, class_indexes(labels, classes, "`classes`", no_label=doubtful)


def class_indexes(labels: Coded, classes: list[Label], source: str, no_label: list[Label]) -> Ints:
    """Each row's index among the classes. Labels in `no_label` that are no class count as none."""
    index = {spelling(label): position for position, label in enumerate(classes)}
    for code, label in enumerate(labels.values):
        if spelling(label) not in index and label not in no_label:
            row = int((labels.codes == code).argmax())
            raise InvalidInput(
                f"labels: that of row {row}, from 0, is not among {source}: {quoted(*classes)}."
            )
    found = [index.get(spelling(label), UNLABELED) for label in labels.values]
    indexes: Ints = np.array([*found, UNLABELED])[labels.codes]
    return indexes
