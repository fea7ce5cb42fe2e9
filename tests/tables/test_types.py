"""What type a column is taken for, what its cells are then, and how a model's types overrule a new guess."""

import gzip
import json
import zipfile
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks.harness import npy_bytes, npz_bytes
from mtbayes import limits
from mtbayes.errors import InvalidInput, TooLarge
from mtbayes.storage.archive import pack, unpack
from mtbayes.storage.datasets import DATASETS, Dataset, content_id
from mtbayes.tables.encoding import Encoding
from tests.tables.files import kinds, read, read_for, written

N = 40
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "PassengerId": range(1, N + 1),
        "fare": RNG.normal(30, 5, N).round(2),
        "port": ["Cork", "Brest", None, "Évry"] * 10,
        "note": [f'said "no", then paid {row} times\nlate' for row in range(N)],
        "left": pd.date_range("2024-01-30 08:00", periods=N, freq="25h").astype(str),
        "ticket": [f"X{row * 7919:x}z" for row in range(N)],
        "shop_id": [3, 9] * 20,
        "label": ["a", "b"] * 20,
    }
)
CLEAN = FRAME.to_csv(index=False)
TYPES = ["ignored", "number", "category", "text", "date", "ignored", "category"]


def column(cells, name="c", separator=",", **options):
    return read(
        pd.DataFrame({name: cells, "label": "a", "x": 5}).to_csv(index=False, sep=separator), **options
    )


def zipped(**files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)

    return written(write)


def test_every_type_is_inferred_and_each_can_be_overruled():
    table = read(CLEAN)
    assert kinds(table) == dict(zip(FRAME.columns, TYPES, strict=False))
    assert table.texts["note"].tolist() == FRAME.note.tolist()
    assert_array_equal(table.dates["left"].astype("datetime64[s]"), pd.to_datetime(FRAME.left))
    told = read(
        CLEAN, numeric=["PassengerId,shop_id"], text=["ticket"], categorical=["fare"], ignore=["note"]
    )
    assert list(kinds(told).values()) == [
        "number",
        "category",
        "category",
        "ignored",
        "date",
        "text",
        "number",
    ]


SAME_TABLE = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip from macOS": zipped(**{"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "x"}),
    "form": b'--b\r\nContent-Disposition: form-data; name="f"\r\n\r\n%b\r\n--b--\r\n' % CLEAN.encode(),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON with NaN": json.dumps({"rows": FRAME.to_dict("records"), "count": N}),
    "JSON lists": json.dumps(FRAME.to_dict("list")),
    **{f"JSON {how}": FRAME.to_json(orient=how) for how in ("records", "columns", "index", "split")},
    "xlsx": written(FRAME.assign(left=pd.to_datetime(FRAME.left)).to_excel, index=False),
    "Parquet": written(pl.read_csv(CLEAN.encode(), try_parse_dates=True).write_parquet),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_format_gives_the_same_table(form):
    assert content_id(read(SAME_TABLE[form])) == content_id(read(CLEAN))


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["$1,200.50", "-$3", "($4.25)", "?"], ",", [1200.5, -3, -4.25, np.nan]),
        (["1.200,50 €", "3 €", "-0,5 €"], ";", [1200.5, 3, -0.5]),
        (["1 200", "12\u00a0000,5", "7"], ";", [1200, 12000.5, 7]),
        (["1'200.5", "7", "NA"], ";", [1200.5, 7, np.nan]),
        (["12,34,567", "1,000", "9"], ",", [1234567, 1000, 9]),
        (["5%", "12.5 %", "100%"], ",", [0.05, 0.125, 1]),
        (["1.250.000", "1.250", "3"], ";", [1250000, 1250, 3]),
        (["1,5", "2,25", "1.000"], ";", [1.5, 2.25, 1000]),
        (["1,5"] * 200 + ["1.000"], ";", [1.5] * 200 + [1000]),
        (["7"] * 200 + ["1,000.5", "NA"], ",", [7] * 200 + [1000.5, np.nan]),
        (["TRUE", "false", ""], ",", [1, 0, np.nan]),
        (["1.5", "-", "\u2013", "#NV", "-2"], ",", [1.5, np.nan, np.nan, np.nan, -2]),
        ([" $1,200.50 ", " $-   ", " $(4.25)", " $   7.00 "], ",", [1200.5, 0, -4.25, 7]),
        ([" 1,200.50 ", " -   ", " (4.25)"], ",", [1200.5, 0, -4.25]),
        (["1.200,50 €", " -   € ", "3,20-"], ";", [1200.5, 0, -3.2]),
        (["1 200,50 zł", "3 zł"], ";", [1200.5, 3]),
        (["1.200,50 kr.", "3 kr."], ";", [1200.5, 3]),
        (["Rs. 950", "Rs.12"], ",", [950, 12]),
        (["₺12.50", "₺3"], ",", [12.5, 3]),
        (["SEK 3", "4 SEK"], ",", [3, 4]),
        (["1500円", "0"], ",", [1500, 0]),
        (["€3", "4 EUR"], ",", [3, 4]),
        (["5%", "0.1", "0"], ",", [0.05, 0.1, 0]),
    ],
)
def test_numbers_as_people_write_them(cells, separator, expected):
    assert_allclose(column(cells, separator=separator).features[:, 0], expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-13", "2024-03-04 00:00:00+02:00"],
        ["13/03/2024", "4/3/2024"],
        ["3/13/24", "03/04/24 12:00 AM"],
        ["13.03.2024", "04.03.2024"],
        ["13 March 2024", "Mar 4th, 2024"],
        ["13-Mar-24", "Mon, 4 Mar 2024"],
        ["13MAR2024", "04MAR2024:00:00:00"],
        ["13. 3. 2024", "4.3.2024 0.00"],
        ["2024年3月13日", "2024. 3. 4."],
        ["Wed Mar 13 00:00:00 +0000 2024", "Mon Mar  4 00:00:00 2024"],
        ["2024-03-12 24:00:00 CET", "March 4, 2024 at 12:00 a.m."],
    ],
)
def test_dates_as_people_write_them(cells):
    days = column([*cells, ""]).dates["c"].astype("datetime64[s]")
    assert_array_equal(days, np.array(["2024-03-13", "2024-03-04", "NaT"], "datetime64[s]"))


