import io
import pickle
import resource
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from benchmarks.harness import npy_bytes, npz_bytes
from mtbayes import limits
from mtbayes.engine.isolation import run_isolated
from mtbayes.errors import InvalidInput, TooLarge
from mtbayes.storage.datasets import content_id
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.read import read_table
from mtbayes.tables.table import ReadOptions
from tests.tables.files import read, written

FRAME = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3", "a4", "a5"],
        "task": ["Paris", "Orléans", "Paris", "Orléans", "Paris"],
        "height": [1.5, -0.25, 1.75, 2.5, 1.234567890123e-11],
        "weight": [2000.25, 1234.5, 3.125, 0.5, 7],
        "age": [3, 40, 5, 61, 0],
        "label": [1, 0, 0, 1, 1],
    }
)
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()


def read_apart(data):
    """As the service does, for a file that may end the process that reads it."""
    return run_isolated(read_table, data, ReadOptions())


def workbook(*sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"part {number}")
        for row in rows:
            sheet.append(row)
    return written(book.save)


POLARS = pl.DataFrame(FRAME.to_dict("list"), strict=False)
SHEET = [list(FRAME.columns), *FRAME.to_numpy().tolist()]
SAME_TABLE = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "quoted after spaces": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "padded": CLEAN.replace(",", " , "),
    "title": 'Survey "B", 2026; draft\n\n' + CLEAN,
    "padded title": "Survey,,,,,\n,,,,,\n" + CLEAN,
    "export details": "Exported,2026-01-01\nRows,5\nSite,north,7\n\n" + CLEAN,
    "groups above the header": ",,size,size,time,\n" + CLEAN,
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": "\n".join(["", LINES[0], "", *LINES[1:3], "  ", ",,,,,", *LINES[3:], "", ",,,,,"]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",\n",
    "pandas index": FRAME.set_index(pd.Index([9, 4, 7, 1, 0])).to_csv(),
    "pandas index saved twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "reset index": FRAME.reset_index().to_csv(index=False),
    "savetxt header": "# " + CLEAN,
    "role case": CLEAN.replace("label", "Label ").replace("id,task", "ID,TASK"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "labels as floats": FRAME.astype({"label": float}).to_csv(index=False),
    "xlsx": written(FRAME.to_excel),
    "xlsx with a title": workbook([["Survey"], [], *SHEET[:3], [], *SHEET[3:]]),
    "xlsx with a number as text": workbook([SHEET[0], ["a1", "Paris", "1.5", 2000.25, 3, 1], *SHEET[2:]]),
    "Parquet": written(POLARS.write_parquet),
    "Arrow": written(POLARS.write_ipc, compression="zstd"),
    "Arrow stream": written(POLARS.write_ipc_stream),
    "npz": npz_bytes(
        X=FRAME[["height", "weight", "age"]].to_numpy(),
        y=FRAME.label.to_numpy(),
        task=FRAME.task.to_numpy(str),
        ids=FRAME.id.to_numpy(str),
        columns=np.array(["height", "weight", "age"]),
    ),
}


def test_a_clean_file():
    table = read(CLEAN)
    assert table.columns == ["height", "weight", "age"]
    np.testing.assert_array_equal(table.features, FRAME[table.columns])
    assert [column.cells() for column in (table.ids, table.tasks, table.labels)] == [
        FRAME[name].tolist() for name in ("id", "task", "label")
    ]


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_is_the_same_table(form):
    assert content_id(read(SAME_TABLE[form])) == content_id(read(CLEAN))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: written(np.savetxt, X=x),
        lambda x: written(np.savetxt, X=x, delimiter=","),
        lambda x: pd.DataFrame(x).to_csv(),
        lambda x: pd.DataFrame(x).to_csv(index=False),
        lambda x: pd.DataFrame(x).to_csv(index=False, header=False, sep=";", decimal=","),
        lambda x: npy_bytes(np.asfortranarray(x).astype(">f8")),
    ],
)
@pytest.mark.parametrize("shape", [(1, 3), (7, 2), (300, 150)])
def test_no_row_is_lost_or_gained_where_names_are_absent_or_numbers(write, shape):
    features = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_array_equal(read(write(features)).features, features)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-1", ""], [1, -1, None]),
        (["TRUE", "false", "True"], [True, False, True]),
        (["007", "7", "8"], ["007", "7", "8"]),
        (["1", "x", "NA"], ["1", "x", "NA"]),
        (["1", "0", "NA"], [1, 0, "NA"]),
    ],
)
def test_labels_keep_their_type(cells, expected):
    labels = read("x,label\n" + "".join(f"0.5,{cell}\n" for cell in cells)).labels.cells()
    assert [(label, type(label)) for label in labels] == [(label, type(label)) for label in expected]


