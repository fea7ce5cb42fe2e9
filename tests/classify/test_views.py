"""Text, sparse columns and categories of many levels."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.sparse.linalg import lsqr
from scipy.special import logit
from scipy.stats import norm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.text_draws import as_texts, draw_counts, only, training_set
from mtbayes.classify.adaptive import bases, fit_adaptive, fit_linear, viewing
from mtbayes.classify.predictor.matrix_form import MatrixForm
from mtbayes.classify.predictor.views import sketch
from mtbayes.errors import InvalidInput, UnsuitableData
from mtbayes.features import Features

N_TEST = 1000


def error(fit, rows, labels, task=0):
    return np.mean(fit.classifier.probabilities(rows[-N_TEST:], task).argmax(axis=1) != labels[-N_TEST:])


def fitted(rows, labels, tasks=None, fit=fit_adaptive, **more):
    return fit(training_set(rows[:-N_TEST], labels[:-N_TEST], tasks, **more))


def test_the_exact_basis_keeps_inner_products_and_maps_weights_back():
    counts = draw_counts(80, 300)[0]
    z, to_columns = bases.row_basis(counts)
    gram = (counts @ counts.T).toarray()
    np.testing.assert_allclose(z @ z.T, gram, atol=0.003 * gram.max())
    weights = np.random.default_rng(0).normal(size=(80, 2)).astype(np.float32)
    np.testing.assert_allclose(counts @ to_columns(weights), z @ weights, atol=0.1)


def test_each_step_of_the_regression_is_one_of_lsqr(monkeypatch):
    monkeypatch.setattr(bases, "_MAX_STEPS", 3)
    counts, labels = draw_counts(200, 100)
    tasks, everyone = np.arange(200) % 2, np.ones(200, bool)
    ours = bases.regress(counts, labels[:, None].astype(np.float32), tasks, everyone, everyone)
    both = np.column_stack([counts.toarray(), labels])
    both -= np.array([both[tasks == task].mean(axis=0) for task in (0, 1)])[tasks]
    np.testing.assert_allclose(ours[:, 0], lsqr(both[:, :-1], both[:, -1], iter_lim=3)[0], atol=1e-4)


def test_a_sketch_keeps_distances_on_average():
    matrix = random_array((200, 5000), density=0.01, format="csr", dtype=np.float32, rng=0)
    exact = np.linalg.norm((matrix[:100] - matrix[100:]).toarray(), axis=1)
    rough = np.linalg.norm(np.subtract(*np.split(sketch(matrix), 2)), axis=1)
    assert np.median(abs(rough / exact - 1)) < 0.1


def test_text_is_learnt_as_well_as_by_tf_idf_and_the_error_is_foreseen():
    counts, labels = draw_counts(400 + N_TEST, lean=0.7)
    rows = only(text=as_texts(counts))
    fit = fitted(rows, labels)
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=10))
    peer.fit(rows.texts[0][:400], labels[:400])
    assert error(fit, rows, labels) < 1 - peer.score(rows.texts[0][400:], labels[400:]) + 0.015
    assert fit.error.low[0] < error(fit, rows, labels) < fit.error.high[0]
    assert fit.learners == [{"ngrams": 1.0}]


def test_a_misspelt_word_is_known_by_its_characters():
    texts = [f"{word} {at}" for at in range(20) for word in ("wonderful", "disgusting")]
    fit = fit_adaptive(training_set(only(text=np.array(texts, object)), np.arange(40) % 2))
    probabilities = fit.classifier.probabilities(
        only(text=np.array(["Wonderfull!", "disgustin", ""], object)), 0
    )
    assert probabilities.argmax(axis=1).tolist()[:2] == [0, 1]
    assert probabilities[2] == pytest.approx(0.5, abs=0.2)


def test_text_and_a_number_beside_it_add_up():
    counts, labels = draw_counts(600 + N_TEST)
    number = np.random.default_rng(1).normal(1.6 * labels)[:, None]
    text = as_texts(counts)
    errors = [
        error(fitted(rows, labels, fit=fit_linear), rows, labels)
        for rows in (Features(number, None, (text,)), Features(number), only(text=text))
    ]
    independent = norm.sf(np.hypot(*norm.isf(errors[1:])))  # of two Gaussian scores, best combined
    assert errors[0] < independent + 0.01 < min(errors[1:])


def test_texts_that_come_twice_are_held_out_together():
    texts = as_texts(draw_counts(150, lean=0)[0])
    labels = np.random.default_rng(0).integers(2, size=150)
    fit = fit_adaptive(training_set(only(text=np.tile(texts, 2)), np.tile(labels, 2)))
    assert fit.error.expected[0] > 0.4


@pytest.mark.parametrize("n_classes", [2, 4])
def test_labels_past_the_exact_basis_still_count(monkeypatch, n_classes):
    counts, labels = draw_counts(1400 + N_TEST, n_classes=n_classes, lean=0.6)
    rows = only(counts)
    exact = error(fitted(rows, labels), rows, labels)
    monkeypatch.setattr(viewing, "_SCORED", (300, 300))
    fit = fitted(rows, labels)
    assert error(fit, rows, labels) < exact + 0.025
    assert fit.error.low[0] - 0.02 < error(fit, rows, labels) < fit.error.high[0] + 0.02


@pytest.mark.parametrize("scored", [3000, 300])
def test_a_small_task_borrows_from_large_ones_of_which_one_is_flipped(monkeypatch, scored):
    monkeypatch.setattr(viewing, "_SCORED", (scored, scored))
    counts, labels = draw_counts(1230 + N_TEST, lean=0.7)
    tasks = np.repeat([0, 1, 2, 3], [30, 400, 400, 400])
    labels[830:1230] = 1 - labels[830:1230]
    fit = fitted(only(counts), labels, tasks)
    assert error(fit, only(counts), labels) < 0.13
    assert error(fit, only(counts), 1 - labels, task=3) < 0.13
    assert error(fit, only(counts), labels, task=4) < 0.13  # a task never seen goes with the majority


@pytest.mark.parametrize("n_labels", [0, 10])
def test_unlabelled_texts_show_the_classes(n_labels):
    counts, labels = draw_counts(400 + N_TEST, width=500, lean=1.0)
    rows, shown = only(text=as_texts(counts)), np.where(np.arange(len(labels)) < n_labels, labels, -1)
    found = error(fitted(rows, shown), rows, labels)
    assert (found if n_labels else min(found, 1 - found)) < 0.05


def rare_levels(n_rows=4000, n_levels=1000):
    rng = np.random.default_rng(0)
    codes, number = rng.integers(n_levels, size=(2, n_rows + N_TEST))
    labels = (rng.normal(size=n_levels)[codes] + number / n_levels > 0.5).astype(int)
    return Features(np.column_stack([number, codes]).astype(float)), labels, (n_levels,)


def test_levels_with_no_dense_column_are_learnt_and_exported():
    rows, labels, n_levels = rare_levels()
    fit = fitted(rows, labels, fit=fit_linear, n_levels=n_levels)
    assert error(fit, rows, labels) < 0.15  # the 300 dense levels alone give over 0.3
    form, some = MatrixForm.of(fit.classifier, n_levels), rows[:50]
    x = np.column_stack([some.dense[:, 0], np.eye(1000)[some.dense[:, 1].astype(int)]])
    np.testing.assert_allclose(
        x @ form.weights[0].T + form.intercepts, fit.classifier.logits(some, 0), atol=1e-3
    )


@pytest.mark.parametrize("roots", [False, True])
def test_sparse_rows_take_roots_unless_their_size_is_the_signal_and_export(roots):
    counts, labels = draw_counts(300 + N_TEST, width=600, lean=float(roots))
    if not roots:
        counts = (counts * (1 + labels[:, None].astype(np.float32))).tocsr()
    fit = fitted(only(counts), labels)
    assert error(fit, only(counts), labels) < 0.1
    form, x = MatrixForm.of(fit.classifier, (), 600), counts[:50].toarray()
    assert bool(form.length_weights.size) == roots
    z = np.sqrt(x) / np.sqrt(x @ form.length_weights)[:, None] if roots else x
    logits = fit.classifier.logits(only(counts[:50]), 0)
    np.testing.assert_allclose(z @ form.weights[0].T + form.intercepts, logits, atol=1e-3)


def test_a_model_of_text_has_no_matrix_and_empty_texts_are_refused():
    labels = np.arange(10) % 2
    fit = fit_linear(training_set(only(text=np.array(["yes", "no"], object)[labels]), labels))
    with pytest.raises(InvalidInput, match="reads text"):
        MatrixForm.of(fit.classifier, ())
    with pytest.raises(UnsuitableData, match="all empty"):
        fit_linear(training_set(only(text=np.array([" "] * 10, object)), labels))


def test_a_model_of_hashed_columns_is_as_small_as_the_cells_that_it_saw():
    counts, labels = draw_counts(200 + N_TEST, lean=1.0)
    hashed = csr_array((counts.data, counts.indices * 9973, counts.indptr), shape=(len(labels), 20_000_000))
    fit, plain = fitted(only(hashed), labels), fitted(only(counts), labels)
    assert fit.classifier.viewed[0].weights.size < 2 * 2000
    expected = plain.classifier.probabilities(only(counts[-50:]), 0)
    np.testing.assert_allclose(fit.classifier.probabilities(only(hashed[-50:]), 0), expected, atol=1e-4)


@pytest.mark.parametrize("n_empty", [0, 40])
def test_a_text_with_no_known_word_is_in_doubt_unless_such_texts_tell_the_class(n_empty):
    texts = [f"it is a {word} one, number {at}" for at in range(100) for word in ("bad", "truly very good")]
    labels = np.append(np.arange(200) % 2, np.ones(n_empty, int))
    fit = fit_linear(training_set(only(text=np.array(texts + [""] * n_empty, object)), labels))
    chances = fit.classifier.probabilities(only(text=np.array(["", "совсем другой язык"], object)), 0)[:, 1]
    assert (chances > 0.9).all() if n_empty else (abs(logit(chances)) < 2).all()  # known texts get over 20