@pytest.mark.parametrize(
    ("cells", "name", "kind"),
    [
        (range(60), "x2", "ignored"),
        (range(20), "age", "number"),
        (range(7, 12), "case_no", "ignored"),
        (range(1980, 2020), "year", "number"),
        (["1.2.10", "1.3.11"] * 9, "version", "category"),
        ([5, 3, 9], "No.", "ignored"),
        (["02134", "10001"] * 9, "zip", "category"),
        (["8:00-10:00", "8:00-12:00"] * 9, "slot", "category"),
        (["+", "-"] * 9, "test", "category"),
        (["1", "2-", "3-", "2+", "1-"] * 9, "grade", "category"),
        (["Jan 2024", "02/2024"], "month", "date"),
        (["NA"] * 60 + [f"left for {row} days" for row in range(12)], "note", "text"),
        (["[1, 2.5]", "[0, -1]", ""], "e", "vector"),
        (["这个产品非常好用我很喜欢", "质量太差了不会再买了", "还可以吧价格有点贵"], "review", "text"),
        ([f"shop {row % 15_000}" for row in range(30_000)], "shop", "category"),
    ],
)
def test_a_type(cells, name, kind):
    assert kinds(column(list(cells), name))[name] == kind


@pytest.mark.parametrize(
    ("text", "n_rows", "types"),
    [
        ("note\n" + "".join(f"we liked room {row}\n" for row in range(30)), 30, {"note": "text"}),
        (
            "".join(f'{"ab"[row % 2]}\tsee you at {row}, "ok\n' for row in range(30)),
            30,
            {"column_1": "category", "column_2": "text"},
        ),
        ('"a" "label"\n"1" 1.5 0\n"2" 2.5 1\n"3" 0.5 0\n', 3, {"column_1": "ignored", "a": "number"}),
        ('a,x\n"Best" in town,1\nok,2\n', 2, {"a": "category", "x": "number"}),
    ],
)
def test_no_row_of_text_is_taken_for_a_header_or_cut_into_words(text, n_rows, types):
    assert (len(read(text)), kinds(read(text))) == (n_rows, types)


def test_a_time_of_day_is_the_same_in_a_text_file_and_in_a_workbook():
    book = openpyxl.Workbook()
    for row in (["c", "x"], [time(8, 30), 5], [time(21, 0, 36), 5]):
        book.active.append(row)
    training = column(["08:30", "9:00:36 PM"])
    assert_array_equal(training.dates["c"], read(written(book.save)).dates["c"])
    assert_allclose(Encoding.learn(training).features(training).dense[:, -1], [8.5, 21.01])