def test_options_name_the_roles():
    table = read(CLEAN, label="AGE", ignore=["label", "weight"], unlabeled="0", categorical=["id"])
    assert (table.columns, list(table.categories), table.ids) == (["height"], ["id"], None)
    assert table.labels.cells() == [3, 40, 5, 61, None]


def test_missing_cells_are_kept_unless_refused():
    text = "Title\n\n" + CLEAN.replace("1234.5", "n/a").replace("3.125", "").replace("-0.25", "?")
    assert np.argwhere(np.isnan(read(text).features)).tolist() == [[1, 0], [1, 1], [2, 1]]
    with pytest.raises(InvalidInput, match=r"Row 5, column 'height' is missing\. Row 5, column 'weight'"):
        read(text, missing="refuse")
    with pytest.raises(InvalidInput, match="row 1, column 1"):
        read(npy_bytes(np.array([[1, 2], [3, np.nan]])), missing="refuse")


@pytest.mark.parametrize(
    ("text", "options", "shape"),
    [
        (
            "a,u,yes\nb,v,no\n" * 160,
            {"header": False, "label": "column_3", "categorical": ["column_1,column_2"]},
            (320, 0),
        ),
        ("?,?\n1,2\n3,4\n", {"missing": "fill"}, (3, 2)),
        ("weight\n1,5\n2,25\n", {"decimal": "comma"}, (2, 1)),
        ("x,y,note\n1,2,a;b\n3,4,c;d\n", {"ignore": ["note"]}, (2, 2)),
        ('x,"City, state"\n1,"a\nb"\n2,c\n', {"categorical": ["City, state"]}, (2, 1)),
        ("1,5\n3,4\n0,2\n", {"types": {"0": "number", "1": "number"}}, (3, 2)),
    ],
)
def test_awkward_files_keep_every_row(text, options, shape):
    assert read(text, **options).features.shape == shape


def test_a_models_numeric_column_names_do_not_make_a_header_of_data():
    with pytest.raises(InvalidInput, match="header=true"):
        read("1,0\n3,4\n0,2\n", types={"0": "number", "1": "number"})


def test_a_named_pandas_index_in_parquet_is_no_feature():
    file = written(POLARS.write_parquet, metadata={"pandas": '{"index_columns": ["age"]}'})
    assert read(file).columns == ["height", "weight"]


def test_a_category_is_encoded_alike_whatever_is_beside_it():
    encoding = Encoding.learn(read("x,dose\n0,1.0\n0,1.5\n0,2.0\n", categorical=["dose"]))
    for text in ("x,dose\n0,1.0\n", "x,dose\n0,1\n0,NA\n", "x;dose\n0,0;1,0\n"):
        assert encoding.apply(read(text, categorical=["dose"]))[0].tolist() == [0, 1, 0, 0]


def test_one_column_does_not_stand_for_two():
    with pytest.raises(InvalidInput, match="needs 'T'"):
        Encoding.learn(read("t,T\n1,2\n")).apply(read("t\n1\n"))


