"""`mtbayes.MultitaskClassifier`, against scikit-learn's rules and the service."""

import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.text_draws import as_texts, draw_counts
from mtbayes import DriftWarning, MultitaskClassifier
from mtbayes.schemas.base import _version_of_the_methods


@pytest.fixture(scope="module")
def table():
    rng, (counts, labels) = np.random.default_rng(0), draw_counts(240, lean=0.8)
    return pd.DataFrame(
        {
            "shop": np.array(["north", "south", "east"])[np.arange(240) % 3],
            "price": np.where(np.arange(240) % 17, rng.normal(labels).round(2), np.nan),
            "colour": rng.choice(["red", "blue", None], 240),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(300, size=240), "D"),
            "note": as_texts(counts),
            "label": np.where(np.arange(240) < 200, np.array(["no", "yes"])[labels], None),
        }
    )


@pytest.fixture(scope="module")
def fitted(table):
    return MultitaskClassifier("shop", miss_costs={"yes": 4}).fit(table.drop(columns="label"), table.label)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learn_s_checks_with_no_exception():
    results = check_estimator(MultitaskClassifier(), on_fail=None)
    assert len(results) > 50
    assert [one["check_name"] for one in results if one["status"] == "failed"] == []


def test_it_answers_as_the_service_does_on_the_same_file(api, table, fitted):
    file = table.to_csv(index=False)
    dataset_id = api.call("/datasets?task=shop", content=file)["dataset_id"]
    fit = api.call(
        "/fit-semi-supervised", {"dataset_id": dataset_id, "miss_costs": [{"label": "yes", "cost": 4}]}
    )
    reply = api.call("/predict/file", params={"model_id": fit["model_id"]}, content=file)
    for frame in (table, pl.read_csv(io.StringIO(file)), pd.read_csv(io.StringIO(file)).iloc[:, ::-1]):
        np.testing.assert_allclose(fitted.predict_proba(frame), reply["probabilities"], atol=1e-5)
    assert fitted.predict(table).tolist() == reply["labels"]
    assert fitted.expected_error_ == pytest.approx(
        [task["expected_error"] for task in fit["tasks"]], abs=1e-5
    )
    assert fitted.column_types_ == {"price": "number", "day": "date", "colour": "category", "note": "text"}


def test_it_moves_as_a_file_with_no_pickle_and_pickles_too(table, fitted, tmp_path):
    fitted.save(path := tmp_path / "model.npz")
    assert all(np.load(path)[name[:-4]].dtype != object for name in zipfile.ZipFile(path).namelist())
    for copy in (MultitaskClassifier.load(path), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict_proba(table), fitted.predict_proba(table))
        np.testing.assert_array_equal(copy.predict(table), fitted.predict(table))
        assert clone(copy).miss_costs["yes"] == 4  # so a refit keeps them
        assert clone(copy).task == "shop"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        MultitaskClassifier.load(path)


def test_a_server_takes_its_file(api, table, fitted, tmp_path):
    fitted.save(path := tmp_path / "model.npz")
    model_id = api.call("/models", content=path.read_bytes())["model_id"]
    path.write_bytes(api.get(f"/models/{model_id}/file").content)
    back = MultitaskClassifier.load(path)
    assert (back.task, back.predict(table).tolist()) == ("shop", fitted.predict(table).tolist())


def test_it_answers_the_service_s_other_questions(fitted):
    assert fitted.importance()["tasks"][0]["columns"][0]["name"] == "note"
    points = fitted.learning_curve(task="north", label_counts=[100, 1000])["points"]
    assert points[1]["expected_error"] < points[0]["expected_error"]
    with pytest.raises(ValueError, match="target"):
        fitted.plan(task="north")
    assert sorted(fitted.suggest_labels(count=99)["rows"]) == list(range(200, 240))


def test_it_suggests_among_new_rows(table, fitted):
    rows = table.drop(columns="label")[:30]
    reply = fitted.suggest_labels(rows, count=5)
    assert reply["row_tasks"] == rows.shop[reply["rows"]].tolist()
    assert len(set(reply["rows"])) == 5