@pytest.mark.parametrize("text", [CLEAN, FRAME[["port", "label"]].to_csv(index=False)])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_joined_end_to_end_have_one_header(text, mark):
    assert content_id(read((mark + text) * 2)) == content_id(read(text + text.split("\n", 1)[1]))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("gaps", [False, True])
def test_years_beside_names_are_a_header(index, gaps):
    cells = np.where(np.tile(np.eye(5), (2, 1)) * gaps, np.nan, np.arange(50).reshape(10, 5) ** 3)
    frame = pd.DataFrame(cells, columns=range(2000, 2005)).assign(country=["Peru", "Chad"] * 5)
    assert read(frame.to_csv(index=index)).columns == ["2000", "2001", "2002", "2003", "2004"]


def test_a_column_that_was_empty_in_training_may_hold_anything():
    rows, warnings = read_for(read("remark,x,label\n,1,a\n,2,b\n"), "remark,x\ncall back,2\n")
    assert_array_equal(rows.dense, [[np.nan, 2]])
    assert not warnings


def test_one_row_with_no_header_needs_no_line_end():
    training = read("39,Private,a\n50,State,b\n41,State,a\n", label="column_3")
    assert_array_equal(read_for(training, "45,State")[0].dense, [[45, 1]])


def test_letter_case_parts_short_codes_but_not_words():
    assert column(["Male", "male", "Male", "Female"]).categories["c"].values == ["Male", "Female"]
    assert column(["AA", "Aa", "aa"]).categories["c"].values == ["AA", "Aa", "aa"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            "a,b,c\n1,2,2024-01-01\n3,?!,2024-01-02\nabout 3,4,soon\n5,6,2024-01-03\n",
            "'a'.*'b'.*'c' is not a date",
        ),
        ("a,b\n1/2/2024,1\n3/4/2024,2\n", "date_order=dmy"),
        ("a,b\n" + "1,2\n" * 5000 + "x,2\n", "Row 5002, column 'a'"),
        ("a,b\n85,1\n1.250,2\n12.400,3\n", "thousands=point"),
        ("a\tb\n" + "100\t1\n" * 200 + "1.251\t2\n", "Row 202.*thousands=point"),
        ("a;b\n950;1\n1,250;2\n", "thousands=comma"),
        ("a,b\n€1.250,1\n€2.400,2\n", "thousands=point"),
        ("a,b\n" + "".join(f"unknown,1\nunknown,2\n{row}.5,3\n" for row in range(12)), "Row 2, column 'a'"),
        ("7157,672,1956\n0.3,0.5,0.2\n0.1,0.4,0.8\n0.7,0.2,0.6\n", "header=true"),
        ("1,2,3,4\n24,134,251,57\n0,9,200,3\n8,1,0,90\n", "header=true"),
        ('// rows\n{"a": 1}\n{"a": 2}\n', "not valid JSON"),
        ('[{"x": 1, "label": "Yes"}, {"x": 2, "label": "yes"}]', "letter case"),
        ("1:0.5 3:1\n2:1 4:1\n", "label"),
        ('a,b\n"x,1\ny,2\nz",3\n', "quotes=true"),
        ('[{"a": [1, 2]}, {"a": [1]}]', "'a' holds objects, or lists"),
        ('{"a": 1}\n{"a": 2\n', "line 2"),
        (zipped(a="1\n", b="2\n"), "holds 'a', 'b'"),
        ("1 0:1 3:1\n0 3:1 1:1\n", "rising order"),
        ("1 qid:1 0:1\n0 3:1\n", "qid"),
        ("1 0:1\n0 3:1e30\n", "Row 1, column 3"),
        (npz_bytes(shape=[1, 2], data=[1], indices=[5], indptr=[0, 1]), "damaged"),
    ],
)
def test_a_fault_is_named(data, message):
    with pytest.raises(InvalidInput, match=message):
        read(data)


def test_the_unpacked_size_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    for data in (gzip.compress(CLEAN.encode()), zipped(table=CLEAN)):
        with pytest.raises(TooLarge, match="unpacks"):
            read(data)


def test_arff_with_quotes_gaps_and_sparse_rows():
    head = "@RELATION r\n@attribute 'the size' real\n@attribute c {1,2}\n@attribute label {no,'y s'}\n@data\n"
    table = read(head + "1.5,2,'y s'\n?,1,no\n{0 3, 1 2}\n")
    assert_array_equal(table.features[:, 0], [1.5, np.nan, 3])
    assert (table.categories["c"].cells(), table.labels.cells()) == (["2", "1", "2"], ["y s", "no", "no"])


