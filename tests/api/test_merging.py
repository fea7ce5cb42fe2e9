"""A merge gives the data set that uploading the whole table would."""

import pandas as pd
import pytest

from mtbayes import limits
from mtbayes.errors import TooLarge
from mtbayes.operations.datasets import merge_datasets, store_tables
from mtbayes.schemas.datasets import MergeRequest
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage, Workspace
from tests.tables.files import read

N = 30
FRAME = pd.DataFrame(
    {
        "id": [f"r{row}" for row in range(N)],
        "task": ["north"] * 27 + ["south"] * 3,
        "x": [row % 7 + 0.5 for row in range(N - 3)] + [None] * 3,
        "rooms": ["1", "many", "few"] * 9 + ["1"] * 3,
        "note": [f"the rent was paid {row} days late" for row in range(N - 3)] + ["fine", "fine", ""],
        "opened": pd.date_range("2024-01-01", periods=N),
        "label": ["no", "yes"] * 15,
    }
)
OLD, NEW = FRAME[:27], FRAME[27:]


@pytest.fixture(scope="module")
def upload(api):
    def post(table):
        return api.call("/datasets", content=table if isinstance(table, str) else table.to_csv(index=False))[
            "dataset_id"
        ]

    return post


def test_a_few_new_rows_with_a_new_task_and_columns_in_another_order(api, upload):
    new = NEW.iloc[:, ::-1].rename(columns=str.upper).replace("yes", "Yes")
    reply = api.call("/datasets/merge", {"dataset_ids": [upload(OLD), upload(new)]})
    assert reply == api.get(f"/datasets/{reply['dataset_id']}").json()
    assert reply["dataset_id"] == upload(FRAME)
    assert [(one["type"], one["n_missing"]) for one in reply["column_types"] if one["name"] == "x"] == [
        ("number", 3)
    ]


def test_labels_are_set_changed_and_taken_away(api, upload):
    before, after = FRAME.copy(), FRAME.copy()
    before.loc[[3, 28], "label"] = after.loc[5, "label"] = None
    after.loc[0, "label"] = "maybe"
    changes = [("id", "r3", "yes"), ("row", 28, "no"), ("id", "r5", None), ("row", 0, "maybe")]
    labels = [{key: which, "label": label} for key, which, label in changes]
    reply = api.call(
        "/datasets/merge", {"dataset_ids": [upload(before[:27]), upload(before[27:])], "labels": labels}
    )
    assert reply["dataset_id"] == upload(after)


@pytest.mark.parametrize("ids", [[f"C{row}x" for row in range(N)], range(500, 500 + N)])
def test_rows_sent_again_are_refused_by_a_guessed_identifier(api, refused, upload, ids):
    frame = FRAME.drop(columns="id").assign(customerID=ids)
    both = api.call("/datasets/merge", {"dataset_ids": [upload(frame[:27]), upload(frame[27:])]})[
        "dataset_id"
    ]
    assert both == upload(frame)
    again = frame[28:].to_csv(index=False)
    refused("/datasets/merge", {"dataset_ids": [both, upload(again)]}, "ignore=customerID")
    told = api.call("/datasets?ignore=customerID", content=again)["dataset_id"]
    assert api.call("/datasets/merge", {"dataset_ids": [both, told]})["n_rows"] == N + 2


def test_a_new_code_may_look_like_a_number(api, upload):
    frame = FRAME.assign(postcode=["01067", "80331", "80331"] * 9 + ["10115"] * 3)
    reply = api.call("/datasets/merge", {"dataset_ids": [upload(frame[:27]), upload(frame[27:])]})
    assert reply["dataset_id"] == upload(frame)


def test_texts_count_towards_the_size_of_a_merge(monkeypatch):
    workspace = Workspace(Storage(Settings.model_construct(store_url="memory:///")), "someone")
    parts = store_tables([read(part.to_csv(index=False)) for part in (FRAME[:13], FRAME[13:27])], workspace)
    monkeypatch.setattr(limits, "FILE_BYTES", 500)  # each has about 400 characters
    with pytest.raises(TooLarge, match="texts"):
        merge_datasets.run(MergeRequest(dataset_ids=[one.dataset_id for one in parts]), workspace)


def test_sparse_rows_take_the_width_of_the_widest(api, upload):
    parts = ["1 0:1 5:2\n", "0 3:1 900:4\n"]
    assert api.call("/datasets/merge", {"dataset_ids": list(map(upload, parts))})["dataset_id"] == upload(
        "".join(parts)
    )


@pytest.mark.parametrize(
    ("new", "labels", "words"),
    [
        (NEW.assign(x=["a", "b", "a"]), [], "'x' has the type number in one and category"),
        (NEW.assign(rooms=[7, 8, 9]), [], "'rooms' has the type category in one and number"),
        (NEW.drop(columns="note"), [], "'note'"),
        (NEW.assign(extra=5), [], "'extra'"),
        (NEW.drop(columns="task"), [], "no column of tasks"),
        (NEW.assign(id=["r26", "a", "b"]), [], "the id 'r26'"),
        (NEW.assign(label=[0, 1, 0]), [], "different types"),
        (OLD, [], "twice"),
        (NEW, [{"id": "r99", "label": "no"}], "no rows have the id 'r99'"),
        (NEW, [{"row": 30, "label": "no"}], "position 30"),
        (NEW, [{"row": 1, "label": "no"}, {"id": "r1", "label": "yes"}], "another label"),
    ],
)
def test_a_conflict_is_refused_by_name(refused, upload, new, labels, words):
    refused("/datasets/merge", {"dataset_ids": [upload(OLD), upload(new)], "labels": labels}, words)
