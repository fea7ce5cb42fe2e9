"""Small files that are easy to misread, each standing for a kind."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from mtbayes.errors import InvalidInput
from mtbayes.storage.datasets import content_id
from tests.tables.files import kinds, read, read_for

FOLDER = Path(__file__).parent / "awkward"


def file(name):
    return (FOLDER / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "n_rows", "types"),
    [
        ("numeric_header.csv", 20, dict.fromkeys(["400", "410", "420", "430"], "number")),
        ("years_header.csv", 4, {"country": "category"} | dict.fromkeys(["2019", "2020", "2021"], "number")),
        ("value_like_header.csv", 4, {"x": "number", "y": "number", "c": "category"}),
        ("tsv_ditto.tsv", 6, {"note": "category", "x": "number"}),
        ("tsv_quote.tsv", 3, {"note": "category", "x": "number"}),
        ("many_text.csv", 12, dict.fromkeys("abc", "category") | {"x": "number"}),
        ("dates.csv", 40, dict.fromkeys(["income", "age", "ratio"], "number") | {"opened": "date"}),
        ("tiny.arff", 4, {"x": "number", "y": "number", "class": "category"}),
        ("embeddings.parquet", 40, {"embedding": "vector"}),
        ("named_index.feather", 12, {"a": "number", "b": "number", "customer": "ignored"}),
        ("attrs_nan.parquet", 12, {"a": "number", "b": "number"}),
        ("ts_offset.parquet", 12, {"a": "number", "b": "number", "c": "date"}),
        ("period.parquet", 12, dict.fromkeys("abc", "number")),
    ],
)
def test_the_rows_and_the_types(name, n_rows, types):
    table = read(file(name))
    assert (len(table), kinds(table)) == (n_rows, types)


@pytest.mark.parametrize("name", ["thousands.csv", "currency.csv"])
def test_formatted_amounts_are_the_plain_ones(name):
    assert content_id(read(file(name))) == content_id(read(file("train.csv")))


def test_a_point_that_may_group_thousands_is_asked_about():
    training = read(file("train.csv"))
    with pytest.raises(InvalidInput, match=r"Row 3, column 'income'.*thousands=point"):
        read(file("de_thousands.csv"))
    with pytest.raises(InvalidInput, match="thousands=point"):
        read_for(training, file("new_de.csv"))
    assert read(file("de_thousands.csv"), decimal="comma").features[:, 0].mean() == pytest.approx(
        3148.33, 1e-5
    )
    assert read_for(training, file("new_de.csv"), decimal="comma")[0].dense.tolist() == [[2900, 45]]


def test_a_first_row_of_words_does_not_replace_the_header():
    with pytest.raises(InvalidInput, match=r"Row 2, column 'lead'.*Row 2, column 'zinc'"):
        read(file("first_row.csv"))


def test_a_row_of_bare_separators_keeps_its_place_only_for_a_model():
    rows, _ = read_for(
        read(file("train.csv")), b"\n" + file("new_gap.csv").replace(b"\n,", b"\n\n,") + b",\n"
    )
    assert_array_equal(rows.dense, [[900, 30], [np.nan, np.nan], [3000, 50]])
    assert len(read(file("new_gap.csv"))) == 2


def test_codes_that_lost_their_zeros_still_match():
    rows, warnings = read_for(read(file("codes_train.csv"), categorical=["code"]), file("codes_new.csv"))
    assert (rows.dense[:, 1].tolist(), warnings) == ([0, 1], [])


@pytest.mark.parametrize("label", [0, 2])
def test_a_file_with_no_header_is_read_alike_with_or_without_its_labels(label):
    cells = np.loadtxt(FOLDER / "headerless.csv", delimiter=",")
    training, features = read(file("headerless.csv"), label=f"column_{label + 1}"), np.delete(cells, label, 1)
    for data in (file("headerless.csv"), pd.DataFrame(features).to_csv(header=False, index=False)):
        assert_array_equal(read_for(training, data)[0].dense, features)


def test_other_encodings_are_read_once_named():
    expected = content_id(read(file("excel_cp1252.csv").decode("cp1252")))
    for name, encoding in (("excel_cp1252.csv", "cp1252"), ("excel_utf16.txt", "utf-16")):
        with pytest.raises(InvalidInput, match=f"encoding={encoding}"):
            read(file(name))
        assert content_id(read(file(name), encoding=encoding)) == expected


def test_indented_records():
    table, frame = read(file("records_indented.json")), pd.read_json(FOLDER / "records_indented.json")
    assert_allclose(table.features, frame[["income", "age", "ratio"]])
    assert (table.labels.cells(), table.categories["sector"].cells()) == (
        list(frame.label),
        list(frame.sector),
    )


def test_sparse_files():
    matrix, labels = load_svmlight_file(str(FOLDER / "data.svm"))
    assert_allclose(read(file("data.svm")).sparse.matrix.toarray(), matrix.toarray(), 1e-7)
    assert read(file("data.svm")).labels.cells() == labels.tolist()
    expected = sparse.load_npz(FOLDER / "sparse.npz").toarray()
    assert_allclose(read(file("sparse.npz")).sparse.matrix.toarray(), expected, 1e-7)


def test_an_error_in_a_sheet_is_a_missing_cell():
    table = read(file("err_NAME.xlsx"))
    assert_array_equal(table.features, pd.read_excel(FOLDER / "err_NAME.xlsx")[table.columns])
    assert np.isnan(table.features).any()


def test_a_time_with_an_offset_is_local():
    first = read(file("ts_offset.parquet")).dates["c"][0]
    assert np.datetime64(int(first), "s") == np.datetime64("2020-01-01T05:30")