REFUSED = {
    "infinity": (CLEAN.replace("1234.5", "-inf"), "Row 3, column 'weight' is infinite"),
    "word": (CLEAN.replace("1234.5", "about 3"), "Row 3, column 'weight' is not a number"),
    "short row": (CLEAN.replace(",40,0", ",0"), "Row 3 has 5 cells"),
    "long row": (CLEAN.replace(",40,", ",40,41,"), "Row 3 has 7 cells"),
    "short first row": ("1,2\n3,4,5\n6,7,8\n9,1,2\n", "Row 1 has 2 cells"),
    "word in the first row": ("1,x,2.5,3\n3,4,5,6\n6,7,8,9\n", "header=true"),
    "0,1 above whole numbers": ("0,1\n1,1\n1,0\n", "header=true"),
    "thousands": ("a\tb\n1,234\t5\n2,500\t6\n", "decimal=comma"),
    "points among decimal commas": ("a;b\n1,5;1.2\n2,5;6,1\n3,5;7,2\n", "column 'b' is not a number"),
    "two spellings": (CLEAN.replace("Paris", "paris", 1), "letter case"),
    "no task": (CLEAN.replace("Paris", "", 1), "Row 2, column 'task' is empty"),
    "same name twice": ("a,a\n1,2\n", "Two columns are named 'a'"),
    "open quote": ('a,b\n1,2\n3,4\n5,"', "line 4 has a quote"),
    "two stray quotes": ('x,id\n1,a\n2,"b\n3,c\n4,"d\n5,e\n', "line 3 has a quote"),
    "one column or two": ("weight\n1,5\n2,25\n3,75\n", "decimal=comma"),
    "slip in the first row": ("1.2x,3\n1,2\n4,5\n", "header=true"),
    "id among npz features": (npz_bytes(X=np.ones((3, 2)), columns=np.array(["id", "x"])), "take 'id' out"),
    "header only": (LINES[0], "no rows"),
    "nothing": ("", "empty"),
    "Latin-1": (CLEAN.encode("latin-1"), "UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "pickle": (pickle.dumps(FRAME), "pickle"),
    "pickled array": (npy_bytes(np.array([[{}]])), "pickled"),
    "pickled labels": (npz_bytes(X=np.ones((1, 1)), y=np.array([None])), "pickled"),
    "too few labels": (npz_bytes(X=np.ones((3, 2)), y=np.ones(2)), "needs 3 values"),
    "two sheets": (workbook(SHEET, SHEET), "'part 0', 'part 1'"),
    "bad cell in a sheet": (
        workbook([["Title"], [], *SHEET, ["a6", "Paris", "?!", 1, 1, 1]]),
        "Row 9, column 'height'",
    ),
    "cut npy": (npy_bytes(np.ones((9, 9)))[:-8], "cut short"),
    **{f"cut {form}": (SAME_TABLE[form][:-30], "cut short") for form in ("npz", "xlsx", "Parquet", "Arrow")},
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(fault):
    data, message = REFUSED[fault]
    with pytest.raises(InvalidInput, match=message):
        read(data)


def test_sizes_are_refused_from_what_the_file_declares():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**5)}
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    long_parquet = written(pl.select(a=pl.zeros(limits.ROWS + 1)).write_parquet)
    wide_csv = ",".join(["1"] * (limits.COLUMNS + 1)) + "\n"
    for data in (header.getvalue(), packed.getvalue(), long_parquet, wide_csv, "1\n" * (limits.ROWS + 1)):
        with pytest.raises(TooLarge, match="the limit is"):
            read(data)


def test_a_sheet_with_a_cell_in_its_far_corner_does_not_end_the_process():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    with pytest.raises((InvalidInput, TooLarge)):
        read_apart(written(book.save))
    assert len(read_apart(SAME_TABLE["xlsx"])) == 5


@pytest.mark.parametrize(
    "form", [form for form in SAME_TABLE if form.startswith(("xlsx", "Parquet", "Arrow"))]
)
def test_a_system_that_refuses_the_cap_on_memory_still_reads(form, monkeypatch):
    def as_macos(*_):
        raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "setrlimit", as_macos)
    assert len(read(SAME_TABLE[form])) == 5