def test_questions_take_tasks_and_costs_as_the_fit_does():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    rows = np.column_stack([rng.normal(labels), np.repeat([7, 3], 100)])
    model = MultitaskClassifier(task=1, method="linear").fit(rows, labels)
    assert model.plan(task=3, target_risk=0.4) == model.plan(task="3", target_risk=0.4)
    assert model.learning_curve(task=np.int64(7))["task"] == "7"
    [row] = model.suggest_labels(rows, count=1, miss_costs={1: 4})["rows"]
    assert model.predict_proba(rows)[row, 1] == pytest.approx(1 / 5, abs=0.1)


def test_it_warns_of_drift_and_refuses_or_borrows_for_a_new_task(table, fitted):
    with pytest.warns(DriftWarning, match="price"):
        fitted.predict(table.assign(price=table.price * 100))
    with pytest.raises(ValueError, match="unknown task"):
        fitted.predict(table.assign(shop="west"))
    borrowing = pickle.loads(pickle.dumps(fitted)).set_params(unknown_task="borrow")
    with pytest.warns(DriftWarning, match="west"):
        assert borrowing.score(table[:200].assign(shop="west"), table.label[:200]) > 0.85


def test_it_works_in_a_pipeline_and_in_cross_validation(table):
    known = table[:200]
    scores = cross_val_score(
        clone(MultitaskClassifier("shop", method="linear")), known.drop(columns="label"), known.label, cv=3
    )
    x = np.random.default_rng(0).normal(size=(200, 4))
    assert (
        min(
            *scores,
            *cross_val_score(
                make_pipeline(StandardScaler(), MultitaskClassifier(method="linear")), x, x[:, 0] > 0
            ),
        )
        > 0.8
    )


SIDES = np.arange(90) % 2 == 1
APART = np.random.default_rng(0).normal(20.0 * SIDES)[:, None]
KNOWN = np.arange(90) % 3 > 0


@pytest.mark.parametrize(
    ("truth", "y", "unlabeled"),
    [
        (SIDES, pd.Series(SIDES, dtype="boolean").where(KNOWN), None),
        (SIDES * 3, pd.Series(SIDES * 3, dtype="Int64").where(KNOWN), None),
        (SIDES * 3, pl.Series(np.where(KNOWN, SIDES * 3, None).tolist()), None),
        (SIDES * 1, np.where(KNOWN, SIDES, -1), -1),
        (SIDES * 1.0, np.where(KNOWN, SIDES, np.nan), None),
        (
            SPACED := np.where(SIDES, " yes", " no"),
            [a if b else np.nan for a, b in zip(SPACED, KNOWN, strict=True)],
            None,
        ),
    ],
    ids=["boolean", "Int64", "Polars", "marker", "NaN", "spaces"],
)
def test_predictions_are_the_caller_s_own_labels_and_rows_with_none_are_not_scored(
    truth, y, unlabeled, tmp_path
):
    model = MultitaskClassifier(method="linear", unlabeled=unlabeled).fit(APART, y)
    model.save(tmp_path / "model.npz")
    for each in (model, MultitaskClassifier.load(tmp_path / "model.npz")):
        np.testing.assert_array_equal(each.predict(APART), truth, strict=True)
        assert each.score(APART, y) == 1


def test_cross_validation_learns_from_rows_with_no_label():
    y = np.where(KNOWN, SIDES, np.nan)
    assert cross_val_score(MultitaskClassifier(method="linear"), APART, y, cv=KFold(2)).tolist() == [1, 1]


def test_a_column_called_label_is_a_feature_unless_it_is_y():
    frame = pd.DataFrame(
        {"label": np.where(SIDES, "Decca", "Motown"), "length": pd.to_timedelta(np.arange(90) % 7, "s")}
    )
    model = MultitaskClassifier(method="linear", random_state=np.random.RandomState(0)).fit(frame, SIDES)
    assert model.score(frame, SIDES) == 1
    assert model.predict([{"label": "Decca", "length": 3}]).tolist() == [True]
    for name in ("label", "maker"):
        with pytest.raises(ValueError, match="holds the labels of y"):
            model.fit(named := frame.rename(columns={"label": name}), named[name].where(KNOWN))


