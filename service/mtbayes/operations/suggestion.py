"""Which rows to label next."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.suggestion import SHORTLIST_ROWS, Shortlist, choose, shortlist
from mtbayes.engine.operation import CSV, Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.examples import load_model
from mtbayes.operations.fitting import TAG
from mtbayes.operations.miss_costs import costs_in_force
from mtbayes.operations.planning import fit_of
from mtbayes.operations.prediction import borrowing_tasks, probabilities_of, tasks_of_rows, work_on
from mtbayes.operations.rows import labels_of, shape_of, table_of
from mtbayes.schemas.specification import task_index
from mtbayes.schemas.suggestion import SuggestReply, SuggestRequest
from mtbayes.storage.models import InferredRows, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.label_changes import NO_DATASET
from mtbayes.tables.roles import NameIndex
from mtbayes.tables.table import DATASET_COLUMN, ROW_COLUMN, Table, spelling
from mtbayes.tables.writing import write_csv

_NO_ROWS = "{} no unlabelled row to pick from. Send some, as records, features or a dataset_id."
_SHORTLISTED_PER_PICK = 3
_SECONDS_PER_TASK, _SECONDS_PER_PAIR = 0.01, 1e-7  # the second is for each pick and each shortlisted row


@dataclass(frozen=True)
class _Pool:
    """The rows to pick from."""

    rows: InferredRows
    task_names: list[str]
    coordinates_of: Callable[[Ints], Floats]  # from positions in the pool
    dataset_id: str | None  # that which holds the rows and their labels


def _work(request: SuggestRequest, workspace: Workspace) -> Work:
    model = load_model(request.model_id, workspace)
    inferred = fit_of(model).inferred
    own = (0 if inferred is None else len(inferred.rows), 0)
    scoring = work_on(model, *(shape_of(request, workspace) if request.sends_rows else own))
    picking = request.count * (SHORTLIST_ROWS + _SHORTLISTED_PER_PICK * request.count) * _SECONDS_PER_PAIR
    return Work(2 * scoring.seconds + picking + _SECONDS_PER_TASK * len(model.tasks), 3 * request.count)


def _as_csv(request: SuggestRequest, reply: SuggestReply, workspace: Workspace) -> bytes:
    """Write a sheet of labels for /datasets/merge. It names rows by id where each has one."""
    has_ids = reply.ids and None not in reply.ids
    # Ids find rows that were sent with the request wherever they are stored later. Positions cannot.
    source = reply.dataset_id or (None if has_ids and request.blocks else NO_DATASET)
    key = ("id", reply.ids) if has_ids else (ROW_COLUMN, reply.rows)
    blank = [None] * len(reply.rows)
    return write_csv(
        [key, (DATASET_COLUMN, [source] * len(blank)), ("task", reply.row_tasks), ("label", blank)]
    )


@operation("suggest-labels", TAG, work=_work, formats={CSV: _as_csv})
def suggest_labels(request: SuggestRequest, workspace: Workspace) -> SuggestReply:
    """The rows whose labels would lower a model's error, or its cost, the most.

    Rows with a label are passed over. Fill in the CSV, upload it, and pass it to /datasets/merge.
    """
    model = load_model(request.model_id, workspace)
    curve, costs = fit_of(model).curve, costs_in_force(model, request.miss_costs)
    own = _asks_for_own_rows(request, model)
    pool = _own(model) if own else _sent(request, model, workspace)
    rows, names = pool.rows, pool.task_names
    sizes = np.bincount(rows.tasks, minlength=len(names))
    if request.task is not None:
        sizes *= np.arange(len(names)) == task_index(names, request.task)
    if not sizes.any():
        raise InvalidInput(_NO_ROWS.format("This task has" if own else "The rows sent have"))

    # Each turn goes to the task whose learning curve falls most with one more label.
    gains = {t: curve.gains(t, min(size, request.count)) for t, size in enumerate(sizes.tolist()) if size}
    turns = np.repeat(list(gains), [len(each) for each in gains.values()])
    turns = turns[np.argsort(-np.concatenate(list(gains.values())), kind="stable")[: request.count]]
    picked = np.empty(len(turns), int)
    for task, count in zip(*np.unique(turns, return_counts=True), strict=True):
        mine = np.flatnonzero(rows.tasks == task)
        listed = rows.shortlists[task] if rows.shortlists else None
        listed = listed or _shortlist(pool, mine, costs, count, request.seed)
        picked[turns == task] = mine[choose(rows.probabilities[mine], costs, listed, count)]
    ids = rows.ids and [rows.ids[at] for at in picked.tolist()]
    row_tasks = [names[task] for task in turns.tolist()]
    return SuggestReply(request.model_id, rows.rows[picked].tolist(), pool.dataset_id, ids, row_tasks)


def _shortlist(pool: _Pool, mine: Ints, costs: Floats | None, count: int, seed: int) -> Shortlist:
    size = max(SHORTLIST_ROWS, _SHORTLISTED_PER_PICK * count)
    return shortlist(
        pool.rows.probabilities[mine], costs, lambda at: pool.coordinates_of(mine[at]), size, seed
    )


def _asks_for_own_rows(request: SuggestRequest, model: Model) -> bool:
    """Where the fit's labels were sent beside its data set, only the model knows which rows have one."""
    inferred, fitted_on = fit_of(model).inferred, model.description.get("dataset_id")
    names_its_data_set = fitted_on is not None and request.dataset_id == fitted_on
    return not request.sends_rows or (
        names_its_data_set and inferred is not None and inferred.labels_sent_apart
    )


def _own(model: Model) -> _Pool:
    """Return the fit's unlabelled rows. A model from 0.1 has no shortlists, and knows rows by score alone."""
    if (inferred := fit_of(model).inferred) is None:
        raise InvalidInput(_NO_ROWS.format("The model has"))
    dataset_id = None if inferred.labels_sent_apart else model.description.get("dataset_id")
    return _Pool(inferred, model.tasks, inferred.probabilities.__getitem__, dataset_id)


def _sent(request: SuggestRequest, model: Model, workspace: Workspace) -> _Pool:
    table, predictor = table_of(request, workspace, model.encoding), model.parameters
    assert isinstance(predictor, Predictor)
    borrowing = borrowing_tasks(request, model, table)
    tasks = tasks_of_rows(model, table, request.task, request.row_tasks, borrowing)
    features, labels = model.encoding.features(table), labels_of(table)
    # A marker such as -1 or "?" is no class, and so no label.
    classes = set(map(spelling, model.classes))
    has_label = np.array([*(spelling(label) in classes for label in labels.values), False])[labels.codes]
    rows = np.flatnonzero(~has_label & _are_of(table, request.task))
    ids = replace(table.ids, codes=table.ids.codes[rows]).cells() if table.ids else None
    probabilities = probabilities_of(model, features, tasks)[rows]
    inferred = InferredRows(rows, np.broadcast_to(tasks, len(table))[rows], probabilities, ids)
    names = [*model.tasks, *borrowing]
    return _Pool(inferred, names, lambda at: predictor.coordinates(features[rows[at]]), request.dataset_id)


def _are_of(table: Table, task: str | None) -> Bools:
    """Mark the rows of a task that the table's own column names. Any other task applies to every row."""
    if task and table.tasks and (at := NameIndex(map(str, table.tasks.values)).find(task)) is not None:
        return np.asarray(table.tasks.codes == at)
    return np.ones(len(table), bool)