@pytest.mark.parametrize("n_rows", [1, 3, N])
def test_a_models_types_decide_for_a_file_and_for_a_data_set(n_rows):
    training = read(CLEAN, categorical=["PassengerId,ticket"], text=["port"], numeric=["shop_id"])
    encoding, text = Encoding.learn(training), FRAME[:n_rows].iloc[:, ::-1].to_csv(index=False)
    expected = encoding.features(training)[:n_rows]
    for rows in (read_for(training, text)[0], encoding.features(read(text))):
        assert_array_equal(rows.dense, expected.dense)
        assert_array_equal(rows.texts, expected.texts)


def test_a_date_becomes_its_parts_in_the_order_learnt():
    training = column(["13/03/2024 10:00", "01/04/2024 11:30"])
    rows, _ = read_for(training, "x,c\n5,02/01/2024 06:30\n5,\n")
    assert Encoding.learn(training).feature_names == ["x", "c:days", "c:month", "c:weekday", "c:hour"]
    assert_allclose(rows.dense[:, 1:], [[19724 + 6.5 / 24, 1, 1, 6.5], [np.nan] * 4])


def test_a_column_of_sentences_keeps_every_row():
    texts = ["Good, but slow", "", "5", "text", 'a "b" c; d']
    rows, _ = read_for(
        read(CLEAN, ignore=["fare,port,left,shop_id"]), pd.DataFrame({"note": texts}).to_csv(index=False)
    )
    assert rows.texts[0].tolist() == texts


WORDS = ["task", "label", "id", *(f"w{at}" for at in range(997))]
MATRIX = sparse.random_array((30, 1000), density=0.02, rng=RNG, format="csr", dtype=np.float32)


def sparse_file(matrix, **arrays):
    return npz_bytes(
        shape=matrix.shape, data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, **arrays
    )


def test_sparse_columns_are_matched_by_name_or_by_position():
    named, nameless = read(sparse_file(MATRIX, columns=WORDS)), read(sparse_file(MATRIX))
    reordered = sparse_file(
        sparse.hstack([MATRIX[:, ::-1], MATRIX[:, :1]], "csr"), columns=[*WORDS[::-1], "new"]
    )
    for training, data in ((named, reordered), (nameless, npy_bytes(MATRIX.toarray()))):
        assert_array_equal(read_for(training, data)[0].sparse.toarray(), MATRIX.toarray())
    assert read_for(nameless, "0 qid:a 7:2\n")[0].sparse.toarray().tolist() == [[0] * 7 + [2] + [0] * 992]
    assert read_for(read("0 600:1\n"), "0 3:1 900:5\n")[0].sparse.sum() == 1
    with pytest.raises(InvalidInput, match="999 columns, where 1,000"):
        read_for(nameless, sparse_file(MATRIX[:, 1:]))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_what_scipy_saves_is_read(form):
    table = read(written(sparse.save_npz, matrix=MATRIX.asformat(form)))
    assert content_id(table) == content_id(read(sparse_file(MATRIX)))


def test_dense_rows_are_made_only_within_the_limits():
    table = read(sparse_file(MATRIX))
    assert_array_equal(Encoding.learn(table).apply(table), MATRIX.toarray())
    for data, error, words in (
        ("1 999999:1\n", TooLarge, "needs dense rows"),
        (CLEAN, InvalidInput, "'note'"),
    ):
        with pytest.raises(error, match=words):
            Encoding.learn(read(data)).apply(read(data))


@pytest.mark.parametrize("data", [CLEAN, sparse_file(MATRIX, columns=WORDS), '[{"e": [1, 2]}, {"e": null}]'])
def test_a_table_is_stored_whole(data):
    table = read(data)
    stored = b"".join(pack(DATASETS.to_archive(Dataset({}, table))))
    opened = DATASETS.from_archive(unpack(stored)).table
    assert (content_id(opened), opened.types) == (content_id(table), table.types)
    assert_array_equal(
        Encoding.learn(table).features(opened).dense, Encoding.learn(table).features(table).dense
    )


def test_a_file_with_no_header_is_told_that_the_model_needs_names():
    with pytest.raises(InvalidInput, match="with a header"):
        read_for(read("x,c\n1,u\n2,v\n"), "1,u\n2,v\n")