def test_rows_that_have_a_label_are_never_suggested():
    y = np.ma.masked_array(SIDES, ~KNOWN)
    model = MultitaskClassifier(method="linear").fit(APART, y)
    for given in ((), (APART,), (APART, y)):
        assert sorted(model.suggest_labels(*given, count=90)["rows"]) == np.flatnonzero(~KNOWN).tolist()
    assert len(model.suggest_labels(APART[::-1] + 0.5, count=90)["rows"]) == 90


def test_parameters_survive_a_file_and_costs_can_be_taken_away(tmp_path):
    x = np.column_stack([np.random.default_rng(0).normal(SIDES), KNOWN])
    parameters = {"task": 1, "correlation": 0.5, "unknown_task": "borrow", "random_state": 7}
    model = MultitaskClassifier(method="linear", miss_costs={False: 1, True: 9}, **parameters).fit(x, SIDES)
    model.save(tmp_path / "model.npz")
    assert MultitaskClassifier.load(tmp_path / "model.npz").get_params() == model.get_params()
    likelier = model.predict_proba(x)[:, 1] > 0.5
    assert model.predict(x).sum() > likelier.sum()
    np.testing.assert_array_equal(model.set_params(miss_costs=None).predict(x), likelier)


def test_labels_that_would_be_misread_raise_a_value_error():
    model = MultitaskClassifier(method="linear")
    with pytest.raises(ValueError, match="letter case"):
        model.fit(APART, np.where(SIDES, "yes", np.where(KNOWN, "no", "YES")))
    with pytest.raises(ValueError, match="Interval"):
        model.fit(APART, pd.cut(APART[:, 0], 2))
    with pytest.raises(ValueError, match="type of the classes"):
        model.fit(APART, SIDES * 1).score(APART, (SIDES * 1).astype(str))


def test_a_series_of_texts_is_a_table_of_one_column(table):
    assert (
        MultitaskClassifier(method="linear").fit(table.note, table.label).score(table.note, table.label) > 0.9
    )


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_a_matrix_may_hold_its_tasks_in_a_column_and_mark_rows_with_no_label(form, tmp_path):
    counts, labels = draw_counts(500, width=600, lean=1.0)
    tasks = np.arange(500) % 2
    counts = counts.tolil()
    counts[:, 0] = tasks
    x, y = counts.toarray() if form == "dense" else counts.tocsr(), labels ^ tasks
    model = MultitaskClassifier(np.int64(0), unlabeled=-1).fit(
        x[:400], np.where(np.arange(400) < 200, y[:400], -1)
    )
    assert (model.tasks_, model.classes_.tolist()) == (["0", "1"], [0, 1])
    model.save(tmp_path / "model.npz")
    assert MultitaskClassifier.load(tmp_path / "model.npz").score(x[400:], y[400:]) > 0.9


@pytest.mark.parametrize(
    ("parameters", "word"),
    [
        ({"task": "absent"}, "absent"),
        ({"task": 9}, "no column 9"),
        ({"method": "deep"}, "method"),
        ({"miss_costs": {"maybe": 2}}, "miss_costs"),
        ({"miss_costs": [1, 5]}, "miss_costs"),
        ({"read_options": {"txet": ["note"]}}, "did you mean 'text'"),
    ],
)
def test_bad_parameters_raise_a_value_error_that_names_them(table, parameters, word):
    with pytest.raises(ValueError, match=word):
        MultitaskClassifier(**parameters).fit(table.drop(columns="label"), table.label)


def test_a_servers_bad_setting_does_not_reach_the_library(monkeypatch):
    monkeypatch.setenv("MTBAYES_WORKERS", "many")
    _version_of_the_methods.cache_clear()
    rows = np.arange(40.0)[:, None]
    assert MultitaskClassifier(method="linear").fit(rows, rows[:, 0] >= 20).predict([[35.0]]).tolist() == [
        True
    ]
